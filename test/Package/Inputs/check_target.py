"""Usage: check_target.py FOLDER TARGET. Checks the bq-compile in that folder."""

import os
import subprocess
import sys

import numpy as np
from contract import assert_product, gaussian
from gguf import GGMLQuantizationType as Type
from kernels import Kernels
from weights import moderate

folder, target = sys.argv[1:]
os.environ["PATH"] = folder + os.pathsep + os.environ["PATH"]
rng = np.random.default_rng(0)
weights = [moderate(t.name, t, (515, 256), rng) for t in (Type.Q4_0, Type.Q8_0)]
x = gaussian(rng, 9, 256)
with Kernels(weights, target) as kernels:
    code = subprocess.check_output(["llvm-objdump", "-d", kernels.library._name])
    assert b"\tpmaddubsw" in code
    for weight in weights:
        assert_product(kernels.matmul(weight, x), x, weight.values, "int8", weight.name)
