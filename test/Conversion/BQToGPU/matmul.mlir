// RUN: bq-opt %s --bq-to-gpu=target=cuda:sm_80 | FileCheck %s
// RUN: not bq-opt %s --bq-to-gpu=target=z80 2>&1 | FileCheck %s --check-prefix=TARGET

// TARGET: error: target 'z80' is not supported; the GPU targets are

!w = !bq.tensor<64x64, q4_0, packed>

// The kernels round their own input, and a static M shares the dynamic ones.
// CHECK-LABEL: func.func @layers
// CHECK-NOT: linalg
// CHECK-COUNT-2: call @bq.matmul_int8_q4_0({{.*}}) : (memref<2304xi8>, memref<?x64xf32>, memref<?x64xf32>)
func.func @layers(%x: tensor<?x64xf32>, %z: tensor<5x64xf32>, %w: !w)
    -> (tensor<?x64xf32>, tensor<5x64xf32>) {
  %rx = bq.round_activations %x to int8 : tensor<?x64xf32>
  %rz = bq.round_activations %z to int8 : tensor<5x64xf32>
  %a = bq.matmul %rx, %w : tensor<?x64xf32>, !w
  %b = bq.matmul %rz, %w : tensor<5x64xf32>, !w
  return %a, %b : tensor<?x64xf32>, tensor<5x64xf32>
}

// The host chooses a kernel by the number of tokens.
// CHECK-LABEL: func.func private @bq.matmul_int8_q4_0(
// CHECK: scf.if
// CHECK: gpu.launch {{.*}} function(@prepare)
// CHECK: call @bq.streamed8_int8_q4_0(
// CHECK: call @bq.tiled{{[0-9]+}}_int8_q4_0(
// CHECK-LABEL: func.func private @bq.streamed8_int8_q4_0(
// CHECK: vector.load {{.*}} vector<4xi32>
// CHECK: "llvm.nvvm.mma.m16n8k32.row.col.s8"
