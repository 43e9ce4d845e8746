# RUN: rm -rf %t && mkdir %t && cd %t && env PYTHONPATH=%inputs:%S/Inputs %python %s
"""Runs random formats on every target.

A seed decides a declaration, a shape and a precision. numpy evaluates the
declaration, and the reference lowering and every CPU target must agree with it.
For more, set BQ_SEEDS=FIRST:END, and perhaps BQ_TARGETS=host,x86-64-v3.
"""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from checks import check_matmul
from contract import assert_same_bits
from kernels import Kernels
from random_format import RandomFormat
from targets import TARGETS

KERNELS = """
func.func @dequantize_{name}() -> tensor<{n}x{k}xf32> {{
  %w = bq.weight "{name}" in "{name}.bin" at 0 : !w
  %v = bq.dequantize %w : !w -> tensor<{n}x{k}xf32>
  return %v : tensor<{n}x{k}xf32>
}}
func.func @matmul_{name}(%x: tensor<?x{k}xf32>) -> tensor<?x{n}xf32> {{
  %w = bq.weight "{name}" in "{name}.bin" at 0 : !w
  %y = bq.matmul %x, %w : tensor<?x{k}xf32>, !w
  return %y : tensor<?x{n}xf32>
}}
"""


@dataclass
class Weight:
    name: str
    values: np.ndarray


def write_weight(name, declaration, rows, columns):
    """Arbitrary blocks hold NaNs and extremes; moderate ones suit a product."""
    count = rows * columns // declaration.elements
    blocks = declaration.draw_blocks(count, moderate=name == "moderate")
    blocks.tofile(f"{name}.bin")
    return Weight(name, declaration.decode(blocks).reshape(rows, columns))


def with_one_nan(values):
    """Arithmetic does not say which NaN it gives."""
    return np.where(np.isnan(values), np.float32("nan"), values)


def check_target(target, weights, precision, rng):
    with Kernels(Path("format.mlir"), target, precision) as kernels:
        for weight in weights:
            values = kernels.dequantize(weight, threads=rng.integers(1, 4))
            what = f"dequantize {weight.name}"
            assert_same_bits(with_one_nan(values), with_one_nan(weight.values), what)
        check_matmul(kernels, weights[0], precision, rng)


def check_seed(seed, targets):
    rng = np.random.default_rng(seed)
    declaration = RandomFormat(rng)
    n = declaration.pick(declaration.between(3, 70), 16, 64, 131)
    blocks = declaration.between(1, max(3, 300 // declaration.elements))
    k = blocks * declaration.elements
    precision = declaration.pick("int8", "int8", "int8", "bf16", "f32")
    weights = [write_weight(w, declaration, n, k) for w in ["moderate", "arbitrary"]]
    header = f"!w = !bq.tensor<{n}x{k}, {declaration}>\n"
    functions = [KERNELS.format(name=weight.name, n=n, k=k) for weight in weights]
    Path("format.mlir").write_text(header + "".join(functions))

    failures = []
    for target in targets:
        print(f"seed {seed}: {precision} on {target}", flush=True)
        try:
            check_target(target, weights, precision, np.random.default_rng(seed))
        except (AssertionError, subprocess.CalledProcessError) as error:
            failures.append(f"FAILED: seed {seed} on {target}: {error}")
    if failures:
        print(header, *failures, sep="\n")
    return not failures


seeds = range(*map(int, os.environ.get("BQ_SEEDS", "1:4").split(":")))
targets = os.environ.get("BQ_TARGETS", ",".join(TARGETS)).split(",")
failed = [seed for seed in seeds if not check_seed(seed, targets)]
assert not failed, f"these seeds failed: {failed}"
