"""Usage: models.py TARGET NAME... Holds tiny models to the float64 oracle.

A name that ends in `.q8_0` has quantized weights and bf16 products.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
from compiled import TOKENS, check_session, compile_model
from compiler import OnlyCompiling
from contract import assert_nmse
from oracle import Oracle
from tiny import Model


def check(target, path):
    model = Model.make(path.stem)
    flags = model.save(path), f"--target={target}"
    if path.suffix != ".q8_0":
        session = compile_model(*flags, "--activations=f32")
        check_session(session, TOKENS, Oracle(model)(TOKENS), path.name)
        return session.close()
    session = compile_model(*flags, "--activations=bf16", "--quantize=q8_0")
    kind = gguf.GGMLQuantizationType.Q8_0
    for name, data in model.tensors.items():
        if data.ndim == 2:
            model.tensors[name] = gguf.dequantize(gguf.quantize(data, kind), kind)
    tokens = np.resize(TOKENS, 300)
    parts = np.split(tokens, [270, 290, *range(291, 300)])
    logits = np.concatenate([session.append(part, len(part)) for part in parts])
    # Thirteen matmuls and three attentions in a row may each add 2e-5.
    assert_nmse(logits, Oracle(model)(tokens), 16 * 2e-5, path.name)
    return session.close()


with tempfile.TemporaryDirectory() as folder:
    for name in sys.argv[2:]:
        with contextlib.suppress(OnlyCompiling):
            check(sys.argv[1], Path(folder, name))
