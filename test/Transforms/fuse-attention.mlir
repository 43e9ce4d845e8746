// RUN: bq-opt %s --bq-fuse-attention | FileCheck %s
// RUN: %python %inputs/rewritten_attention.py %s %t --bq-fuse-attention

!q = tensor<3x4x16xf32>
!k = tensor<7x2x16xf32>
!wide = tensor<7x4x16xf32>
!copies = tensor<7x2x2x16xf32>

// CHECK-LABEL: func @scales
// CHECK: %[[S:.*]] = arith.mulf %arg3, %{{.*}} : f32
// CHECK-NEXT: bq.attention %arg0, %arg1, %arg2 scale(%[[S]] : f32) key_scale(%arg4 : tensor<2xf32>) value_scale(%{{.*}} : f32)
// NUMPY: attend(q * s, k * t[:, None], v / 8)
func.func @scales(%q: !q, %k: !k, %v: !k, %s: f32, %t: tensor<2xf32>) -> !q {
  %eight = arith.constant dense<8.0> : !k
  %ss = tensor.splat %s : !q
  %ts = linalg.broadcast ins(%t : tensor<2xf32>) outs(%k : !k) dimensions = [0, 2]
  %qs = arith.mulf %q, %ss : !q
  %ks = linalg.mul ins(%ts, %k : !k, !k) outs(%k : !k) -> !k
  %vs = arith.divf %v, %eight : !k
  %y = bq.attention %qs, %ks, %vs : !q, !k, !k -> !q
  return %y : !q
}

// Only the keys' product is rounded.
// CHECK-LABEL: func @narrow_products
// CHECK: %[[K:.*]] = arith.mulf %arg1
// CHECK: bq.attention %arg0, %[[K]], %arg2 value_scale(
func.func @narrow_products(%q: !q, %k: tensor<7x2x16xf16>, %v: tensor<7x2x16xf16>) -> !q {
  %three = arith.constant dense<3.0> : tensor<7x2x16xf16>
  %half = arith.constant dense<-0.5> : tensor<7x2x16xf16>
  %ks = arith.mulf %k, %three : tensor<7x2x16xf16>
  %vs = arith.mulf %v, %half : tensor<7x2x16xf16>
  %y = bq.attention %q, %ks, %vs : !q, tensor<7x2x16xf16>, tensor<7x2x16xf16> -> !q
  return %y : !q
}

// CHECK-LABEL: func @other_factors
// CHECK: %[[Q:.*]] = arith.mulf
// CHECK: %[[K:.*]] = arith.mulf
// CHECK: %[[V:.*]] = arith.divf
// CHECK: bq.attention %[[Q]], %[[K]], %[[V]] products bf16 :
func.func @other_factors(%q: !q, %k: !k, %v: !k, %t: tensor<7xf32>) -> !q {
  %one = arith.constant 1.0 : f32
  %qf = arith.constant dense<3.0> : !q
  %vf = arith.constant dense<3.0> : !k
  %per_token = linalg.broadcast ins(%t : tensor<7xf32>) outs(%k : !k) dimensions = [1, 2]
  %qs = arith.mulf %q, %qf : !q
  %ks = arith.mulf %k, %per_token : !k
  %vs = arith.divf %vf, %v : !k
  %y = bq.attention %qs, %ks, %vs products bf16 key_scale(%one : f32) : !q, !k, !k -> !q
  return %y : !q
}

// CHECK-LABEL: func @repeated
// CHECK-NEXT: bq.attention %arg0, %arg1, %arg2 causal
// NUMPY: attend(q, k.repeat(2, 1), v.repeat(2, 1), adjust=causal)
func.func @repeated(%q: !q, %k: !k, %v: !k) -> !q {
  %empty = tensor.empty() : !copies
  %k2 = linalg.broadcast ins(%k : !k) outs(%empty : !copies) dimensions = [2]
  %v2 = linalg.broadcast ins(%v : !k) outs(%empty : !copies) dimensions = [2]
  %kw = tensor.collapse_shape %k2 [[0], [1, 2], [3]] : !copies into !wide
  %vw = tensor.collapse_shape %v2 [[0], [1, 2], [3]] : !copies into !wide
  %y = bq.attention %q, %kw, %vw causal : !q, !wide, !wide -> !q
  return %y : !q
}

// CHECK-LABEL: func @one_head
// CHECK: bq.attention {{.*}}, tensor<7x1x16xf32>, tensor<7x1x16xf32> ->
// NUMPY: attend(q, k[:, None], k[:, None])
func.func @one_head(%q: !q, %k: tensor<7x16xf32>) -> !q {
  %empty = tensor.empty() : !wide
  %kw = linalg.broadcast ins(%k : tensor<7x16xf32>) outs(%empty : !wide) dimensions = [1]
  %y = bq.attention %q, %kw, %kw : !q, !wide, !wide -> !q
  return %y : !q
}

// Head h of the values is head h mod 2.
// CHECK-LABEL: func @tiled
// CHECK: bq.attention {{.*}}, tensor<7x4x16xf32>, tensor<7x4x16xf32> ->
// NUMPY: attend(q, k.repeat(2, 1), np.tile(v, (1, 2, 1)))
func.func @tiled(%q: !q, %k: !k, %v: !k) -> !q {
  %empty = tensor.empty() : !copies
  %k2 = linalg.broadcast ins(%k : !k) outs(%empty : !copies) dimensions = [2]
  %v2 = linalg.broadcast ins(%v : !k) outs(%empty : !copies) dimensions = [1]
  %kw = tensor.collapse_shape %k2 [[0], [1, 2], [3]] : !copies into !wide
  %vw = tensor.collapse_shape %v2 [[0], [1, 2], [3]] : !copies into !wide
  %y = bq.attention %q, %kw, %vw : !q, !wide, !wide -> !q
  return %y : !q
}

!kv = !bq.cache<2, keys = 16 x f32, values = 16 x f32>
!read = tensor<?x2x16xf32>
!batch = tensor<1x?x2x16xf32>

// CHECK-LABEL: func @read
// CHECK-NOT: bq.cache.read
// CHECK: bq.attention %arg0, %{{.*}}[%{{.*}} : index] causal key_scale(%{{.*}} : tensor<2xf32>) value_scale(%arg3 : f32)
// NUMPY: attend(q, (k * s * t[:, None])[None], v[None] * s, adjust=causal)
func.func @read(%q: tensor<1x3x4x16xf32>, %k: !k, %v: !k, %s: f32, %t: tensor<2xf32>)
    -> tensor<1x3x4x16xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %cache = bq.cache.create %c9 sequences %c9 : !kv
  bq.cache.append %cache[%c1 : index], %k, %v : !kv, !k, !k
  %kr, %vr = bq.cache.read %cache[%c1] key_scale(%s : f32) value_scale(%s : f32) : !kv
  %n = tensor.dim %kr, %c0 : !read
  %kb = tensor.expand_shape %kr [[0, 1], [2], [3]] output_shape [1, %n, 2, 16] : !read into !batch
  %vb = tensor.expand_shape %vr [[0, 1], [2], [3]] output_shape [1, %n, 2, 16] : !read into !batch
  %y = bq.attention %q, %kb, %vb causal key_scale(%t : tensor<2xf32>)
      : tensor<1x3x4x16xf32>, !batch, !batch -> tensor<1x3x4x16xf32>
  return %y : tensor<1x3x4x16xf32>
}
