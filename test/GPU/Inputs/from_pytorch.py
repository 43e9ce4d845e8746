"""Usage: from_pytorch.py TARGET. Runs the example in docs/GPU.md."""

import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from compiler import compile_library
from contract import assert_product, gaussian
from weights import Type, quantized, write_gguf

page = (Path(__file__).parents[3] / "docs/GPU.md").read_text()
weight = quantized("up", Type.Q4_0, gaussian(np.random.default_rng(0), 512, 256))
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    flags = f"--target={sys.argv[1]}", "--activations=bf16", "--kernels"
    compile_library(write_gguf(Path("k.gguf"), [weight]), Path("k.so"), *flags)
    if "BQ_SAVE" not in os.environ:
        names = {}
        exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
        x, y = (names[name].cpu().numpy() for name in "xy")
        assert_product(y, x, weight.values, "bf16", "the example")

        # An array at an odd address is copied on the device.
        torch, library = names["torch"], names["library"]
        x, odd = (torch.empty(a.size + 1, device="cuda")[1:] for a in (x, y))
        x.copy_(names["x"].ravel())
        pointer, size = names["c_void_p"], names["c_int64"]
        arguments = pointer(x.data_ptr()), size(len(y)), pointer(odd.data_ptr())
        assert library.k_matmul_up(names["context"], *arguments) == 0
        np.testing.assert_array_equal(odd.cpu().numpy(), y.ravel())
