// RUN: bq-opt %s --bq-canonicalize-scales -o %t
// RUN: FileCheck %s <%t
// RUN: bq-opt %t --bq-canonicalize-scales | diff - %t

!codes = !bq.tensor<2x8, f8_e4m3>
!scaled = !bq.tensor<2x8, f32>
!joint = !bq.tensor<4x8, f32>

// CHECK-LABEL: func @qkv
// CHECK-NEXT: %[[S:.*]] = arith.constant dense<[2.0{{.*}}, 2.0{{.*}}, 3.0{{.*}}, 3.0{{.*}}, 1.0{{.*}}, 1.0{{.*}}]> : tensor<6xf32>
// CHECK-NEXT: %[[C:.*]] = bq.concat %arg0, %arg1, %arg2
// CHECK-NEXT: bq.scale %[[C]] times %[[S]] : !bq.tensor<6x8, f8_e4m3>
func.func @qkv(%q: !codes, %k: !codes, %v: !codes) -> !bq.tensor<6x8, f32> {
  %two = arith.constant dense<2.0> : tensor<f32>
  %three = arith.constant dense<3.0> : tensor<1xf16>
  %0 = bq.scale %q times %two : !codes, tensor<f32>
  %1 = bq.scale %k times %three : !codes, tensor<1xf16>
  %w = bq.concat %0, %1, %v : !scaled, !scaled, !codes
  return %w : !bq.tensor<6x8, f32>
}

// CHECK-LABEL: func @gate_and_up
// CHECK-NEXT: %[[D:.*]] = arith.constant dense<[2.0{{.*}}, 2.0{{.*}}, 4.0{{.*}}, 4.0{{.*}}]> : tensor<4xf32>
// CHECK-NEXT: %[[C:.*]] = bq.concat %arg0, %arg1
// CHECK-NEXT: %[[S:.*]] = tensor.concat dim(0) %arg2, %arg3 : {{.*}} -> tensor<4x2xf8E4M3FN>
// CHECK-NEXT: %[[W:.*]] = bq.scale %[[C]] times %[[S]] per [1, 4]
// CHECK-NEXT: bq.scale %[[W]] over %[[D]] :
func.func @gate_and_up(%gate: !codes, %up: !codes, %a: tensor<2x2xf8E4M3FN>, %b: tensor<2x2xf8E4M3FN>) -> !joint {
  %two = arith.constant dense<2.0> : tensor<1xf32>
  %four = arith.constant dense<4.0> : tensor<1xf32>
  %0 = bq.scale %gate times %a per [1, 4] : !codes, tensor<2x2xf8E4M3FN>
  %1 = bq.scale %0 over %two : !scaled, tensor<1xf32>
  %2 = bq.scale %up times %b per [1, 4] : !codes, tensor<2x2xf8E4M3FN>
  %3 = bq.scale %2 over %four : !scaled, tensor<1xf32>
  %w = bq.concat %1, %3 : !scaled, !scaled
  return %w : !joint
}

// CHECK-LABEL: func @missing_zero_point
// CHECK: %[[NONE:.*]] = arith.constant dense<0.000000e+00> : tensor<2x2xf16>
// CHECK-DAG: %[[Z:.*]] = tensor.concat dim(0) %[[NONE]], %arg1
// CHECK-DAG: %[[S:.*]] = tensor.concat dim(0) %arg2, %arg2
// CHECK: bq.scale %{{.*}} minus %[[Z]] per [1, 4]
// CHECK-NEXT: bq.scale %{{.*}} times %[[S]] per [1, 4]
func.func @missing_zero_point(%c: !codes, %z: tensor<2x2xf16>, %s: tensor<2x2xf16>) -> !joint {
  %0 = bq.scale %c times %s per [1, 4] : !codes, tensor<2x2xf16>
  %1 = bq.scale %c minus %z per [1, 4] : !codes, tensor<2x2xf16>
  %2 = bq.scale %1 times %s per [1, 4] : !scaled, tensor<2x2xf16>
  %w = bq.concat %0, %2 : !scaled, !scaled
  return %w : !joint
}

// CHECK-LABEL: func @ragged_blocks
// CHECK: bq.scale %{{.*}} per [64, 128] : !bq.tensor<704x256, f8_e4m3>, tensor<11x2xf32>
func.func @ragged_blocks(%a: !bq.tensor<576x256, f8_e4m3>, %b: !bq.tensor<128x256, f8_e4m3>,
                         %s: tensor<5x2xf32>, %t: tensor<1x2xf32>) -> !bq.tensor<704x256, f32> {
  %0 = bq.scale %a times %s per [128, 128] : !bq.tensor<576x256, f8_e4m3>, tensor<5x2xf32>
  %1 = bq.scale %b times %t per [128, 128] : !bq.tensor<128x256, f8_e4m3>, tensor<1x2xf32>
  %w = bq.concat %0, %1 : !bq.tensor<576x256, f32>, !bq.tensor<128x256, f32>
  return %w : !bq.tensor<704x256, f32>
}

// CHECK-LABEL: func @unlike_groups
// CHECK-COUNT-2: bq.scale
// CHECK-NEXT: bq.concat
func.func @unlike_groups(%c: !codes, %s: tensor<2x2xf16>) -> !joint {
  %0 = bq.scale %c times %s per [1, 4] groups [0, 1, 0, 1, 0, 1, 0, 1] : !codes, tensor<2x2xf16>
  %1 = bq.scale %c times %s per [1, 4] groups [1, 0, 0, 1, 0, 1, 0, 1] : !codes, tensor<2x2xf16>
  %w = bq.concat %0, %1 : !scaled, !scaled
  return %w : !joint
}

// CHECK-LABEL: func @rope
// CHECK-NEXT: %[[S:.*]] = arith.constant dense<[1.0{{.*}}, 3.0{{.*}}, 2.0{{.*}}, 4.0{{.*}}]>
// CHECK-NEXT: %[[C:.*]] = bq.take %arg0 rows [0, 2, 1, 3]
// CHECK-NEXT: bq.scale %[[C]] times %[[S]] :
func.func @rope(%c: !bq.tensor<4x8, i8>) -> !joint {
  %s = arith.constant dense<[[1.0], [2.0], [3.0], [4.0]]> : tensor<4x1xf32>
  %0 = bq.scale %c times %s : !bq.tensor<4x8, i8>, tensor<4x1xf32>
  %w = bq.take %0 rows [0, 2, 1, 3] : !joint
  return %w : !joint
}

// CHECK-LABEL: func @split_blocks
func.func @split_blocks(%c: !bq.tensor<4x8, i8>, %s: tensor<2x2xf16>) -> (!joint, !scaled, !bq.tensor<2x6, f32>) {
  %0 = bq.scale %c times %s per [2, 4] : !bq.tensor<4x8, i8>, tensor<2x2xf16>
  // CHECK: bq.take %arg0 rows
  // CHECK: bq.scale {{.*}} per [1, 4] : {{.*}}, tensor<4x2xf16>
  %permuted = bq.take %0 rows [0, 2, 1, 3] : !joint
  // CHECK: bq.slice %arg0[2, 0]
  // CHECK: tensor.extract_slice %arg1[1, 0] [1, 2]
  // CHECK: bq.scale {{.*}} per [2, 4] : {{.*}}, tensor<1x2xf16>
  %whole = bq.slice %0[2, 0] : !joint -> !scaled
  // CHECK: bq.slice %arg0[1, 2]
  // CHECK: bq.scale {{.*}} per [1, 2] : {{.*}}, tensor<2x3xf16>
  %cut = bq.slice %0[1, 2] : !joint -> !bq.tensor<2x6, f32>
  return %permuted, %whole, %cut : !joint, !scaled, !bq.tensor<2x6, f32>
}

// CHECK-LABEL: func @permuted_columns
// CHECK: bq.scale %{{.*}} times %arg1 per [1, 4] groups [0, 1, 0, 1, 0, 1, 0, 1]
func.func @permuted_columns(%c: !codes, %s: tensor<2x2xf16>) -> !scaled {
  %0 = bq.scale %c times %s per [1, 4] : !codes, tensor<2x2xf16>
  %w = bq.take %0 columns [0, 4, 1, 5, 2, 6, 3, 7] : !scaled
  return %w : !scaled
}
