// RUN: bq-opt %s --bq-pack-weights --bq-pack-weights | FileCheck %s

!w = !bq.tensor<32x32, q4_0>

// One copy serves every reader, and is made outside the loop.
// CHECK-LABEL: @shared
// CHECK-NEXT: %[[W:.*]] = bq.weight
// CHECK-NEXT: %[[P:.*]] = bq.pack %[[W]]
// CHECK-NEXT: bq.dequantize %[[P]] : !bq.tensor<32x32, q4_0, packed>
// CHECK-NOT: bq.pack
// CHECK: scf.for
// CHECK-NEXT: bq.matmul %{{.*}}, %[[P]]
func.func @shared(%x: tensor<?x32xf32>, %n: index) -> (tensor<32x32xf32>, tensor<?x32xf32>) {
  %w = bq.weight "w" in "f" at 0 : !w
  %v = bq.dequantize %w : !w -> tensor<32x32xf32>
  %y = scf.for %i = %n to %n step %n iter_args(%a = %x) -> tensor<?x32xf32> {
    %next = bq.matmul %a, %w : tensor<?x32xf32>, !w
    scf.yield %next : tensor<?x32xf32>
  }
  return %v, %y : tensor<32x32xf32>, tensor<?x32xf32>
}

// CHECK-LABEL: @owned_by_the_caller
// CHECK-NOT: bq.pack
func.func @owned_by_the_caller(%x: tensor<?x32xf32>, %w: !w, %bytes: tensor<32x18xi8>) {
  %v = bq.from_bytes %bytes : tensor<32x18xi8> -> !w
  %y = bq.matmul %x, %w : tensor<?x32xf32>, !w
  %z = bq.matmul %x, %v : tensor<?x32xf32>, !w
  return
}
