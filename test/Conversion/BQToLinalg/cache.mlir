// RUN: bq-opt %s --canonicalize --cse --bq-hoist-weights --bq-to-linalg --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not='{{= bq\.|!bq\.|unrealized}}'

!kv = !bq.cache<2, keys = 8 x f16, values = 8 x f16>
!tokens = tensor<?x2x8xf32>

// Equal ops on either side of a change stay apart, and in order.
// CHECK-LABEL: func @order(%arg0: i64, %arg1: index) -> (index, index)
// CHECK: %[[BEFORE:.*]] = call @bqrt_cache_length(%arg0,
// CHECK: call @bqrt_cache_truncate(%arg0,
// CHECK: %[[AFTER:.*]] = call @bqrt_cache_length(%arg0,
// CHECK: return %[[BEFORE]], %[[AFTER]]
func.func @order(%cache: !kv, %n: index) -> (index, index) {
  %before = bq.cache.length %cache : !kv
  bq.cache.truncate %cache to %n : !kv
  %after = bq.cache.length %cache : !kv
  return %before, %after : index, index
}

// A cache that stays in its function is freed after its last use. A loop's view
// of the pool takes no more stack on each turn.
// CHECK-LABEL: func @temporary
// CHECK: memref.alloca() : memref<1xmemref<?xi8>>
// CHECK: %[[CACHE:.*]] = call @bqrt_cache_create
// CHECK: scf.for
// CHECK-NOT: memref.alloca
// CHECK: call @bqrt_cache_claim(%[[CACHE]],
// CHECK: call @bqrt_cache_pool(%[[CACHE]],
// CHECK: {{^    }}call @bqrt_cache_free(%[[CACHE]])
// CHECK-NEXT: call @order
func.func @temporary(%other: !kv, %x: !tokens, %n: index, %step: index) {
  %cache = bq.cache.create %n : !kv
  scf.for %i = %step to %n step %step {
    bq.cache.append %cache, %x, %x : !kv, !tokens, !tokens
  }
  call @order(%other, %n) : (!kv, index) -> (index, index)
  return
}

// CHECK-LABEL: func @escaping(%arg0: index) -> i64
// CHECK: %[[CACHE:.*]] = call @bqrt_cache_create
// CHECK-NEXT: return %[[CACHE]]
func.func @escaping(%n: index) -> !kv {
  %cache = bq.cache.create %n : !kv
  return %cache : !kv
}

// CHECK-LABEL: func @tensors
// CHECK-NOT: call
// CHECK: cf.assert %{{.*}}, "bq.attention: keys and values must agree on their sequences and tokens"
// CHECK-NOT: call
// CHECK: return
func.func @tensors(%q: !tokens, %k: !tokens, %v: !tokens) -> !tokens {
  %out = bq.attention %q, %k, %v : !tokens, !tokens, !tokens -> !tokens
  return %out : !tokens
}
