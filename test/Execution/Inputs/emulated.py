"""Usage: emulated.py TARGET CC QEMU [FORMAT...]

Runs every kind of kernel under an emulator, by default for every format.
CC and QEMU are the commands that build and run a program for the target.
"""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from checks import check_non_finite, check_outliers
from contract import assert_product, assert_rounded_product, assert_same_bits, gaussian
from encoders import ENCODERS, hard_blocks
from library import Machine
from random_format import RandomFormat
from weights import FORMATS, Type, block_elements, moderate, write_gguf

# Float products differ between formats only in the decoding, which dequantize
# shares.
FLOAT_CASES = {
    "bf16": [Type.BF16, Type.MXFP4],
    "f32": [Type.F16],
}
STRESSED = [Type.Q4_0, Type.Q8_0, Type.Q6_K, Type.BF16]
# Each streaming tile, and staged tiles with every kind of remainder.
BATCHES = [1, 2, 3, 5, 7]

QUANTIZE = """
func.func @quantize{index}(%x: tensor<{shape}xf32>) -> !bq.tensor<{shape}, {format}> {{
  %w = bq.quantize %x : tensor<{shape}xf32> -> !bq.tensor<{shape}, {format}>
  return %w : !bq.tensor<{shape}, {format}>
}}
"""
LAYER = """
!w = !bq.tensor<{n}x{k}, {format}>
!experts = !bq.tensor<2x{n}x{k}, {format}>
func.func @embed(%w: !w, %rows: tensor<?xi32>) -> tensor<?x{k}xf32> {{
  %e = bq.gather %w[%rows] : !w, tensor<?xi32> -> tensor<?x{k}xf32>
  return %e : tensor<?x{k}xf32>
}}
func.func @route(%w: !experts, %x: tensor<?x{k}xf32>, %to: tensor<?xi32>,
                 %residual: tensor<?x{n}xf32>) -> tensor<?x{n}xf32> {{
  %r = bq.round_activations %x to int8 : tensor<?x{k}xf32>
  %y = bq.expert_matmul %r, %w[%to] : tensor<?x{k}xf32>, !experts, tensor<?xi32>
  %z = arith.addf %y, %residual : tensor<?x{n}xf32>
  return %z : tensor<?x{n}xf32>
}}
"""
# Bytes that take in their sub-scale pass 127, which some targets must subtract for.
SUB_SCALED = """
!w = !bq.tensor<16x64, #bq.format<elements = 32, bytes = 19,
  s = u4 at 16 + (i floordiv 16) * 4, q = u4 at 24 + 4 * i,
  value = (f16 at 0) * s * q {offset}>>
func.func @product(%w: !w, %x: tensor<?x64xf32>) -> tensor<?x16xf32> {{
  %r = bq.round_activations %x to int8 : tensor<?x64xf32>
  %y = bq.matmul %r, %w : tensor<?x64xf32>, !w
  return %y : tensor<?x16xf32>
}}
"""


class EmulatedKernels:
    """Stands in for `Kernels`."""

    def __init__(self, library):
        self.library = library

    def dequantize(self, weight):
        return getattr(self.library, "dequantize_" + weight.name)()

    def matmul(self, weight, x):
        return getattr(self.library, "matmul_" + weight.name)(x)


@contextlib.contextmanager
def emulate(machine, weights, precision):
    with tempfile.TemporaryDirectory() as folder:
        source = write_gguf(Path(folder) / "model.gguf", weights)
        command = ["bq-import", source, "--kernels", f"--activations={precision}"]
        with machine.load(subprocess.check_output(command, text=True)) as library:
            yield EmulatedKernels(library)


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


def check_gguf_formats(machine, names, rng):
    chosen = [kind for kind in FORMATS if not names or kind.name in names]
    for precision, kinds in {"int8": chosen, **FLOAT_CASES}.items():
        weights = []
        for kind in kinds:
            elements = block_elements(kind)
            shape = (
                37,
                77 if elements == 1 else elements * (3 if elements < 128 else 2),
            )
            weights.append(moderate(kind.name, kind, shape, rng))
        with emulate(machine, weights, precision) as kernels:
            for weight in weights:
                check(kernels, weight, precision, rng)


def check_encoders(machine, rng):
    inputs = [hard_blocks(elements, rng) for elements, _ in ENCODERS.values()]
    text = "".join(
        QUANTIZE.format(index=index, shape="{}x{}".format(*x.shape), format=name)
        for index, (name, x) in enumerate(zip(ENCODERS, inputs, strict=True))
    )
    with machine.load(text) as library:
        for index, (name, (_, encode)) in enumerate(ENCODERS.items()):
            found = getattr(library, f"quantize{index}")(inputs[index])
            np.testing.assert_array_equal(found, encode(inputs[index]), name)


def check_random_format(machine, rng):
    """Gathers rows, and multiplies by experts with an epilogue."""
    declaration = RandomFormat(rng)
    n, k = 19, declaration.elements * max(2, 100 // declaration.elements)
    blocks = declaration.draw_blocks(2 * n * k // declaration.elements, moderate=True)
    data, w = blocks.reshape(2 * n, -1), declaration.decode(blocks).reshape(2, n, k)
    x, to = gaussian(rng, 14, k), rng.permutation(14) % 4 // 3
    with machine.load(LAYER.format(n=n, k=k, format=declaration)) as library:
        rows = rng.integers(n, size=5)
        assert_same_bits(library.embed(data[:n], rows), w[0, rows], str(declaration))
        y = library.route(data, x, to, np.zeros((14, n)))
        for expert in 0, 1:
            routed = to == expert
            assert_rounded_product(
                y[routed], x[routed], w[expert], "int8", str(declaration)
            )
        residual = gaussian(rng, 14, n)
        assert_same_bits(library.route(data, x, to, residual), y + residual, "epilogue")


def check_sub_scales(machine, rng):
    nibbles = rng.integers(16, size=(32, 34), dtype=np.uint8)
    scales = np.float16(rng.random((32, 1)))
    data = np.hstack([scales.view(np.uint8), nibbles[:, ::2] | nibbles[:, 1::2] << 4])
    sub_scales = np.repeat(np.float64(nibbles[:, :2]), 16, axis=1)
    x = gaussian(rng, 3, 64)
    for offset, shift in ("", 0), ("- s", sub_scales):
        w = (scales * sub_scales * nibbles[:, 2:] - shift).reshape(16, 64)
        with machine.load(SUB_SCALED.format(offset=offset)) as library:
            y = library.product(data.reshape(16, -1), x)
        assert_rounded_product(y, x, w, "int8", f"sub-scales {offset}")


def main(target, cc, qemu, *names):
    machine, rng = Machine(target, cc, qemu), np.random.default_rng(0)
    check_gguf_formats(machine, names, rng)
    check_encoders(machine, rng)
    check_sub_scales(machine, rng)
    for seed in 1, 2:
        check_random_format(machine, np.random.default_rng(seed))


main(*sys.argv[1:])
