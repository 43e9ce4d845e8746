# REQUIRES: x86-64-v3
# RUN: %python %s %S/Inputs/formats.mlir %sampled_formats
"""bq-bench computes the right things. No time is judged."""

import json
import math
import subprocess
import sys

from contract import NMSE_LIMIT
from weights import FORMATS

QUICK = [
    "--ggml=none",
    "--rotate=1",
    "--rounds=1",
    "--threads=1",
    "--shapes=200x512",
    "--m=1,24",
]


def run(*flags):
    return json.loads(subprocess.check_output(["bq-bench", "--json", *QUICK, *flags]))


def check(results, precisions):
    cells = results["matmul"]
    found = sorted((cell["format"], cell["activations"], cell["m"]) for cell in cells)
    assert found == sorted((*item, m) for item in precisions.items() for m in [1, 24])
    for cell in cells:
        if cell["m"] * cell["n"] >= 4096:
            assert 0 < cell["bq"]["nmse"] <= NMSE_LIMIT[cell["activations"]], cell
        assert cell["ggml"] is None
        operations = 2 * cell["m"] * 200 * 512
        least = max(cell["bytes"] / cell["bandwidth"], operations / cell["peak"])
        assert math.isclose(cell["efficiency"], least / cell["bq"]["seconds"])
    assert cells == sorted(cells, key=lambda cell: cell["efficiency"])
    errors = {cell["format"]: cell["bq"]["nmse"] for cell in results["dequantize"]}
    assert errors == dict.fromkeys(precisions, 0)


# Uniform rounding to steps of max / 127, with max about 2.35 in 32 Gaussians.
results = run("--format=q8_0,q4_k", "--ops=quantize")
[cell] = results["quantize"]
assert cell["format"] == "q8_0" and not results["matmul"]
assert math.isclose(cell["bq"]["nmse"], (2.35 / 127) ** 2 / 12, rel_tol=0.15), cell

check(run("--format=q4_k,mxfp4,f16"), {"q4_k": "int8", "mxfp4": "int8", "f16": "f32"})
check(
    run("--formats=" + sys.argv[1], "--activations=bf16", "--target=x86-64-v3"),
    {"divided": "bf16"},
)

# The benchmark's own evaluator agrees with the lowering on every declaration.
names = sys.argv[2:]
cells = run("--ops=dequantize", *(f"--format={name}" for name in names))["dequantize"]
assert len(cells) >= len(names or FORMATS)
assert [cell["format"] for cell in cells if cell["bq"]["nmse"] != 0] == []
