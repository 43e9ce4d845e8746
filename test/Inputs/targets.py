"""The targets whose code this machine can run."""

from pathlib import Path

V3 = {"avx2", "bmi2", "f16c", "fma"}
V4 = V3 | {"avx512bw", "avx512dq", "avx512f", "avx512vl"}
NEEDS = {
    "reference": set(),
    "host": set(),
    "x86-64": set(),
    "x86-64-v3": V3,
    "alderlake": V3 | {"avx_vnni", "gfni"},
    "x86-64-v4": V4,
    "cascadelake": V4 | {"avx512_vnni"},
}
FLAGS = set(Path("/proc/cpuinfo").read_text().split())
TARGETS = [target for target, needs in NEEDS.items() if needs <= FLAGS]
