// RUN: bq-opt %s --bq-canonicalize-scales -o %t
// RUN: FileCheck %s <%t
// RUN: bq-opt %t --bq-canonicalize-scales | diff - %t

!codes = !bq.tensor<4x8, i8>
!scaled = !bq.tensor<4x8, f32>

// CHECK-LABEL: func @one_factor
// CHECK-COUNT-3: bq.scale %{{.*}} times %{{[a-z0-9_]+}} : {{.*}}, tensor<f16>
func.func @one_factor(%c: !codes, %a: tensor<1xf16>, %b: tensor<1x1xf16>) -> !scaled {
  %0 = bq.scale %c times %a : !codes, tensor<1xf16>
  %1 = bq.scale %0 times %b per [4, 8] : !scaled, tensor<1x1xf16>
  %2 = bq.scale %1 times %b per [128, 128] transposed : !scaled, tensor<1x1xf16>
  return %2 : !scaled
}

// CHECK-LABEL: func @rows
// CHECK-COUNT-4: bq.scale %{{.*}} over %{{[a-z0-9_]+}} : {{.*}}, tensor<4xbf16>
func.func @rows(%c: !codes, %a: tensor<1x4xbf16>, %b: tensor<4x1xbf16>, %d: tensor<4x1x1xbf16>) -> !scaled {
  %0 = bq.scale %c over %a : !codes, tensor<1x4xbf16>
  %1 = bq.scale %0 over %b per [1, 8] : !scaled, tensor<4x1xbf16>
  %2 = bq.scale %1 over %d : !scaled, tensor<4x1x1xbf16>
  %3 = bq.scale %2 over %a per [1, 128] transposed : !scaled, tensor<1x4xbf16>
  return %3 : !scaled
}

// CHECK-LABEL: func @grids
func.func @grids(%c: !codes, %a: tensor<2x4xf16>, %b: tensor<2xf32>) -> !scaled {
  // CHECK: %[[A:.*]] = linalg.transpose ins(%arg1
  // CHECK: bq.scale %arg0 minus %[[A]] per [1, 4] : {{.*}}, tensor<4x2xf16>
  %0 = bq.scale %c minus %a per [1, 4] transposed : !codes, tensor<2x4xf16>
  // CHECK: bq.scale %{{.*}} times %{{.*}} per [4, 5] : {{.*}}, tensor<1x2xf32>
  %1 = bq.scale %0 times %b per [128, 5] : !scaled, tensor<2xf32>
  return %1 : !scaled
}

// CHECK-LABEL: func @constants
// CHECK-DAG: %[[ONE:.*]] = arith.constant dense<3.000000e+00> : tensor<f16>
// CHECK-DAG: %[[ROWS:.*]] = arith.constant dense<[1.0{{.*}}, 1.0{{.*}}, 2.0{{.*}}, 2.0{{.*}}]> : tensor<4xf16>
// CHECK-DAG: %[[WIDE:.*]] = arith.constant dense<{{\[}}[1.0{{.*}}, 2.0{{.*}}], [3.0{{.*}}, 4.0{{.*}}]]> : tensor<2x2xf8E4M3FN>
func.func @constants(%c: !codes) -> !scaled {
  %splat = arith.constant dense<3.0> : tensor<4x2xf16>
  %rows = arith.constant dense<[[1.0, 1.0], [2.0, 2.0]]> : tensor<2x2xf16>
  %wide = arith.constant dense<[[1.0, 3.0], [1.0, 3.0], [2.0, 4.0], [2.0, 4.0]]> : tensor<4x2xf8E4M3FN>
  // CHECK: minus %[[ONE]] :
  %0 = bq.scale %c minus %splat per [1, 4] : !codes, tensor<4x2xf16>
  // CHECK: times %[[ROWS]] :
  %1 = bq.scale %0 times %rows per [2, 4] : !scaled, tensor<2x2xf16>
  // CHECK: times %[[WIDE]] per [2, 4] :
  %2 = bq.scale %1 times %wide per [2, 2] transposed : !scaled, tensor<4x2xf8E4M3FN>
  return %2 : !scaled
}

// CHECK-LABEL: func @identities
// CHECK-NEXT: bq.matmul %arg1, %arg0
// CHECK-NEXT: %[[ROWS:.*]] = bq.take %arg0 rows [1, 0]
// CHECK-NEXT: bq.dequantize %[[ROWS]] : !bq.tensor<2x8, i8>
// CHECK-NEXT: bq.convert %arg0 : !bq.tensor<4x8, i8> -> !bq.tensor<4x8, f32>
func.func @identities(%c: !codes, %x: tensor<?x8xf32>) -> (tensor<?x4xf32>, tensor<2x8xf32>, !scaled) {
  %zero = arith.constant dense<0.0> : tensor<4xf16>
  %one = arith.constant dense<1.0> : tensor<4x2xf8E8M0FNU>
  %0 = bq.scale %c minus %zero : !codes, tensor<4xf16>
  %1 = bq.scale %0 times %one per [1, 4] : !scaled, tensor<4x2xf8E8M0FNU>
  %w = bq.scale %1 over %one per [1, 4] : !scaled, tensor<4x2xf8E8M0FNU>
  %y = bq.matmul %x, %w : tensor<?x8xf32>, !scaled
  %rows = bq.take %w rows [1, 0] : !scaled
  %v = bq.dequantize %rows : !bq.tensor<2x8, f32> -> tensor<2x8xf32>
  return %y, %v, %w : tensor<?x4xf32>, tensor<2x8xf32>, !scaled
}

// -0 minus -0 is +0.
// CHECK-LABEL: func @negative_zero
// CHECK: bq.scale %arg0 minus
func.func @negative_zero(%c: !scaled) -> !scaled {
  %zero = arith.constant dense<-0.0> : tensor<f32>
  %0 = bq.scale %c minus %zero : !scaled, tensor<f32>
  return %0 : !scaled
}

// CHECK-LABEL: func @trivial_groups
// CHECK-NEXT: bq.scale %arg0 times %arg1 per [1, 4] :
// CHECK-NEXT: bq.scale %{{.*}} times %arg1 per [1, 5] :
func.func @trivial_groups(%c: !codes, %s: tensor<4x2xf16>) -> !scaled {
  %0 = bq.scale %c times %s per [1, 4] groups [0, 0, 0, 0, 1, 1, 1, 1] : !codes, tensor<4x2xf16>
  %1 = bq.scale %0 times %s per [1, 4] groups [0, 0, 0, 0, 0, 1, 1, 1] : !scaled, tensor<4x2xf16>
  return %1 : !scaled
}

// CHECK-LABEL: func @joint_kv_scale
// CHECK-NEXT: %[[S:.*]] = arith.constant 5.000000e-01 : f32
// CHECK-NEXT: return %[[S]], %[[S]]
func.func @joint_kv_scale() -> (f32, f32) {
  %joint = arith.constant dense<0.5> : tensor<1x1xbf16>
  %k, %v = bq.kv_scales %joint : tensor<1x1xbf16>
  return %k, %v : f32, f32
}

// CHECK-LABEL: func @kv_spellings
// CHECK-DAG: %[[K:.*]] = arith.constant 5.000000e-01 : f32
// CHECK-DAG: %[[V:.*]] = arith.constant 2.500000e-01 : f32
// CHECK-NEXT: return %[[K]], %[[V]], %[[K]], %[[V]]
func.func @kv_spellings() -> (f32, f32, f32, f32) {
  %k0 = arith.constant dense<0.5> : tensor<f32>
  %v0 = arith.constant dense<0.25> : tensor<f32>
  %k1 = arith.constant dense<0.5> : tensor<1xf16>
  %v1 = arith.constant dense<0.25> : tensor<1x1x1xbf16>
  %a:2 = bq.kv_scales %k0, %v0 : tensor<f32>, tensor<f32>
  %b:2 = bq.kv_scales %k1, %v1 : tensor<1xf16>, tensor<1x1x1xbf16>
  return %a#0, %a#1, %b#0, %b#1 : f32, f32, f32, f32
}

// Two entries are two heads, and not a key's scale and a value's.
// CHECK-LABEL: func @kv_scales_of_heads
// CHECK-NEXT: %[[S:.*]] = arith.constant dense<[5.000000e-01, 2.500000e-01]> : tensor<2xf32>
// CHECK-NEXT: return %[[S]], %[[S]]
func.func @kv_scales_of_heads() -> (tensor<2xf32>, tensor<2xf32>) {
  %joint = arith.constant dense<[[[0.5]], [[0.25]]]> : tensor<2x1x1xbf16>
  %k, %v = bq.kv_scales %joint : tensor<2x1x1xbf16>
  return %k, %v : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: func @kv_scales_that_are_not_constant
// CHECK-NOT: bq.kv_scales
// CHECK: %[[K:.*]] = tensor.extract %{{.*}}[] : tensor<f32>
// CHECK: %[[V:.*]] = arith.extf %{{.*}} : tensor<4xf16> to tensor<4xf32>
// CHECK: return %[[K]], %[[V]]
func.func @kv_scales_that_are_not_constant(%a: tensor<1xbf16>, %b: tensor<1x4xf16>) -> (f32, tensor<4xf32>) {
  %k, %v = bq.kv_scales %a, %b : tensor<1xbf16>, tensor<1x4xf16>
  return %k, %v : f32, tensor<4xf32>
}
