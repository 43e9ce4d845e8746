# RUN: rm -rf %t && mkdir %t && cd %t && env PYTHONPATH=%inputs:%S/Inputs %python %s
"""Checks that canonicalizing scales keeps every value, and is idempotent.

A seed decides some weights, each a tree of scales and rearrangements. numpy
evaluates them, and compiled code must agree whether or not the pass has seen
their scales. For more, set BQ_SEEDS=FIRST:END, and perhaps BQ_TARGETS=host.
"""

import os
import subprocess
from pathlib import Path

import numpy as np
from contract import assert_rounded_product, assert_same_bits, gaussian
from library import Machine
from random_scales import RandomWeight

WEIGHTS_PER_SEED = 6


def optimize(text, *flags):
    command = ["bq-opt", *flags]
    return subprocess.check_output(command, input=text, text=True)


def check_values(machine, text, weights, rng):
    with machine.load(text) as library:
        for index, w in enumerate(weights):
            rows, x = rng.integers(len(w), size=3), gaussian(rng, 9, w.shape[1])
            values, gathered, y = getattr(library, f"use{index}")(rows, x)
            assert_same_bits(values, w, f"dequantize {index}")
            assert_same_bits(gathered, w[rows], f"gather {index}")
            assert_rounded_product(y, x, w, "f32", f"matmul {index}")


def check_seed(seed, machines):
    print(f"seed {seed}", flush=True)
    rng = np.random.default_rng(seed)
    file = Path("weights.bin").resolve()
    file.write_bytes(b"")
    trees = [RandomWeight(rng, file) for _ in range(WEIGHTS_PER_SEED)]
    text = "".join(tree.get_function(f"use{i}") for i, tree in enumerate(trees))
    Path("weights.mlir").write_text(text)

    canonical = optimize(text, "--bq-canonicalize-scales")
    assert optimize(canonical, "--bq-canonicalize-scales") == canonical
    # Once lowered, the scales are out of the pipeline's sight.
    as_written = optimize(text, "--bq-lower-scales")
    for machine in machines:
        for module in canonical, as_written:
            check_values(machine, module, [tree.root.values for tree in trees], rng)


targets = os.environ.get("BQ_TARGETS", "reference").split(",")
machines = [Machine(target) for target in targets]
for seed in range(*map(int, os.environ.get("BQ_SEEDS", "0:2").split(":"))):
    check_seed(seed, machines)
