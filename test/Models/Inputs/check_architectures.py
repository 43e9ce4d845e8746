"""Usage: check_architectures.py FOLDER TARGET NAME[.gguf|.fused]..."""

import sys
from pathlib import Path

from compiled import TOKENS, check_session, compile_model
from oracle import Oracle
from tiny import Model, fuse_experts

folder, target, *names = sys.argv[1:]
for case in (Path(folder, name) for name in names):
    model = Model.make(case.stem)
    expected = Oracle(model)(TOKENS)
    if case.suffix == ".fused":
        model.tensors = fuse_experts(model.tensors)
    checkpoint = model.save_gguf(case) if case.suffix == ".gguf" else model.save(case)
    session = compile_model(checkpoint, "--activations=f32", f"--target={target}")
    check_session(session, TOKENS, expected, case.name)
