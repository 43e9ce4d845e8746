// RUN: bq-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @rounding
// CHECK-SAME: %[[X:.*]]: tensor
func.func @rounding(%x: tensor<?x64xf32>) -> (tensor<?x64xf32>, tensor<?x64xf32>, tensor<?x64xf32>) {
  %same = bq.round_activations %x to f32 : tensor<?x64xf32>
  // CHECK-NEXT: %[[HALF:.*]] = bq.round_activations %[[X]] to bf16
  %half = bq.round_activations %x to bf16 : tensor<?x64xf32>
  %again = bq.round_activations %half to bf16 : tensor<?x64xf32>
  // CHECK-NEXT: %[[ONCE:.*]] = bq.round_activations %[[X]] to int8
  // CHECK-NEXT: %[[TWICE:.*]] = bq.round_activations %[[ONCE]] to int8
  %once = bq.round_activations %x to int8 : tensor<?x64xf32>
  %twice = bq.round_activations %once to int8 : tensor<?x64xf32>
  // CHECK-NEXT: return %[[X]], %[[HALF]], %[[TWICE]]
  return %same, %again, %twice : tensor<?x64xf32>, tensor<?x64xf32>, tensor<?x64xf32>
}

// CHECK-LABEL: @repack
// CHECK-NEXT: return %arg0
func.func @repack(%w: !bq.tensor<8x64, q4_0, packed>) -> !bq.tensor<8x64, q4_0, packed> {
  %p = bq.pack %w : !bq.tensor<8x64, q4_0, packed>
  return %p : !bq.tensor<8x64, q4_0, packed>
}

// CHECK-LABEL: @static_rows
// CHECK-NEXT: %[[Y:.*]] = bq.matmul %arg0, %arg1 : tensor<3x64xf32>
// CHECK-NEXT: tensor.cast %[[Y]] : tensor<3x8xf32> to tensor<?x8xf32>
func.func @static_rows(%x: tensor<3x64xf32>, %w: !bq.tensor<8x64, q4_0>) -> tensor<?x8xf32> {
  %any = tensor.cast %x : tensor<3x64xf32> to tensor<?x64xf32>
  %y = bq.matmul %any, %w : tensor<?x64xf32>, !bq.tensor<8x64, q4_0>
  return %y : tensor<?x8xf32>
}

// CHECK-LABEL: @unused_weight
// CHECK-NEXT: return
func.func @unused_weight() {
  %w = bq.weight "w" in "f" at 0 : !bq.tensor<8x64, q4_0>
  return
}
