"""Usage: emulated.py TARGET CC QEMU. Runs every GGUF format under an emulator.

CC and QEMU are the commands that build and run a program for the target.
"""

import contextlib
import math
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from checks import check_non_finite, check_outliers
from contract import assert_product, assert_same_bits, gaussian
from weights import FORMATS, Type, block_elements, moderate, write_gguf

# Float products differ between formats only in the decoding, which dequantize
# shares.
CASES = {
    "int8": FORMATS,
    "bf16": [Type.BF16, Type.MXFP4],
    "f32": [Type.F16],
}
STRESSED = [Type.Q4_0, Type.Q8_0, Type.Q6_K, Type.BF16]
# Each streaming tile, and staged tiles with every kind of remainder.
BATCHES = [1, 2, 3, 5, 7]


class EmulatedKernels:
    """Stands in for `Kernels`, with serve_kernels.c at the other end of a pipe."""

    def __init__(self, server):
        self.server = server

    def run(self, operation, weight, x, shape):
        size = math.prod(shape)
        request = f"k_{operation}_{weight.name} {len(x)} {x.size} {size}\n"
        self.server.stdin.write(request.encode() + x.tobytes())
        self.server.stdin.flush()
        reply = self.server.stdout.read(4 * size)
        assert len(reply) == 4 * size, f"{operation} of {weight.name} died"
        return np.frombuffer(reply, np.float32).reshape(shape)

    def dequantize(self, weight):
        return self.run("dequantize", weight, np.empty(0), weight.values.shape)

    def matmul(self, weight, x):
        return self.run("matmul", weight, x, (len(x), len(weight.values)))


@contextlib.contextmanager
def emulate(weights, precision, target, cc, qemu):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = write_gguf(folder / "model.gguf", weights)
        library, program = folder / "k.so", folder / "serve"
        flags = [f"--target={target}", f"--activations={precision}", "--no-thread-pool"]
        subprocess.run(["bq-compile", source, *flags, "-o", library], check=True)
        server = Path(__file__).with_name("serve_kernels.c")
        build = [*shlex.split(cc), "-I", folder, server, library, "-o", program]
        subprocess.run(build, check=True)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([*shlex.split(qemu), program], **pipes) as process:
            yield EmulatedKernels(process)
        assert process.returncode == 0


def check(kernels, weight, precision, rng):
    w = weight.values
    assert_same_bits(kernels.dequantize(weight), w, f"dequantize {weight.name}")
    x = gaussian(rng, 120, w.shape[1])
    y = kernels.matmul(weight, x)
    assert_product(y, x, w, precision, weight.name)
    for m in BATCHES:
        part = kernels.matmul(weight, x[-m:])
        assert_same_bits(part, y[-m:], f"{weight.name} with M = {m}")
    if weight.kind in STRESSED:
        check_outliers(kernels, weight, precision, rng)
        check_non_finite(kernels, weight, precision, rng)


def main(*commands):
    rng = np.random.default_rng(0)
    for precision, kinds in CASES.items():
        weights = []
        for kind in kinds:
            elements = block_elements(kind)
            shape = (
                37,
                77 if elements == 1 else elements * (3 if elements < 128 else 2),
            )
            weights.append(moderate(kind.name, kind, shape, rng))
        with emulate(weights, precision, *commands) as kernels:
            for weight in weights:
                check(kernels, weight, precision, rng)


main(*sys.argv[1:])
