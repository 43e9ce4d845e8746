"""Holds the kernels of a checkpoint to what its weights mean."""

import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from contract import ROUNDED_LIMIT, assert_nmse, assert_product, assert_same_bits
from expected import assert_dequantized, make_input
from kernels import Kernels, address, fenced


def check_matmul(multiply, weight, activations, what):
    w = weight.values
    if weight.static and activations == "auto":
        x, rounded = weight.static
        product = rounded.astype(np.float64) @ w.astype(np.float64).T
        assert_nmse(multiply(x), product, ROUNDED_LIMIT, what)
        return
    x = make_input(w)
    if weight.input_factors is None:
        y = multiply(x)
    else:  # The contract is for activations that are Gaussian when they round.
        x /= weight.input_factors
        y, x = multiply(x), x * weight.input_factors
    if weight.groups is not None:  # Activations are rounded after their gather.
        order = np.argsort(weight.groups, kind="stable")
        x, w = x[:, order], w[:, order]
    precision = weight.precision if activations == "auto" else activations
    assert_product(y, x, w, precision, what)


def check_weight(kernels, name, weight, activations, what):
    source = SimpleNamespace(name=name, values=weight.values)
    assert_dequantized(kernels.dequantize(source), weight.values, what)
    check_matmul(lambda x: kernels.matmul(source, x), weight, activations, what)


def check_kv_scales(kernels, expected, what):
    actual = [fenced(np.size(scales)) for scales in expected]
    function = "kv_scales_model_layers_0_self_attn"
    kernels.call(function, kernels.get_context(1), *map(address, actual))
    for found, scales in zip(actual, expected, strict=True):
        assert_same_bits(found, np.float32(np.ravel(scales)), what)


def check(expected, activations="auto", target="host"):
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder) / "k.mlir"
        flags = ["--kernels", f"--activations={activations}", *expected.flags]
        subprocess.run(["bq-import", expected.path, *flags, "-o", module], check=True)
        strays = re.findall(r"@matmul_\w*(?:scale|zero|absmax)\w*", module.read_text())
        assert not strays, f"{expected.path}: {strays} are not weights"
        with Kernels(module, target, activations="f32") as kernels:
            for name, weight in expected.weights.items():
                what = f"{name} in {expected.path.name}"
                check_weight(kernels, name, weight, activations, what)
            if expected.kv_scales:
                check_kv_scales(kernels, expected.kv_scales, expected.path.name)
