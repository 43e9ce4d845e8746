// RUN: bq-opt %s --split-input-file --verify-diagnostics \
// RUN:   --bq-bind-weights='rename=^model[.]=,layers[.]([0-9]+)=blk.\1 keep=mask' \
// RUN:   | FileCheck %s --implicit-check-not=bq.weight --implicit-check-not=model.

%0 = bq.weight "blk.3.up" in "m.gguf" at 64 : !bq.tensor<6x32, q4_0>
%1 = bq.weight "norm" in "m.gguf" at 192 : !bq.tensor<1x2, f32>
%2 = bq.weight "mask" in "m.gguf" at 224 : !bq.tensor<1x1, f32>

// CHECK-LABEL: func @f
func.func @f() -> (tensor<2x3x32xf16>, tensor<2xf64>, tensor<1x1xf32>, tensor<1xf32>, tensor<1x1xi32>) {
  // CHECK: %[[W:.*]] = bq.weight "blk.3.up" in "m.gguf" at 64
  // CHECK: %[[V:.*]] = bq.dequantize %[[W]]
  // CHECK: %[[E:.*]] = tensor.expand_shape %[[V]] {{.*}} into tensor<2x3x32xf32>
  // CHECK: arith.truncf %[[E]]
  %up = arith.constant dense_resource<model.layers.3.up> : tensor<2x3x32xf16>
  // CHECK: bq.weight "norm"
  // CHECK: tensor.collapse_shape
  // CHECK: arith.extf
  %norm = arith.constant dense_resource<model.norm> : tensor<2xf64>
  // CHECK: dense_resource<mask>
  %mask = arith.constant dense_resource<mask> : tensor<1x1xf32>
  // CHECK: dense_resource<bias>
  %bias = arith.constant dense_resource<bias> : tensor<1xf32>
  // CHECK: dense_resource<indices>
  %indices = arith.constant dense_resource<indices> : tensor<1x1xi32>
  %unused = arith.constant dense_resource<model.unused> : tensor<1x1xf32>
  return %up, %norm, %mask, %bias, %indices
      : tensor<2x3x32xf16>, tensor<2xf64>, tensor<1x1xf32>, tensor<1xf32>, tensor<1x1xi32>
}

// CHECK: dialect_resources
// CHECK-DAG: mask: "0x040000000000803F"
// CHECK-DAG: bias: "0x0400000000000040"
{-#
  dialect_resources: {
    builtin: {
      model.norm: "0x0800000000000000000000000000000000000000",
      model.unused: "0x0400000000000000",
      mask: "0x040000000000803F",
      bias: "0x0400000000000040"
    }
  }
#-}

// -----

%0 = bq.weight "blk.3.up" in "m.gguf" at 64 : !bq.tensor<6x32, q4_0>
%1 = bq.weight "blk.3.ffn_down" in "m.gguf" at 192 : !bq.tensor<6x32, q4_0>
func.func @misnamed() -> tensor<6x32xf32> {
  // expected-error @+1 {{weight 'layers.3.ff_down', renamed 'blk.3.ff_down': the checkpoint has no such tensor, and the closest is 'blk.3.ffn_down'; match the names with --rename, or leave it with --keep}}
  %w = arith.constant dense_resource<layers.3.ff_down> : tensor<6x32xf32>
  return %w : tensor<6x32xf32>
}

// -----

%0 = bq.weight "up" in "m.gguf" at 64 : !bq.tensor<6x32, q4_0>
func.func @transposed() -> tensor<32x6xf32> {
  // expected-error @+1 {{weight 'up': the module has 'tensor<32x6xf32>', but m.gguf has 6x32}}
  %w = arith.constant dense_resource<up> : tensor<32x6xf32>
  return %w : tensor<32x6xf32>
}

// -----

%0 = bq.weight "up" in "m.gguf" at 64 : !bq.tensor<6x32, q4_0>
func.func @vector_without_data() -> tensor<6xf32> {
  // expected-error @+1 {{weight 'gain': the checkpoint has no such tensor}}
  %w = arith.constant dense_resource<gain> : tensor<6xf32>
  return %w : tensor<6xf32>
}

// -----

%0 = bq.weight "up" in "m.gguf" at 64 : !bq.tensor<6x32, q4_0>
func.func @kept_without_data() -> tensor<6x6xf32> {
  // expected-error @+1 {{weight 'causal_mask': cannot be kept, since it has no data}}
  %w = arith.constant dense_resource<causal_mask> : tensor<6x6xf32>
  return %w : tensor<6x6xf32>
}

// -----

// expected-error @+1 {{nothing was bound: no float 'dense_resource' constant has the name of a tensor}}
module {
  %0 = bq.weight "up" in "m.gguf" at 64 : !bq.tensor<6x32, q4_0>
}

// -----

// expected-error @+1 {{there is no top-level 'bq.weight' to bind to}}
module {}
