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

// -----

!q8 = !bq.tensor<16x32, q8_0>
!q4 = !bq.tensor<16x32, q4_0>
!q5 = !bq.tensor<16x32, q5_0>

// Only the end of a chain is kept.
// CHECK-LABEL: @chain
// CHECK-NEXT: %[[W:.*]] = bq.arena.load at 0 : !bq.tensor<16x32, q5_0>
// CHECK-NEXT: return %[[W]]
func.func @chain() -> !q5 {
  %a = bq.weight "a" in "f" at 0 : !q8
  %v = bq.dequantize %a : !q8 -> tensor<16x32xf32>
  %b = bq.quantize %v : tensor<16x32xf32> -> !q4
  %c = bq.convert %b : !q4 -> !q5
  return %c : !q5
}

// Decoded weights that are also used at run time are decoded then too.
// CHECK-LABEL: @both
// CHECK-NEXT: %[[A:.*]] = bq.arena.load at 384 : !bq.tensor<16x32, q8_0
// CHECK-NEXT: %[[V:.*]] = bq.dequantize %[[A]]
// CHECK-NEXT: %[[B:.*]] = bq.arena.load at 960 : !bq.tensor<16x32, q4_0>
// CHECK-NEXT: %[[X:.*]] = bq.quantize %arg0
// CHECK-NEXT: return %[[V]], %[[B]], %[[X]]
func.func @both(%x: tensor<16x32xf32>) -> (tensor<16x32xf32>, !q4, !q4) {
  %a = bq.weight "a" in "f" at 0 : !q8
  %v = bq.dequantize %a : !q8 -> tensor<16x32xf32>
  %b = bq.quantize %v : tensor<16x32xf32> -> !q4
  %c = bq.quantize %x : tensor<16x32xf32> -> !q4
  return %v, %b, %c : tensor<16x32xf32>, !q4, !q4
}

// CHECK-LABEL: @bq.initialize
// CHECK-NEXT: bq.weight "a"
// CHECK: %[[V:.*]] = bq.dequantize
// CHECK-NEXT: %[[B:.*]] = bq.quantize %[[V]]
// CHECK-NEXT: %[[C:.*]] = bq.convert %[[B]]
// CHECK-NEXT: bq.arena.store %[[C]] at 0
// CHECK-NEXT: bq.arena.store %{{.*}} at 384
// CHECK-NEXT: bq.arena.store %[[B]] at 960
