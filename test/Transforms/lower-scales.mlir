// RUN: bq-opt %s --bq-lower-scales --split-input-file --mlir-print-local-scope | FileCheck %s
// RUN: bq-opt %s --bq-to-linalg --split-input-file | FileCheck %s --check-prefix=UPSTREAM
// RUN: bq-opt %s --bq-to-vector=target=x86-64-v3 --split-input-file | FileCheck %s --check-prefix=UPSTREAM

// UPSTREAM-NOT: = bq.

#u4 = #bq.format<elements = 2, bytes = 1, value = u4 at i * 4>

// A uniform zero point is a literal, and a block is as long as a group.
// CHECK-LABEL: func @groups
// CHECK: %[[W:.*]] = bq.interleave %arg1, %arg2 heights [1] widths [128]
// CHECK-SAME: elements = 128, bytes = 66
// CHECK-SAME: - 8.0) *
// CHECK: bq.matmul %arg0, %[[W]]
func.func @groups(%x: tensor<?x256xf32>, %codes: !bq.tensor<4x256, #u4>,
                  %scales: tensor<4x2xf16>) -> tensor<?x4xf32> {
  %eight = arith.constant dense<8.0> : tensor<f32>
  %c = bq.scale %codes minus %eight : !bq.tensor<4x256, #u4>, tensor<f32>
  %w = bq.scale %c times %scales per [1, 128] : !bq.tensor<4x256, f32>, tensor<4x2xf16>
  %y = bq.matmul %x, %w : tensor<?x256xf32>, !bq.tensor<4x256, f32>
  return %y : tensor<?x4xf32>
}

// -----

// A ragged last group shortens the blocks, rather than pad the rows.
// CHECK-LABEL: func @ragged_group
// CHECK-NOT: tensor.pad
// CHECK: bq.interleave {{.*}} -> !bq.tensor<4x576, #bq.format<elements = 64, bytes = 68
func.func @ragged_group(%x: tensor<?x576xf32>, %codes: !bq.tensor<4x576, f8_e4m3>,
                        %scales: tensor<1x5xf32>) -> tensor<?x4xf32> {
  %w = bq.scale %codes times %scales per [128, 128]
      : !bq.tensor<4x576, f8_e4m3>, tensor<1x5xf32>
  %y = bq.matmul %x, %w : tensor<?x576xf32>, !bq.tensor<4x576, f32>
  return %y : tensor<?x4xf32>
}

// Activations are padded before they are rounded, so that the matmul still sees that.
// CHECK-LABEL: func @ragged_row
// CHECK: %[[PADDED:.*]] = tensor.pad %arg0 low[0, 0] high[0, 24]
// CHECK: %[[ROUNDED:.*]] = bq.round_activations %[[PADDED]] to int8
// CHECK: bq.matmul %[[ROUNDED]]
func.func @ragged_row(%x: tensor<?x40xf32>, %codes: !bq.tensor<4x40, i8>,
                      %scales: tensor<4x3xf32>) -> tensor<?x4xf32> {
  %w = bq.scale %codes times %scales per [1, 16] : !bq.tensor<4x40, i8>, tensor<4x3xf32>
  %r = bq.round_activations %x to int8 : tensor<?x40xf32>
  %y = bq.matmul %r, %w : tensor<?x40xf32>, !bq.tensor<4x40, f32>
  return %y : tensor<?x4xf32>
}

// -----

// CHECK-LABEL: func @static_scale
// CHECK: arith.divf
// CHECK: %[[CODES:.*]] = bq.fake_quantize
// CHECK: %[[EXACT:.*]] = bq.round_activations %[[CODES]] to bf16
// CHECK: bq.matmul %[[EXACT]]
// CHECK: arith.mulf
func.func @static_scale(%x: tensor<?x64xf32>, %s: f32, %w: !bq.tensor<4x64, f8_e4m3>)
    -> tensor<?x4xf32> {
  %r = bq.fake_quantize %x to #bq.format<f8_e4m3> scale %s : tensor<?x64xf32>
  %y = bq.matmul %r, %w : tensor<?x64xf32>, !bq.tensor<4x64, f8_e4m3>
  return %y : tensor<?x4xf32>
}

// These weights would round in bf16, which the IR has not allowed.
// CHECK-LABEL: func @inexact_weights
// CHECK-NOT: bq.round_activations
// CHECK: return
func.func @inexact_weights(%x: tensor<?x64xf32>, %s: f32, %w: !bq.tensor<4x64, f16>)
    -> tensor<?x4xf32> {
  %r = bq.fake_quantize %x to #bq.format<f8_e4m3> scale %s : tensor<?x64xf32>
  %y = bq.matmul %r, %w : tensor<?x64xf32>, !bq.tensor<4x64, f16>
  return %y : tensor<?x4xf32>
}

// -----

// CHECK-LABEL: func @rearranged
// CHECK: tensor.concat dim(0) {{.*}} -> tensor<8x36xi8>
// CHECK: tensor.extract_slice %{{.*}}[2, 18] [5, 18]
// CHECK: bq.from_bytes %{{.*}} : tensor<2x18xi8> -> !bq.tensor<2x32, q4_0>
func.func @rearranged(%a: !bq.tensor<4x64, q4_0>) -> !bq.tensor<2x32, q4_0> {
  %both = bq.concat %a, %a : !bq.tensor<4x64, q4_0>, !bq.tensor<4x64, q4_0>
  %part = bq.slice %both[2, 32] : !bq.tensor<8x64, q4_0> -> !bq.tensor<5x32, q4_0>
  %rows = bq.take %part rows [4, 0] : !bq.tensor<5x32, q4_0>
  return %rows : !bq.tensor<2x32, q4_0>
}

// -----

// CHECK-LABEL: func @kv_scales
// CHECK-NOT: bq.kv_scales
// CHECK: %[[HEADS:.*]] = arith.extf %{{.*}} : tensor<8xbf16> to tensor<8xf32>
// CHECK: %[[ONE:.*]] = tensor.extract %{{.*}}[] : tensor<f32>
// CHECK: return %[[HEADS]], %[[ONE]]
func.func @kv_scales(%keys: tensor<8x1x1xbf16>, %values: tensor<1xf32>) -> (tensor<8xf32>, f32) {
  %k, %v = bq.kv_scales %keys, %values : tensor<8x1x1xbf16>, tensor<1xf32>
  return %k, %v : tensor<8xf32>, f32
}
