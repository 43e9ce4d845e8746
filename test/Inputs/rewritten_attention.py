"""Usage: rewritten_attention.py FILE STEM PASS... Checks FILE's NUMPY lines.

Each line has a formula for the function below it, in terms of its arguments.
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from contract import assert_nmse

QUERIES, KEYS = 3, 7
DTYPES = {"f32": np.float32, "f16": np.float16}
rng = np.random.default_rng(0)


def attend(q, k, v, scale=None, adjust=lambda x: x, sinks=-np.inf, lse=False):
    """Takes [..., tokens, heads, size]. `adjust` changes [..., H, L, n] logits."""
    k, v = (x.repeat(q.shape[-2] // x.shape[-2], -2) for x in (k, v))
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    powers = np.exp(adjust(scale * np.einsum("...ihd,...jhd->...hij", q, k)))
    total = powers.sum(-1).swapaxes(-1, -2) + np.exp(sinks)
    if lse:
        return np.log(total)
    sums = np.einsum("...hij,...jhd->...ihd", powers, v)
    return sums / np.where(total == 0, 1, total)[..., None]


def hide(x, visible):
    return np.where(visible, x, -np.inf)


def causal(x):
    queries, keys = x.shape[-2:]
    return hide(x, np.tri(queries, keys, keys - queries, bool))


def draw(kind, is_query):
    """Dynamic sizes count queries and then keys."""
    *sizes, element = re.sub(r"tensor<|>", "", kind).split("x")
    unknown = [QUERIES] if is_query else [QUERIES, KEYS][-sizes.count("?") :]
    shape = [unknown.pop(0) if size == "?" else int(size) for size in sizes]
    if element == "i1":
        return rng.random(shape) < 0.4
    return np.asarray(rng.standard_normal(shape), DTYPES[element])


def check(source, stem, passes, formulas):
    """`formulas` gives each function's result from its arguments in float64."""
    text = subprocess.check_output(["bq-opt", source, *passes], text=True)
    Path(f"{stem}.mlir").write_text(text)
    command = ["bq-compile", f"{stem}.mlir", "--target=reference", "-o", f"{stem}.so"]
    subprocess.run(command, check=True)
    for function, formula in formulas.items():
        signature = re.search(rf"@{function}\((.*?)\)", text)[1]
        flags = [f"--function={function}", f"--output={stem}.npy"]
        arguments = []
        for index, kind in enumerate(re.findall(r": ([^,]+)", signature)):
            argument = draw(kind, is_query=index == 0)
            np.save(f"{stem}.{index}.npy", argument)
            flags.append(f"--input={stem}.{index}.npy")
            arguments.append(argument.astype("?" if "i1" in kind else "f8"))
        subprocess.run(["bq-run", f"{stem}.so", *flags], check=True)
        actual, expected = np.load(f"{stem}.npy"), formula(*arguments)
        assert actual.shape == expected.shape, function
        # An f16 result is off by up to 2^-11 of itself.
        limit = 2.0**-22 if actual.dtype == np.float16 else 1e-9
        assert_nmse(actual, expected, limit, function)


if __name__ == "__main__":
    source, stem, *passes = sys.argv[1:]
    pattern = r"// NUMPY: (.*)\nfunc.func @(\w+)\(([^)]*)\)"
    formulas = {
        name: eval(f"lambda {','.join(re.findall(r'%([a-z_]+)', names))}: {formula}")
        for formula, name, names in re.findall(pattern, Path(source).read_text())
    }
    assert len(formulas) == Path(source).read_text().count("// NUMPY:") > 0
    check(source, stem, passes, formulas)
