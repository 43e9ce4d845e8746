// RUN: bq-opt %s --bq-raise-attention | FileCheck %s --implicit-check-not=linalg.softmax
// RUN: %python %inputs/rewritten_attention.py %s %t --bq-raise-attention

!q = tensor<3x16xf32>
!k = tensor<7x16xf32>
!s = tensor<3x7xf32>
#ik = affine_map<(i, j, k) -> (i, k)>
#jk = affine_map<(i, j, k) -> (j, k)>
#ij = affine_map<(i, j, k) -> (i, j)>
#id = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: func @one_head
// CHECK: bq.attention {{.*}} scale(%arg3 : f32) : tensor<3x1x16xf32>, tensor<7x1x16xf32>
// NUMPY: attend(q[:, None], k[:, None], v[:, None], s)[:, 0]
func.func @one_head(%q: !q, %k: !k, %v: !k, %s: f32) -> !q {
  %zs = arith.constant dense<0.0> : !s
  %zq = arith.constant dense<0.0> : !q
  %dots = linalg.matmul indexing_maps = [#ik, #jk, #ij] ins(%q, %k : !q, !k) outs(%zs : !s) -> !s
  %splat = tensor.splat %s : !s
  %x = arith.mulf %splat, %dots : !s
  %p = linalg.softmax dimension(1) ins(%x : !s) outs(%zs : !s) -> !s
  %y = linalg.matmul ins(%p, %v : !s, !k) outs(%zq : !q) -> !q
  return %y : !q
}

// One body caps, adds a bias and hides later keys. The queries are the last.
// CHECK-LABEL: func @fused_body
// CHECK: bq.attention {{.*}} causal softcap 2.0{{.*}} bias(%{{.*}} : tensor<1x3x7xf32>) :
// NUMPY: attend(q[:, None], k[:, None], v[:, None], 1, lambda x: causal(2 * np.tanh(x) + b))[:, 0]
func.func @fused_body(%q: !q, %k: !k, %v: !k, %b: !s) -> !q {
  %zs = arith.constant dense<0.0> : !s
  %zq = arith.constant dense<0.0> : !q
  %two = arith.constant 2.0 : f32
  %hidden = arith.constant 0xFF800000 : f32
  %four = arith.constant 4 : index
  %dots = linalg.matmul indexing_maps = [#ik, #jk, #ij] ins(%q, %k : !q, !k) outs(%zs : !s) -> !s
  %x = linalg.map ins(%dots, %b : !s, !s) outs(%zs : !s) (%dot: f32, %bias: f32, %out: f32) {
    %tanh = math.tanh %dot : f32
    %capped = arith.mulf %tanh, %two : f32
    %sum = arith.addf %bias, %capped : f32
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %position = arith.addi %i, %four : index
    %later = arith.cmpi sgt, %j, %position : index
    %logit = arith.select %later, %hidden, %sum : f32
    linalg.yield %logit : f32
  }
  %p = linalg.softmax dimension(1) ins(%x : !s) outs(%zs : !s) -> !s
  %y = linalg.matmul ins(%p, %v : !s, !k) outs(%zq : !q) -> !q
  return %y : !q
}

// A triangle that starts at the top left is not what `causal` means.
// CHECK-LABEL: func @top_left
// CHECK-NOT: causal
// CHECK: mask(%{{.*}} : tensor<1x3x7xi1>)
// NUMPY: attend(q[:, None], k[:, None], v[:, None], 1, lambda x: hide(x, np.tri(3, 7)))[:, 0]
func.func @top_left(%q: !q, %k: !k, %v: !k) -> !q {
  %zs = arith.constant dense<0.0> : !s
  %zq = arith.constant dense<0.0> : !q
  %hidden = arith.constant dense<0xFF800000> : !s
  %empty = tensor.empty() : tensor<3x7xi1>
  %mask = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel", "parallel"]}
      outs(%empty : tensor<3x7xi1>) {
  ^bb0(%out: i1):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %visible = arith.cmpi sle, %j, %i : index
    linalg.yield %visible : i1
  } -> tensor<3x7xi1>
  %dots = linalg.matmul indexing_maps = [#ik, #jk, #ij] ins(%q, %k : !q, !k) outs(%zs : !s) -> !s
  %x = arith.select %mask, %dots, %hidden : tensor<3x7xi1>, !s
  %p = linalg.softmax dimension(1) ins(%x : !s) outs(%zs : !s) -> !s
  %y = linalg.matmul ins(%p, %v : !s, !k) outs(%zq : !q) -> !q
  return %y : !q
}

!gq = tensor<2x4x3x16xf16>
!gk = tensor<2x7x16xf16>
!gs = tensor<2x7x4x3xf16>
#hgid = affine_map<(h, g, i, j, d) -> (h, g, i, d)>
#hjd = affine_map<(h, g, i, j, d) -> (h, j, d)>
#hjgi = affine_map<(h, g, i, j, d) -> (h, j, g, i)>

// Groups have a dimension of their own, and the keys are not the last one.
// CHECK-LABEL: func @groups
// CHECK: bq.attention {{.*}} : tensor<3x8x16xf16>, tensor<7x2x16xf16>, tensor<7x2x16xf16>
// NUMPY: attend(*(x.swapaxes(0, 1) for x in (q.reshape(8, 3, 16), k, v)), 1).swapaxes(0, 1).reshape(q.shape)
func.func @groups(%q: !gq, %k: !gk, %v: !gk) -> !gq {
  %zs = arith.constant dense<0.0> : !gs
  %zq = arith.constant dense<0.0> : !gq
  %x = linalg.contract indexing_maps = [#hjd, #hgid, #hjgi] ins(%k, %q : !gk, !gq) outs(%zs : !gs) -> !gs
  %p = linalg.softmax dimension(1) ins(%x : !gs) outs(%zs : !gs) -> !gs
  %y = linalg.contract indexing_maps = [#hjd, #hjgi, #hgid] ins(%v, %p : !gk, !gs) outs(%zq : !gq) -> !gq
  return %y : !gq
}

!dq = tensor<4x?x16xf32>
!ds = tensor<4x?x?xf32>
#b_ik = affine_map<(b, i, j, k) -> (b, i, k)>
#b_jk = affine_map<(b, i, j, k) -> (b, j, k)>
#b_ij = affine_map<(b, i, j, k) -> (b, i, j)>

// CHECK-LABEL: func @dynamic
// CHECK-NOT: matmul
// CHECK: bq.attention {{.*}} bias(%arg3 : tensor<4x?x?xf32>) : tensor<?x4x16xf32>, tensor<?x4x16xf32>
// NUMPY: attend(*(x.swapaxes(0, 1) for x in (q, k, v)), 1, lambda x: x + b).swapaxes(0, 1)
func.func @dynamic(%q: !dq, %k: !dq, %v: !dq, %b: !ds) -> !dq {
  %zero = arith.constant 0.0 : f32
  %c1 = arith.constant 1 : index
  %zs = linalg.fill ins(%zero : f32) outs(%b : !ds) -> !ds
  %dots = linalg.batch_matmul indexing_maps = [#b_ik, #b_jk, #b_ij] ins(%q, %k : !dq, !dq) outs(%zs : !ds) -> !ds
  %x = linalg.add ins(%dots, %b : !ds, !ds) outs(%b : !ds) -> !ds
  %p = linalg.softmax dimension(2) ins(%x : !ds) outs(%b : !ds) -> !ds
  %rows = tensor.dim %p, %c1 : !ds
  %empty = tensor.empty(%rows) : !dq
  %zq = linalg.fill ins(%zero : f32) outs(%empty : !dq) -> !dq
  %y = linalg.batch_matmul ins(%p, %v : !ds, !dq) outs(%zq : !dq) -> !dq
  return %y : !dq
}
