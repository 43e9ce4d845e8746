# RUN: rm -rf %t && mkdir %t && cd %t && env PYTHONPATH=%inputs:%S/Inputs %python %s %S/Inputs/torch-mlir
"""Binds what torch-mlir emits to a checkpoint, and checks it against numpy."""

import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
from contract import NMSE_LIMIT, assert_nmse, gaussian, round_activations
from mlp_checkpoint import bias, down, mlp, up, write_checkpoint

fixtures = Path(sys.argv[1])
rng = np.random.default_rng(1)
write_checkpoint()
RENAME = r"--rename=^(up|down)\.=blk.0.ffn_\1."


def tool(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def bind(name, *flags, matmuls=2, vectors=1):
    """Returns the bound IR, of which only vectors stay dequantized."""
    module = fixtures / f"{name}.mlir"
    tool("bq-import", "model.gguf", f"--bind={module}", *flags, "-o", "bound.mlir")
    raised = tool("bq-opt", "bound.mlir", "--bq-raise-matmul")
    assert raised.count("bq.matmul") == matmuls, raised
    rows = re.findall(r"bq.dequantize.*<(\d+)x", raised)
    assert rows == ["1"] * vectors, raised
    return Path("bound.mlir").read_text()


def run(x, *flags, results=1):
    np.save("x.npy", x)
    outputs = [f"--output={i}.npy" for i in range(results)]
    tool("bq-run", "bound.mlir", "--function=main", "--input=x.npy", *outputs, *flags)
    return [np.load(f"{i}.npy") for i in range(results)]


def check(actual, expected, what, limit=NMSE_LIMIT["f32"]):
    assert actual.shape == expected.shape, what
    assert_nmse(actual, expected, limit, what)


matrix, batch = gaussian(rng, 7, 32), gaussian(rng, 2, 3, 32)

assert "dialect_resources" not in bind("matrix", RENAME)
check(*run(matrix), mlp(matrix), "a dynamic batch")
check(*run(matrix, "--target=reference"), mlp(matrix), "the reference")
rounded = mlp(matrix, precision="int8")
bind("matrix", RENAME, "--activations=auto")
check(*run(matrix), rounded, "rounding when binding")

# The module's own bias stays if the checkpoint has none of its name.
text = bind("batch", r"--rename=^(up|down)\.w=blk.0.ffn_\1.w", vectors=0)
[(name, blob)] = re.findall(r'(\S+): "0x04000000(\w+)"', text)
assert name == "up.bias"
own = np.frombuffer(bytes.fromhex(blob), np.float32)
check(*run(batch), mlp(batch, own), "three dimensions")

# Without the hook, a resource is named for its shape.
names = {"32_32": up.name, "32": bias.name, "16_32": down.name}
bind("unnamed", *(f"--rename=^torch_tensor_{k}_torch.*={v}" for k, v in names.items()))
check(*run(matrix[:3]), mlp(matrix[:3]), "unnamed resources")

bind("spellings", RENAME, matmuls=3, vectors=0)
heads, left, vector = run(batch, results=3)
product = np.float64(batch) @ down.values.T
check(heads, product.reshape(2, 3, 2, 8).transpose(0, 2, 1, 3), "einsum")
check(left, product.transpose(0, 2, 1), "bmm")
check(vector, product[0, 0], "a matrix times a vector")

bind("bf16", RENAME)
[y] = run(batch.astype(ml_dtypes.bfloat16).view(np.uint16))
expected = mlp(batch, round_activations(bias.values[0], "bf16"), "bf16")
check(np.float64(y.view(ml_dtypes.bfloat16)), expected, "bf16", NMSE_LIMIT["bf16"])


def refuses(message, *flags):
    command = ["bq-import", "model.gguf", *flags, "-o", "refused.mlir"]
    result = subprocess.run(command, capture_output=True, text=True)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and message in line, line
    assert not Path("refused.mlir").exists()


module = f"--bind={fixtures}/matrix.mlir"
refuses("matrix.mlir:7:14: error: weight 'down.weight': the checkpoint has no", module)
refuses("model.gguf has 32x32", module, "--rename=^down=blk.0.ffn_up")
refuses("'up.weight': cannot be kept", module, RENAME, "--keep=^up")
refuses("rename: expected REGEX=REPLACEMENT, but found 'up'", module, "--rename=up")
refuses("rename: '(' is not a regular expression", module, "--rename=(=x")
refuses("rename: cannot apply 'down=", module, r"--rename=down=\2")
refuses("keep: '(' is not a regular expression", module, "--keep=(")
refuses("cannot read 'absent.mlir'", "--bind=absent.mlir")
refuses("one of --model, --kernels, --bind and --describe", module, "--kernels")
refuses("--rename and --keep apply only to --bind", "--kernels", RENAME)
