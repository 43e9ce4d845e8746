// RUN: bq-opt %s --bq-pack-weights --bq-to-vector=target=znver4 -o %t
// RUN: FileCheck %s < %t
// RUN: FileCheck %s --check-prefix=ONCE < %t
// RUN: not bq-opt %s --bq-pack-weights --bq-to-vector=target=z80 2>&1 | FileCheck %s --check-prefix=TARGET

// TARGET: error: {{.*}}'z80'

!w = !bq.tensor<64x64, q4_0>

// The kernels round their own input, and a static M shares the dynamic kernel.
// CHECK-LABEL: func.func @layers
// CHECK-NOT: linalg
// CHECK: call @bq.pack.q4_0.64x64(%{{.*}}) : (memref<2304xi8>, memref<2304xi8>)
// CHECK-NOT: linalg
// CHECK-COUNT-2: call @bq.matmul.int8.q4_0.64x64(%{{.*}}) : (memref<2304xi8>, memref<?x64xf32>, memref<?x64xf32>)
// CHECK: call @bq.dequantize.q4_0.64x64
// ONCE: func.func private @bq.matmul.int8.q4_0.64x64(
// ONCE-NOT: func.func private @bq.matmul.int8.q4_0.64x64{{[(_]}}
func.func @layers(%x: tensor<?x64xf32>, %z: tensor<5x64xf32>)
    -> (tensor<?x64xf32>, tensor<5x64xf32>, tensor<64x64xf32>) {
  %w = bq.weight "w" in "f" at 0 : !w
  %rx = bq.round_activations %x to int8 : tensor<?x64xf32>
  %rz = bq.round_activations %z to int8 : tensor<5x64xf32>
  %a = bq.matmul %rx, %w : tensor<?x64xf32>, !w
  %b = bq.matmul %rz, %w : tensor<5x64xf32>, !w
  %v = bq.dequantize %w : !w -> tensor<64x64xf32>
  return %a, %b, %v : tensor<?x64xf32>, tensor<5x64xf32>, tensor<64x64xf32>
}
