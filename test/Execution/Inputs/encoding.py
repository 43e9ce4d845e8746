"""Usage: encoding.py TARGET. Runs bq.quantize and bq.convert on file bytes."""

import sys
import tempfile
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
from contract import assert_same_bits, gaussian
from encoders import ENCODERS, F32, from_gguf, hard_blocks, sym_int4
from gguf import GGMLQuantizationType as Type
from kernels import Kernels, address, fenced
from weights import any_finite, decode

rng = np.random.default_rng(0)
np.seterr(all="ignore")
functions, checks = [], []


def tensor(shape, element):
    sizes = "x".join(map(str, shape))
    return f"!bq.tensor<{sizes}, {element}>" if element else f"tensor<{sizes}xf32>"


def add(shape, operand, steps, result_bytes, check):
    """`steps` is a source format, then pairs of an op and the format it gives."""
    types = [tensor(shape, element) for element in steps[::2]]
    body = "".join(
        f"%v{n + 1} = {op} %v{n} : {types[n]} -> {types[n + 1]}\n"
        for n, op in enumerate(steps[1::2])
    )
    functions.append(
        f"func.func @f{len(functions)}(%v0: {types[0]}) -> {types[-1]} {{\n"
        f"{body}return %v{len(types) - 1} : {types[-1]}\n}}\n"
    )
    checks.append((operand, result_bytes, check))


def add_exact(shape, operand, steps, expected):
    def check(result):
        wrong = np.argwhere(result.reshape(expected.shape) != expected)
        assert not len(wrong), f"{steps} {shape}: rows and bytes {wrong[:8].tolist()}"

    add(shape, operand, steps, expected.size, check)


def add_lossless(shape, data, source, values, target):
    def check(result):
        decoded = decode(result.reshape(shape[0], -1), target)
        assert_same_bits(decoded, values, f"{source} to {target.name}")

    elements, size = gguf.GGML_QUANT_SIZES[target]
    steps = [source, "bq.convert", target.name.lower()]
    add(shape, data, steps, values.size // elements * size, check)


def add_quantizers():
    for name, (elements, encode) in ENCODERS.items():
        x = hard_blocks(elements, rng)
        add_exact(x.shape, x, [None, "bq.quantize", name], encode(x))
    # Tensors shorter than a vector of blocks, and rows that end inside one.
    for name, rows, blocks in [("q5_0", 1, 1), ("f16", 1, 3), ("q4_1", 7, 3)]:
        elements, encode = ENCODERS[name]
        x = gaussian(rng, rows * blocks, elements)
        add_exact((rows, blocks * elements), x, [None, "bq.quantize", name], encode(x))
    x = gaussian(rng, 2 * 5 * 2, 32)
    add_exact((2, 5, 64), x, [None, "bq.quantize", "q8_0"], from_gguf(Type.Q8_0, x))


def add_nans():
    """A NaN anywhere in a block shows in all of it, and in no other."""
    x = gaussian(rng, 64, 32)
    x[np.arange(0, 64, 2), np.arange(32)] = np.nan
    for kind in Type.Q4_0, Type.Q4_1, Type.Q8_0:

        def check(result, kind=kind):
            nans = np.isnan(decode(result.reshape(64, -1), kind))
            assert nans[::2].all() and not nans[1::2].any(), kind.name

        steps = [None, "bq.quantize", kind.name.lower()]
        add(x.shape, x, steps, 64 * gguf.GGML_QUANT_SIZES[kind][1], check)


def add_conversions():
    shape = (19, 256)
    for pair in [
        "Q4_0:Q5_0",
        "Q4_0:Q8_0",
        "Q4_1:Q5_1",
        "IQ4_NL:Q8_0",
        "TQ1_0:TQ2_0",
        "Q4_K:F32",
        "BF16:F32",
    ]:
        source, target = map(Type.__getitem__, pair.split(":"))
        weight = any_finite("w", source, shape, rng)
        add_lossless(shape, weight.data, source.name.lower(), weight.values, target)

    data = sym_int4(gaussian(rng, 19, 64))
    codes = np.hstack([data[:, 2:] & 15, data[:, 2:] >> 4]).astype(F32) - 8
    values = data[:, :2].copy().view(np.float16) * codes
    add_lossless((19, 64), data, "sym_int4", values, Type.Q4_0)

    data = np.setdiff1d(np.arange(256), [0x7F, 0xFF]).astype(np.uint8)[None]
    values = data.view(ml_dtypes.float8_e4m3fn).astype(F32)
    add_lossless(data.shape, data, "f8_e4m3", values, Type.BF16)

    for source, target in (Type.F16, Type.Q4_0), (Type.Q6_K, Type.Q8_0):
        weight = any_finite("w", source, shape, rng)
        steps = [source.name.lower(), "bq.convert requantize", target.name.lower()]
        expected = from_gguf(target, weight.values.reshape(-1, 32))
        add_exact(shape, weight.data, steps, expected)


def add_hoisted(folder):
    """Weights from a file are requantized when the library is compiled."""
    weight = any_finite("w", Type.Q8_0, (5, 64), rng)
    weight.data.tofile(folder / "w.bin")
    steps = ["q8_0", "bq.dequantize", None, "bq.quantize", "q4_1"]
    expected = from_gguf(Type.Q4_1, weight.values.reshape(-1, 32))
    add_exact((5, 64), np.zeros_like(weight.data), steps, expected)
    source = f'%v0 = bq.weight "w" in "{folder}/w.bin" at 0 : {tensor((5, 64), "q8_0")}'
    text = functions[-1].replace("%v0", "%unused", 1)
    functions[-1] = text.replace("{\n", "{\n" + source + "\n", 1)


def fenced_bytes(size):
    return fenced((size + 3) // 4).view(np.uint8)[-size:]


def main(target):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        add_quantizers()
        add_nans()
        add_conversions()
        add_hoisted(folder)
        (folder / "k.mlir").write_text("".join(functions))
        with Kernels(folder / "k.mlir", target) as kernels:
            for number, (operand, size, check) in enumerate(checks):
                source = fenced_bytes(operand.nbytes)
                source[:] = operand.reshape(-1).view(np.uint8)
                for threads in 1, 3:
                    result = fenced_bytes(size)
                    context = kernels.get_context(threads)
                    kernels.call(
                        f"f{number}", context, address(source), address(result)
                    )
                    check(result)


main(*sys.argv[1:])
