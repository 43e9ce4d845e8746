# RUN: rm -rf %t && mkdir %t && cd %t && cp %S/Inputs/torch-mlir/matrix.mlir mlp.mlir
# RUN: cp %S/Inputs/torch-mlir/attention-grouped.mlir attention.mlir
# RUN: env PYTHONPATH=%inputs:%S/Inputs %python %s %source_root/docs/Pipelines.md
# RUN: FileCheck %s --input-file=raised.mlir --check-prefix=RAISED --implicit-check-not=bq.round
# RUN: FileCheck %s --input-file=rounded.mlir --check-prefix=ROUNDED
# RUN: FileCheck %s --input-file=llvm.mlir --check-prefix=LLVM
# RUN: mlir-opt linalg.mlir | FileCheck %s --check-prefix=UPSTREAM
# RUN: FileCheck %s --input-file=fused.mlir --check-prefix=FUSED --implicit-check-not=linalg
# FUSED: bq.attention %arg0, %arg1, %arg2
# RAISED-COUNT-2: bq.matmul
# ROUNDED-COUNT-2: bq.round_activations {{.*}} to int8
# LLVM: llvm.func {{.*}}@bq.matmul.int8.
# UPSTREAM: call @bqrt_read_weight
"""Runs the commands in the page."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from contract import NMSE_LIMIT, assert_nmse, gaussian
from mlp_checkpoint import mlp, write_checkpoint

write_checkpoint()
x = gaussian(np.random.default_rng(1), 7, 32)
np.save("x.npy", x)
for script in re.findall(r"```sh\n(.*?)```", Path(sys.argv[1]).read_text(), re.S):
    subprocess.run(["sh", "-ec", script], check=True)
for name in ["y.npy", "int8.npy"]:
    assert_nmse(np.load(name), mlp(x, precision="int8"), NMSE_LIMIT["f32"], name)
