# RUN: %python %s %t.gguf
# RUN: bq-import %t.gguf --kernels -o %t.mlir
# RUN: bq-opt %t.mlir | FileCheck %s -DFILE=%t.gguf
# RUN: bq-import %t.gguf --kernels --tensors=up --activations=bf16 \
# RUN:   | FileCheck %s --check-prefix=BF16
# RUN: bq-import %t.gguf --kernels --activations=f32 \
# RUN:   | FileCheck %s --check-prefix=F32 --implicit-check-not="to int8"
"""The IR for tensors of each rank, of an architecture that nothing knows."""

import sys
from pathlib import Path

from gguf import GGMLQuantizationType as Type
from handmade_gguf import STRING, entry, gguf, string, tensor

TENSORS = [
    # CHECK-LABEL: func.func @dequantize_blk_0_up() -> tensor<3x64xf32>
    # CHECK-NEXT: %[[W:.*]] = bq.weight "blk.0.up" in "[[FILE]]" at 256
    # CHECK-SAME: : !bq.tensor<3x64, q4_0>
    # CHECK-NEXT: %[[V:.*]] = bq.dequantize %[[W]]
    # CHECK-NEXT: return %[[V]]
    # CHECK-LABEL: func.func @matmul_blk_0_up(
    # CHECK-SAME: %[[X:.*]]: tensor<?x64xf32>) -> tensor<?x3xf32>
    # CHECK-NEXT: %[[W:.*]] = bq.weight "blk.0.up" in "[[FILE]]" at 256
    # CHECK-NEXT: %[[R:.*]] = bq.round_activations %[[X]] to int8
    # CHECK-NEXT: %[[Y:.*]] = bq.matmul %[[R]], %[[W]]
    # CHECK-NEXT: return %[[Y]]
    # BF16: bq.round_activations %{{.*}} to bf16
    # F32: bq.matmul
    tensor("blk.0.up", [64, 3], Type.Q4_0),
    # CHECK-LABEL: func.func @dequantize_norm() -> tensor<1x7xf32>
    # CHECK-NEXT: at 384 : !bq.tensor<1x7, f32>
    tensor("norm", [7], Type.F32, offset=128),
    # CHECK-LABEL: func.func @dequantize_experts() -> tensor<24x2xf32>
    # CHECK-NEXT: at 416 : !bq.tensor<24x2, bf16>
    # CHECK: bq.round_activations %{{.*}} to bf16
    tensor("experts", [2, 2, 3, 4], Type.BF16, offset=160),
    # CHECK-LABEL: func.func @dequantize_scalar() -> tensor<1x1xf32>
    tensor("scalar", [], Type.F16, offset=256),
]
ARCHITECTURE = entry("general.architecture", STRING, string("unheard-of"))

Path(sys.argv[1]).write_bytes(gguf(TENSORS, [ARCHITECTURE], data=258))
