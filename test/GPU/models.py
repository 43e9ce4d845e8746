# RUN: rm -rf %t && mkdir %t && %python %s %t
# RUN: %python %S/Inputs/models.py vulkan qwen3-mixed
"""A model's logits on Vulkan are the CPU's."""

import sys
from pathlib import Path

from compiled import LIMIT, TOKENS, run_logits
from contract import assert_nmse
from tiny import Model

checkpoint = Model.make("gpt2").save(Path(sys.argv[1], "model"))
on_gpu, on_cpu = (
    run_logits(checkpoint, TOKENS, "--activations=f32", f"--target={target}")
    for target in ("vulkan", "reference")
)
assert_nmse(on_gpu, on_cpu, LIMIT, "logits")
