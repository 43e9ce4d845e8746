// RUN: bq-opt %s --split-input-file --bq-pack-weights --bq-hoist-weights --bq-hoist-weights | FileCheck %s

!w = !bq.tensor<16x32, q4_0>

// CHECK-LABEL: @first
// CHECK-NEXT: %[[P:.*]] = bq.arena.load at 0 : !bq.tensor<16x32, q4_0, packed>
// CHECK-NEXT: bq.dequantize %[[P]]
func.func @first() -> tensor<16x32xf32> {
  %w = bq.weight "a" in "f" at 32 : !w
  %v = bq.dequantize %w : !w -> tensor<16x32xf32>
  return %v : tensor<16x32xf32>
}

// The first tensor is shared, and the second starts on the next cache line.
// CHECK-LABEL: @second
// CHECK-NEXT: bq.arena.load at 0
// CHECK-NEXT: bq.arena.load at 320
func.func @second(%x: tensor<?x32xf32>) -> (tensor<?x16xf32>, tensor<?x16xf32>) {
  %a = bq.weight "a" in "f" at 32 : !w
  %b = bq.weight "b" in "f" at 320 : !w
  %y = bq.matmul %x, %a : tensor<?x32xf32>, !w
  %z = bq.matmul %x, %b : tensor<?x32xf32>, !w
  return %y, %z : tensor<?x16xf32>, tensor<?x16xf32>
}

// CHECK-LABEL: @bq.initialize() attributes {bq.arena_bytes = 640 : i64}
// CHECK-NEXT: %[[A:.*]] = bq.weight "a"
// CHECK-NEXT: %[[PA:.*]] = bq.pack %[[A]]
// CHECK-NEXT: bq.arena.store %[[PA]] at 0
// CHECK-NEXT: %[[B:.*]] = bq.weight "b"
// CHECK-NEXT: %[[PB:.*]] = bq.pack %[[B]]
// CHECK-NEXT: bq.arena.store %[[PB]] at 320
// CHECK-NEXT: return

// -----

// CHECK-LABEL: @constant
// CHECK: bq.arena.load at 0
// CHECK-LABEL: @bq.initialize
// CHECK-NEXT: arith.constant dense<1>
// CHECK-NEXT: bq.from_bytes
// CHECK-NEXT: bq.pack
func.func @constant() -> tensor<1x32xf32> {
  %bytes = arith.constant dense<1> : tensor<1x34xi8>
  %w = bq.from_bytes %bytes : tensor<1x34xi8> -> !bq.tensor<1x32, q8_0>
  %v = bq.dequantize %w : !bq.tensor<1x32, q8_0> -> tensor<1x32xf32>
  return %v : tensor<1x32xf32>
}

// -----

// CHECK-LABEL: @argument
// CHECK-NEXT: bq.from_bytes
// CHECK-NOT: @bq.initialize
func.func @argument(%bytes: tensor<1x34xi8>) -> tensor<1x32xf32> {
  %w = bq.from_bytes %bytes : tensor<1x34xi8> -> !bq.tensor<1x32, q8_0>
  %v = bq.dequantize %w : !bq.tensor<1x32, q8_0> -> tensor<1x32xf32>
  return %v : tensor<1x32xf32>
}
