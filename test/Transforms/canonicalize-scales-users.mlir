// RUN: bq-opt %s --bq-canonicalize-scales -o %t
// RUN: FileCheck %s <%t
// RUN: bq-opt %t --bq-canonicalize-scales | diff - %t
// RUN: bq-opt %s --bq-canonicalize-scales --remarks-filter=bq -o %t 2>&1 | FileCheck %s --check-prefix=MISSED

!codes = !bq.tensor<4x8, i8>
!scaled = !bq.tensor<4x8, f32>

// CHECK-LABEL: func @matmul
// CHECK: %[[Y:.*]] = bq.matmul %arg0, %arg1
// CHECK: %[[S:.*]] = arith.extf %arg2
// CHECK: %[[SCALED:.*]] = linalg.generic {{.*}} ins(%[[Y]], %[[S]] :
// CHECK: arith.mulf
// CHECK: linalg.generic {{.*}} ins(%[[SCALED]], %arg3 :
// CHECK: arith.divf
func.func @matmul(%x: tensor<?x8xf32>, %c: !codes, %s: tensor<4xf16>, %d: tensor<f32>) -> tensor<?x4xf32> {
  %0 = bq.scale %c times %s : !codes, tensor<4xf16>
  %w = bq.scale %0 over %d : !scaled, tensor<f32>
  %y = bq.matmul %x, %w : tensor<?x8xf32>, !scaled
  return %y : tensor<?x4xf32>
}

// Taking it out from under another scale would change the order of rounding.
// CHECK-LABEL: func @inner_scale_stays
// CHECK-COUNT-2: bq.scale
// CHECK-NEXT: bq.matmul
// CHECK-NEXT: return
func.func @inner_scale_stays(%x: tensor<?x8xf32>, %c: !codes, %s: tensor<4xf16>) -> tensor<?x4xf32> {
  %0 = bq.scale %c times %s : !codes, tensor<4xf16>
  %w = bq.scale %0 minus %s : !scaled, tensor<4xf16>
  %y = bq.matmul %x, %w : tensor<?x8xf32>, !scaled
  return %y : tensor<?x4xf32>
}

// CHECK-LABEL: func @decoding
func.func @decoding(%c: !codes, %s: tensor<4xf32>, %rows: tensor<?xi32>) -> (tensor<4x8xf16>, tensor<?x8xf32>) {
  %w = bq.scale %c times %s : !codes, tensor<4xf32>
  // CHECK: bq.dequantize %arg0 : {{.*}} -> tensor<4x8xf32>
  // CHECK: arith.mulf {{.*}} : f32
  // CHECK-NEXT: arith.truncf
  %v = bq.dequantize %w : !scaled -> tensor<4x8xf16>
  // CHECK: bq.gather %arg0[%arg2]
  // CHECK: tensor.extract %arg1
  // CHECK-NEXT: arith.mulf
  %g = bq.gather %w[%rows] : !scaled, tensor<?xi32> -> tensor<?x8xf32>
  return %v, %g : tensor<4x8xf16>, tensor<?x8xf32>
}

// CHECK-LABEL: func @experts
// CHECK-NEXT: %[[W:.*]] = bq.scale
// CHECK-NEXT: bq.expert_matmul %arg0, %[[W]]
// CHECK-NEXT: bq.dequantize %[[W]]
func.func @experts(%x: tensor<?x8xf32>, %c: !bq.tensor<2x4x8, i8>, %s: tensor<8xf32>, %e: tensor<?xi32>)
    -> (tensor<?x4xf32>, tensor<2x4x8xf32>) {
  %w = bq.scale %c times %s : !bq.tensor<2x4x8, i8>, tensor<8xf32>
  %y = bq.expert_matmul %x, %w[%e] : tensor<?x8xf32>, !bq.tensor<2x4x8, f32>, tensor<?xi32>
  %v = bq.dequantize %w : !bq.tensor<2x4x8, f32> -> tensor<2x4x8xf32>
  return %y, %v : tensor<?x4xf32>, tensor<2x4x8xf32>
}

// CHECK-LABEL: func @act_order
// CHECK-DAG: %[[ORDER:.*]] = arith.constant dense<[1, 2, 5, 7, 0, 3, 4, 6]>
// CHECK-DAG: %[[INVERSE:.*]] = arith.constant dense<[4, 0, 1, 5, 6, 2, 7, 3]>
func.func @act_order(%x: tensor<?x8xf32>, %c: !codes, %s: tensor<4x2xf16>) -> (tensor<?x4xf32>, tensor<4x8xf32>) {
  %w = bq.scale %c times %s per [1, 4] groups [1, 0, 0, 1, 1, 0, 1, 0] : !codes, tensor<4x2xf16>
  // CHECK: %[[C:.*]] = bq.take %arg1 columns [1, 2, 5, 7, 0, 3, 4, 6]
  // CHECK: %[[W:.*]] = bq.scale %[[C]] times %arg2 per [1, 4] :
  // CHECK: %[[X:.*]] = linalg.generic {{.*}} ins(%[[ORDER]] :
  // CHECK: %[[R:.*]] = bq.round_activations %[[X]] to int8
  // CHECK: bq.matmul %[[R]], %[[W]]
  %r = bq.round_activations %x to int8 : tensor<?x8xf32>
  %y = bq.matmul %r, %w : tensor<?x8xf32>, !scaled
  // CHECK: bq.take %arg1 columns [1, 2, 5, 7, 0, 3, 4, 6]
  // CHECK: bq.dequantize
  // CHECK: linalg.generic {{.*}} ins(%[[INVERSE]] :
  %v = bq.dequantize %w : !scaled -> tensor<4x8xf32>
  return %y, %v : tensor<?x4xf32>, tensor<4x8xf32>
}

// CHECK-LABEL: func @unequal_groups
// CHECK: arith.constant dense<[1, 4, 7, -1, 0, 2, 3, 5, 6, -1, -1, -1, 8, 9, 10, 11]>
// CHECK: bq.take %arg1 columns [1, 4, 7, 7, 0, 2, 3, 5, 6, 6, 6, 6, 8, 9, 10, 11]
// CHECK: bq.scale {{.*}} per [1, 4] : !bq.tensor<4x16, i8>, tensor<4x4xf16>
func.func @unequal_groups(%x: tensor<?x12xf32>, %c: !bq.tensor<4x12, i8>, %s: tensor<4x3xf16>) -> tensor<?x4xf32> {
  %w = bq.scale %c times %s per [1, 4] groups [1, 0, 1, 1, 0, 1, 1, 0, 2, 2, 2, 2] : !bq.tensor<4x12, i8>, tensor<4x3xf16>
  %y = bq.matmul %x, %w : tensor<?x12xf32>, !bq.tensor<4x12, f32>
  return %y : tensor<?x4xf32>
}

// CHECK-LABEL: func @two_orders
// CHECK-NOT: bq.take
func.func @two_orders(%x: tensor<?x8xf32>, %c: !codes, %s: tensor<4x2xf16>) -> tensor<?x4xf32> {
  %0 = bq.scale %c minus %s per [1, 4] : !codes, tensor<4x2xf16>
  // MISSED: :[[@LINE+1]]:8: remark: {{.*}}stores a factor for each weight
  %w = bq.scale %0 times %s per [1, 4] groups [1, 0, 0, 1, 1, 0, 1, 0] : !scaled, tensor<4x2xf16>
  %y = bq.matmul %x, %w : tensor<?x8xf32>, !scaled
  return %y : tensor<?x4xf32>
}

// CHECK-LABEL: func @unlike_formats
// CHECK-NEXT: %[[A:.*]] = bq.matmul %arg0, %arg1
// CHECK-NEXT: %[[B:.*]] = bq.matmul %arg0, %arg2
// CHECK-NEXT: tensor.concat dim(1) %[[A]], %[[B]]
func.func @unlike_formats(%x: tensor<?x32xf32>, %a: !bq.tensor<4x32, q4_0>, %b: !bq.tensor<2x32, q8_0>) -> tensor<?x6xf32> {
  %w = bq.concat %a, %b : !bq.tensor<4x32, q4_0>, !bq.tensor<2x32, q8_0>
  %y = bq.matmul %x, %w : tensor<?x32xf32>, !bq.tensor<6x32, f32>
  return %y : tensor<?x6xf32>
}
