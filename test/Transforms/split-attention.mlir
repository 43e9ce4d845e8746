// RUN: bq-opt %s --bq-split-attention=size=2 | FileCheck %s
// RUN: %python %inputs/rewritten_attention.py %s %t --bq-split-attention=size=2
// RUN: not bq-opt %s --bq-split-attention=size=0 2>&1 | FileCheck %s --check-prefix=ZERO

// ZERO: a partition has 1 to 2^30 tokens, not 0

!q = tensor<?x4x16xf32>
!k = tensor<?x2x16xf32>

// CHECK-LABEL: func @sinks
// CHECK: %[[OUT:.*]], %[[LSE:.*]] = bq.attention {{.*}} causal sinks({{.*}}) range(%[[NONE:.*]] to %[[NONE]])
// CHECK: scf.for %[[BEGIN:.*]] = {{.*}} = %[[OUT]], {{.*}} = %[[LSE]])
// CHECK: bq.attention {{.*}} causal range(%[[BEGIN]] to
// NUMPY: attend(q, k, v, adjust=causal, sinks=s)
func.func @sinks(%q: !q, %k: !k, %v: !k, %s: tensor<4xf32>) -> !q {
  %y = bq.attention %q, %k, %v causal sinks(%s : tensor<4xf32>) : !q, !k, !k -> !q
  return %y : !q
}

// NUMPY: attend(q, k, v, sinks=s, lse=True)
func.func @log_sum_exp(%q: !q, %k: !k, %v: !k, %s: f32) -> tensor<?x4xf32> {
  %y, %lse = bq.attention %q, %k, %v sinks(%s : f32) : !q, !k, !k -> !q, tensor<?x4xf32>
  return %lse : tensor<?x4xf32>
}

// The first query sees nothing, and the others nothing in some partitions.
// NUMPY: attend(q, k, v, adjust=lambda x: hide(x, np.eye(3, 7, 4) * [[0], [1], [1]] + np.eye(3, 7, -2)))
func.func @hidden(%q: !q, %k: !k, %v: !k) -> !q {
  %mask = arith.constant dense<[[[0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, 0, 1]]]> : tensor<1x3x7xi1>
  %y = bq.attention %q, %k, %v mask(%mask : tensor<1x3x7xi1>) : !q, !k, !k -> !q
  return %y : !q
}

!kv = !bq.cache<2, keys = 16 x f32, values = 16 x f32>
!batch = tensor<3x1x4x16xf32>
!short = tensor<2x2x16xf32>

// CHECK-LABEL: func @sequences
// CHECK: bq.cache.length
// CHECK-NEXT: arith.maxsi
// NUMPY: np.stack([attend(q[0], s, s), attend(q[1], k, k), 0 * q[2]])
func.func @sequences(%q: !batch, %k: !k, %s: !short) -> !batch {
  %c3 = arith.constant 3 : index
  %c9 = arith.constant 9 : index
  %list = arith.constant dense<[0, 3, 1]> : tensor<3xi32>
  %cache = bq.cache.create %c9 sequences %c9 : !kv
  bq.cache.append %cache, %s, %s : !kv, !short, !short
  bq.cache.append %cache[%c3 : index], %k, %k : !kv, !k, !k
  %y = bq.attention %q, %cache[%list : tensor<3xi32>] : !batch, !kv -> !batch
  return %y : !batch
}

// CHECK-LABEL: func @left_alone
// CHECK-NOT: scf.for
func.func @left_alone(%q: !q, %k: !k, %s: !short, %n: index) -> (!q, !q) {
  %short = bq.attention %q, %s, %s : !q, !short, !short -> !q
  %ranged = bq.attention %q, %k, %k range(%n to %n) : !q, !k, !k -> !q
  return %short, %ranged : !q, !q
}
