// RUN: bq-opt %s --bq-fuse-attention | FileCheck %s

!kv = !bq.cache<2, keys = 16 x f16, values = 16 x f16>
!window = !bq.cache<2, keys = 16 x f16, values = 16 x f16, window = 8>
!t = tensor<?x2x16xf32>

// CHECK-LABEL: func @whole_length
// CHECK-NOT: bq.cache.read
// CHECK: bq.attention %arg0, %arg1 :
func.func @whole_length(%q: !t, %cache: !kv, %other_type: !window) -> !t {
  %c0 = arith.constant 0 : index
  %n = bq.cache.length %cache : !kv
  %k, %v = bq.cache.read %cache from %c0 count %n : !kv
  bq.cache.truncate %other_type to %c0 : !window
  %y = bq.attention %q, %k, %v : !t, !t, !t -> !t
  bq.cache.truncate %cache to %c0 : !kv
  return %y : !t
}

func.func private @unknown()

// CHECK-LABEL: func @unfused
// CHECK-COUNT-8: bq.attention {{.*}} : tensor<?x2x16xf32>, tensor<?x2x16xf32>, tensor
func.func @unfused(%q: !t, %cache: !kv, %alias: !kv, %window: !window, %n: index)
    -> (!t, !t, !t, !t, !t, !t, !t, !t) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index

  %k0, %v0 = bq.cache.read %cache : !kv
  bq.cache.truncate %alias to %n : !kv
  %aliased = bq.attention %q, %k0, %v0 : !t, !t, !t -> !t

  %k1, %v1 = bq.cache.read %cache : !kv
  func.call @unknown() : () -> ()
  %called = bq.attention %q, %k1, %v1 : !t, !t, !t -> !t

  %k2, %v2 = bq.cache.read %cache : !kv
  %looped = scf.for %i = %c0 to %n step %c1 iter_args(%last = %q) -> !t {
    %y = bq.attention %q, %k2, %v2 : !t, !t, !t -> !t
    bq.cache.append %cache, %y, %y : !kv, !t, !t
    scf.yield %y : !t
  }

  %k3, %v3 = bq.cache.read %cache from %c0 count %n : !kv
  %part = bq.attention %q, %k3, %v3 : !t, !t, !t -> !t

  %before = bq.cache.length %cache : !kv
  bq.cache.append %cache, %q, %q : !kv, !t, !t
  %k4, %v4 = bq.cache.read %cache from %c0 count %before : !kv
  %stale = bq.attention %q, %k4, %v4 : !t, !t, !t -> !t

  %k5, %v5 = bq.cache.read %window : !window
  %slid = bq.attention %q, %k5, %v5 window 8 : !t, !t, !t -> !t

  %k6, %v6 = bq.cache.read %cache : !kv
  %k7, %v7 = bq.cache.read %cache[%c1] : !kv
  %mixed = bq.attention %q, %k6, %v7 : !t, !t, !t -> !t
  %swapped = bq.attention %q, %v6, %k6 : !t, !t, !t -> !t
  return %aliased, %called, %looped, %part, %stale, %slid, %mixed, %swapped
      : !t, !t, !t, !t, !t, !t, !t, !t
}
