"""Usage: run_against_numpy.py FILE STEM TARGET... Checks FILE's NUMPY lines."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from contract import NMSE_LIMIT, assert_nmse, gaussian
from gguf import GGMLQuantizationType as Type
from weights import quantized

source, stem, *targets = sys.argv[1:]
text = Path(source).read_text()
cases = re.findall(r"// NUMPY: (\w+) (.*?) = (.*)", text)
assert len(cases) == text.count("func.func"), "a function has no NUMPY line"
rng = np.random.default_rng(0)


def make_argument(shape):
    sizes = map(int, shape.removesuffix("xf16").split("x"))
    return gaussian(rng, *sizes).astype("f2" if shape.endswith("f16") else "f4")


def run(function, arguments):
    flags = [f"--function={function}", f"--output={stem}.npy"]
    for index, argument in enumerate(arguments):
        np.save(f"{stem}.{index}.npy", argument)
        flags.append(f"--input={stem}.{index}.npy")
    subprocess.run(["bq-run", f"{stem}.so", *flags], check=True)
    return np.load(f"{stem}.npy")


for target in targets:
    command = ["bq-compile", source, f"--target={target}", "-o", f"{stem}.so"]
    subprocess.run(command, check=True)
    for function, shapes, formula in cases:
        rows = re.search(rf"@{function}\(%w: !(?:bq.tensor<(\d+))?", text)[1] or 6
        weight = quantized("w", Type.Q4_0, gaussian(rng, int(rows), 64))
        arguments = [make_argument(shape) for shape in shapes.split()]
        wide = [array.astype(np.float64) for array in [weight.values, *arguments]]
        expected = eval(formula, {"np": np, **dict(zip("wxc", wide, strict=False))})
        y = run(function, [weight.data, *arguments])
        assert y.shape == expected.shape, function
        what = f"{function} on {target}"
        assert_nmse(y, expected.astype(np.float64), NMSE_LIMIT["f32"], what)
