# RUN: %python %s %S/Inputs/torch-mlir %t
"""Raises the attention that torch-mlir emits, and checks it against numpy."""

import re
import subprocess
import sys

import numpy as np
from rewritten_attention import attend, causal, check, hide

PASSES = ["--bq-raise-attention", "--bq-fuse-attention"]


def raises(name, pattern, formula):
    source = f"{sys.argv[1]}/attention-{name}.mlir"
    text = subprocess.check_output(["bq-opt", source, *PASSES], text=True)
    assert re.search("bq.attention " + pattern, text), text
    assert "matmul" not in text and "math.exp" not in text, text
    check(source, sys.argv[2], [], {"main": formula})


def attend_by_head(q, k, v, adjust):
    tokens = (x.swapaxes(1, 2) for x in (q, k, v))
    return attend(*tokens, adjust=adjust).swapaxes(1, 2)


def grouped(q, k, v, bias):
    return attend(q, k, v, adjust=lambda x: x + bias)


def capped(q, k, v, hidden):
    def adjust(x):
        return hide(3 * np.tanh(x / 3), ~hidden[:, 0])

    y = attend_by_head(q.reshape(2, 4, 3, 16), k[:, :, 0], v[:, :, 0], adjust)
    return y.reshape(2, 2, 2, 3, 8)


raises("grouped", r"%arg0, %arg1, %arg2 scale.* bias\(%arg3 ", grouped)
raises("capped", r".* softcap 3.0.* mask\(.*<2x1x3x7xi1>.*<2x7x2x8xf32>", capped)
raises("causal", r".* causal scale\S+ : f32\) :", lambda *x: attend_by_head(*x, causal))
