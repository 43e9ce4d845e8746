// RUN: bq-opt %s --bq-fold-attention-scales --canonicalize | FileCheck %s \
// RUN:   --implicit-check-not=key_scale --implicit-check-not=value_scale
// RUN: %python %inputs/rewritten_attention.py %s %t --bq-fold-attention-scales

!q = tensor<?x4x16xf32>
!k = tensor<?x2x16xf32>

// CHECK-LABEL: func @constants
// CHECK-NEXT: %[[S:.*]] = arith.constant 1.250000e-01
// CHECK-NEXT: %[[Y:.*]] = bq.attention {{.*}} scale(%[[S]] : f32)
// CHECK-NEXT: return %[[Y]]
// NUMPY: attend(q, k / 2, v)
func.func @constants(%q: !q, %k: !k, %v: !k) -> !q {
  %half = arith.constant 0.5 : f32
  %one = arith.constant dense<1.0> : tensor<2xf32>
  %y = bq.attention %q, %k, %v key_scale(%half : f32) value_scale(%one : tensor<2xf32>) : !q, !k, !k -> !q
  return %y : !q
}

// CHECK-LABEL: func @per_head
// CHECK: %[[Y:.*]] = bq.attention {{.*}} scale(%{{.*}} : tensor<4xf32>)
// CHECK: linalg.generic {{.*}} ins(%[[Y]],
// NUMPY: attend(q * r[:, None], k * s[:, None], v * t[:, None], 1)
func.func @per_head(%q: !q, %k: !k, %v: !k, %r: tensor<4xf32>, %s: tensor<2xf32>, %t: tensor<2xf32>) -> !q {
  %y = bq.attention %q, %k, %v scale(%r : tensor<4xf32>) key_scale(%s : tensor<2xf32>)
      value_scale(%t : tensor<2xf32>) : !q, !k, !k -> !q
  return %y : !q
}

// CHECK-LABEL: func @scalars
// CHECK: bq.attention {{.*}} scale(%{{.*}} : f32)
// NUMPY: attend(q, k * s, v * t)
func.func @scalars(%q: !q, %k: !k, %v: !k, %s: f32, %t: f32) -> !q {
  %y = bq.attention %q, %k, %v key_scale(%s : f32) value_scale(%t : f32) : !q, !k, !k -> !q
  return %y : !q
}
