// RUN: bq-opt %s --bq-pack-weights --bq-pack-weights | FileCheck %s

!w = !bq.tensor<32x32, q4_0>

// One copy serves every reader, and is made outside the loop.
// CHECK-LABEL: @shared
// CHECK-NEXT: %[[P:.*]] = bq.pack %arg1
// CHECK-NEXT: bq.dequantize %[[P]] : !bq.tensor<32x32, q4_0, packed>
// CHECK-NOT: bq.pack
// CHECK: scf.for
// CHECK-NEXT: bq.matmul %{{.*}}, %[[P]]
func.func @shared(%x: tensor<?x32xf32>, %w: !w, %n: index) -> (tensor<32x32xf32>, tensor<?x32xf32>) {
  %v = bq.dequantize %w : !w -> tensor<32x32xf32>
  %y = scf.for %i = %n to %n step %n iter_args(%a = %x) -> tensor<?x32xf32> {
    %next = bq.matmul %a, %w : tensor<?x32xf32>, !w
    scf.yield %next : tensor<?x32xf32>
  }
  return %v, %y : tensor<32x32xf32>, tensor<?x32xf32>
}
