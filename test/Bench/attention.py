# REQUIRES: x86-64-v3
# RUN: %python %s
"""bq-bench computes the right things for attention. No time is judged."""

import json
import math
import subprocess

QUICK = ["--ops=attention", "--ggml=none", "--rotate=1", "--rounds=1", "--threads=1"]


def run(*flags):
    command = ["bq-bench", "--json", *QUICK, "--heads=4/2x64/32", *flags]
    cells = json.loads(subprocess.check_output(command))["attention"]
    assert cells == sorted(cells, key=lambda cell: cell["efficiency"])
    for cell in cells:
        length = cell["length"]
        pairs = sum(range(length - cell["queries"] + 1, length + 1))
        assert cell["operations"] == 2 * pairs * 4 * (64 + 32), cell
        least = max(
            cell["bytes"] / cell["bandwidth"], cell["operations"] / cell["peak"]
        )
        assert math.isclose(cell["efficiency"], least / cell["bq"]["seconds"])
    return cells


LAYOUTS = ["contiguous", "paged", "window"]
cells = run(
    "--kv-cache=f32",
    "--activations=f32",
    "--lengths=100",
    "--layouts=" + ",".join(LAYOUTS),
)
assert sorted(cell["layout"] for cell in cells) == LAYOUTS
for cell in cells:
    assert cell["products"] == "f32" and 0 < cell["bq"]["nmse"] <= 1e-9, cell

# Steps of max / 127 cost values an NMSE of 3e-5. The keys' 3 bits cost 7e-4.
[cell] = run("--kv-cache=f8_e4m3+scaled:q8_0", "--prefill=70")
assert (cell["queries"], cell["products"]) == (70, "bf16")
assert cell["bytes"] == 70 * 2 * (64 + 4 + 34)
assert 3e-5 < cell["bq"]["nmse"] < 1e-3, cell
