# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""Runs weights whose scales are joined, permuted, sorted and coarsened."""

import re
import subprocess
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
from contract import assert_rounded_product, assert_same_bits, gaussian, get_nmse
from library import Machine

rng = np.random.default_rng(0)
machine = Machine()
E4M3 = ml_dtypes.float8_e4m3fn
E2M1 = np.float32([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
U4 = "#bq.format<elements = 2, bytes = 1, value = u4 at i * 4>"
FP4 = U4.replace("value = u4 at i * 4", f"t = {E2M1.tolist()}, value = t[u4 at i * 4]")


def optimize(text, *flags):
    command = ["bq-opt", *flags]
    return subprocess.run(
        command, input=text, text=True, capture_output=True, check=True
    )


def count_stored_matrices(text):
    """Also checks that only the initializer rearranges weights."""
    stages = "canonicalize-scales", "lower-scales", "pack-weights", "hoist-weights"
    hoisted = optimize(text, *(f"--bq-{stage}" for stage in stages)).stdout
    calls, initializer = hoisted.split("@bq.initialize")
    assert not re.search(r"bq\.(weight|interleave|to_bytes|from_bytes|pack)", calls)
    return len(re.findall("bq.arena.store .* : !bq.tensor", initializer))


def pack_nibbles(codes):
    return np.uint8(codes[:, ::2] | codes[:, 1::2] << 4)


def tensor(array, element):
    return "tensor<" + "x".join([*map(str, array.shape), element]) + ">"


def constant(name, array, element="f32"):
    data = f'dense<"0x{array.tobytes().hex()}">'
    return f"%{name} = arith.constant {data} : {tensor(array, element)}\n"


def scaled(name, data, shape, code, *scales):
    """Defines %name. A scale is a kind, f32 factors, and the op's clauses."""
    kind = "!bq.tensor<{}x{}, {}>".format(*shape, code)
    text = constant(name + "b", data, "i8")
    text += f"%{name}0 = bq.from_bytes %{name}b : {tensor(data, 'i8')} -> {kind}\n"
    for i, (operator, factors, clauses) in enumerate(scales):
        factors, result = np.float32(factors), name + str(i + 1) * (i + 1 < len(scales))
        text += constant(f"{name}f{i}", factors)
        text += f"%{result} = bq.scale %{name}{i} {operator} %{name}f{i} {clauses}"
        text += f" : {kind}, {tensor(factors, 'f32')}\n"
        kind = "!bq.tensor<{}x{}, f32>".format(*shape)
    return text


def dequantize(name, body, n, k):
    return f"""func.func @{name}() -> tensor<{n}x{k}xf32> {{ {body}
      %v = bq.dequantize %w : !bq.tensor<{n}x{k}, f32> -> tensor<{n}x{k}xf32>
      return %v : tensor<{n}x{k}xf32> }}"""


def check_pitfalls():
    def ones(name, n, k, *scale):
        return scaled(name, np.ones((n, k), E4M3), (n, k), "f8_e4m3", scale)

    fused = ones("g", 1, 8, "over", 2, "") + ones("u", 1, 8, "over", 4, "")
    fused += "%w = bq.concat %g, %u : !bq.tensor<1x8, f32>, !bq.tensor<1x8, f32>"
    rope = ones("q", 4, 8, "times", [1, 2, 3, 4], "")
    rope += "%w = bq.take %q rows [0, 2, 1, 3] : !bq.tensor<4x8, f32>"
    ragged = ones("w", 576, 128, "times", [[1], [2], [3], [4], [5]], "per [128, 128]")
    text = dequantize("fused", fused, 2, 8) + dequantize("rope", rope, 4, 8)
    with machine.load(text + dequantize("ragged", ragged, 576, 128)) as library:
        assert (library.fused().T == [0.5, 0.25]).all()
        assert (library.rope().T == [1, 3, 2, 4]).all()
        w = library.ragged()
        assert (w[127] == 1).all() and (w[511] == 4).all() and (w[512:] == 5).all()


def check_act_order():
    n, k = 32, 160
    codes, groups = rng.integers(16, size=(n, k)), rng.permutation(k) // 64
    zeros, scales = rng.integers(16, size=(n, 3)), gaussian(rng, n, 3)
    rows = gaussian(rng, n, 1)
    clauses = f"per [1, 64] groups {groups.tolist()}"
    chain = ("minus", zeros, clauses), ("times", scales, clauses), ("over", rows, "")
    body = scaled("w", pack_nibbles(codes), (n, k), U4, *chain)
    text = f"""{dequantize("values", body, n, k)}
    func.func @product(%x: tensor<?x{k}xf32>) -> tensor<?x{n}xf32> {{ {body}
      %r = bq.round_activations %x to int8 : tensor<?x{k}xf32>
      %y = bq.matmul %r, %w : tensor<?x{k}xf32>, !bq.tensor<{n}x{k}, f32>
      return %y : tensor<?x{n}xf32> }}"""
    w = np.float32(codes - zeros[:, groups]) * scales[:, groups] / rows
    x, order = gaussian(rng, 7, k), np.argsort(groups, kind="stable")
    with machine.load(text) as library:
        assert_same_bits(library.values(), w, "act-order")
        y = library.product(x)
        assert_rounded_product(y, x[:, order], w[:, order], "int8", "act-order")

    assert count_stored_matrices(text) == 1


def check_projections():
    """Q, K and V from a file, in one GGUF format and then in two."""
    k, file = 64, Path("projections.bin").resolve()
    file.write_bytes(b"")
    lines, types, values = [], [], []
    for i, (rows, name) in enumerate([(8, "q4_0"), (4, "q4_0"), (4, "q8_0")]):
        kind = gguf.GGMLQuantizationType[name.upper()]
        data, earlier = gguf.quantize(gaussian(rng, rows, k), kind), file.read_bytes()
        file.write_bytes(earlier + data.tobytes())
        types.append(f"!bq.tensor<{rows}x{k}, {name}>")
        lines.append(
            f'%{i} = bq.weight "{i}" in "{file}" at {len(earlier)} : {types[i]}'
        )
        values.append(gguf.dequantize(data, kind))
    order = rng.permutation(12)
    joint, part = f"!bq.tensor<12x{k}, q4_0>", f"!bq.tensor<9x{k}, q4_0>"
    text = f"""func.func @project(%x: tensor<?x{k}xf32>) -> tensor<?x13xf32> {{
      {" ".join(lines)}
      %both = bq.concat %0, %1 : {types[0]}, {types[1]}
      %mixed = bq.take %both rows {order.tolist()} : {joint}
      %part = bq.slice %mixed[2, 0] : {joint} -> {part}
      %w = bq.concat %part, %2 : {part}, {types[2]}
      %y = bq.matmul %x, %w : tensor<?x{k}xf32>, !bq.tensor<13x{k}, f32>
      return %y : tensor<?x13xf32> }}"""
    w = np.vstack([np.vstack(values[:2])[order][2:11], values[2]])
    x = gaussian(rng, 5, k)
    with machine.load(text) as library:
        assert_rounded_product(library.project(x), x, w, "f32", "projections")
    assert count_stored_matrices(text) == 2


def nearest_e2m1(x):
    return E2M1[np.abs(x[..., None] - E2M1).argmin(axis=-1)]


def check_coarsening(to):
    n, k = shape = 6, 32
    nibbles, floats = rng.integers(16, size=shape), gaussian(rng, n, k).astype(E4M3)
    grid = np.float32(rng.uniform(0.1, 2, (n, 4)))
    zeros = np.float32(rng.integers(16, size=(n, 4)))
    s, z = grid.repeat(8, axis=1), zeros.repeat(8, axis=1)
    axis = 1 if to == "row" else None
    most, least = s.max(axis, keepdims=True), s.min(axis, keepdims=True)
    times, over = ("times", grid, "per [1, 8]"), ("over", grid, "per [1, 8]")

    packed = pack_nibbles(nibbles)
    bodies = [
        scaled("w", packed, shape, U4, ("minus", zeros, "per [1, 8]"), times),
        scaled("w", floats, shape, "f8_e4m3", times),
        scaled("w", packed, shape, FP4, over),
    ]
    old = [(np.float32(nibbles) - z) * s, np.float32(floats) * s, E2M1[nibbles] / s]
    new = [
        (np.rint(old[0] / most + z) - z) * most,
        np.float32((old[1] / most).astype(E4M3)) * most,
        nearest_e2m1(old[2] * least) / least,
    ]
    text = "".join(dequantize(f"w{i}", body, n, k) for i, body in enumerate(bodies))
    # Factors that arrive at run time are searched by compiled code.
    argument = f"(%wf0: {tensor(grid, 'f32')})"
    body = bodies[1].replace(constant("wf0", grid), "")
    text += dequantize("late", body, n, k).replace("()", argument, 1)

    result = optimize(text, f"--bq-coarsen-scales=to={to}")
    reported = re.findall(r"remark: .* measured NMSE is (\S+),", result.stderr)
    measured = list(map(get_nmse, new, old))
    np.testing.assert_allclose(np.float64(reported), measured, rtol=0.006)
    with machine.load(result.stdout) as library:
        for i, expected in enumerate(new):
            np.testing.assert_array_equal(getattr(library, f"w{i}")(), expected)
        np.testing.assert_array_equal(library.late(grid), new[1])


check_pitfalls()
check_act_order()
check_projections()
check_coarsening("row")
check_coarsening("tensor")
