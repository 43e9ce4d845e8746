"""Follows the tutorial, and checks what it says."""

# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %source_root/docs/Tutorial.md

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from contract import assert_product

page = Path(sys.argv[1]).read_text()
os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def shell(script, status=0):
    result = subprocess.run(
        ["sh", "-ec", script], capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stderr
    return result.stderr


(module,), (encoder,), (diagnostic,) = map(blocks, ["mlir", "python", "text"])
run, build = blocks("sh")
Path("cubic4.mlir").write_text(module)
Path("encode.py").write_text(encoder)

shell(run)
expected = np.load("expected.npy")
assert np.load("values.npy").tobytes() == expected.tobytes()
assert_product(np.load("y.npy"), np.load("x.npy"), expected, "int8", "project")

assert "uses integer dot products" in shell(build)
assert "cubic4_project(" in Path("cubic4.h").read_text()

Path("cubic4.mlir").write_text(module.replace(" 4, 13", " 4.1, 13"))
assert "its codes are not small integers" in shell(build)
Path("cubic4.mlir").write_text(module.replace("4 * i", "5 * i"))
assert diagnostic in shell(build, status=1)
