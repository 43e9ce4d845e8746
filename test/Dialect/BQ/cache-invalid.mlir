// RUN: bq-opt %s --split-input-file --verify-diagnostics

// !bq.cache (C1)
// expected-error @below {{there may be 1 to 1024 heads of keys and values, not 0}}
!kv = !bq.cache<0, keys = 8 x f16, values = 4 x f16>

// -----

// !bq.cache (C1)
// expected-error @below {{a head has 1 to 1024 elements after padding, but these values have 1025, in blocks of 32}}
!kv = !bq.cache<1, keys = 8 x f16, values = 1025 x q8_0>

// -----

// !bq.cache (C2)
// expected-error @below {{a cache cannot store keys as #bq.format<q4_k>, which declares no encoder}}
!kv = !bq.cache<1, keys = 256 x q4_k, values = 4 x f16>

// -----

// !bq.cache (C3)
// expected-error @below {{a page is a multiple of 16 tokens, not 24}}
!kv = !bq.cache<1, keys = 8 x f16, values = 4 x f16, paged = 24>

// -----

// !bq.cache (C3)
// expected-error @below {{a page or a window has at most 2^30 tokens, not 1073741825}}
!kv = !bq.cache<1, keys = 8 x f16, values = 4 x f16, window = 1073741825>

// -----

// !bq.cache
// expected-error @below {{a layout is 'paged' or 'window' with a positive number of tokens, not 'window' with 0}}
!kv = !bq.cache<1, keys = 8 x f16, values = 4 x f16, window = 0>

// -----

// What is written as E4M3 cannot be read as E5M2.
// expected-note @below {{prior use here}}
func.func @f(%c: !bq.cache<1, keys = 8 x f8_e4m3, values = 8 x f8_e4m3>) {
  // expected-error @below {{use of value '%c' expects different type than prior uses}}
  %k, %v = bq.cache.read %c : !bq.cache<1, keys = 8 x f8_e5m2, values = 8 x f8_e5m2>
  return
}

// -----

// bq.cache.fork (C1)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%c: !kv, %n: index) {
  // expected-error @below {{needs a paged cache, but was given '!bq.cache<2,}}
  bq.cache.fork %c[%n] to %n : !kv
  return
}

// -----

// bq.cache.set_pages (C1)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%c: !kv, %row: tensor<2xi32>, %n: index) {
  // expected-error @below {{needs a paged cache, but was given '!bq.cache<2,}}
  bq.cache.set_pages %c, %row length %n : !kv, tensor<2xi32>
  return
}

// -----

// bq.cache.pages (C1)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16, window = 4>
func.func @f(%c: !kv, %n: index) {
  // expected-error @below {{needs a paged cache, but was given '!bq.cache<2,}}
  %row = bq.cache.pages %c count %n : !kv
  return
}

// -----

// bq.cache.append (C1)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%c: !kv, %k: tensor<?x2x8xf32>, %v: tensor<?x2x8xf32>) {
  // expected-error @below {{needs values with 2 heads of 4, but was given 'tensor<?x2x8xf32>'}}
  bq.cache.append %c, %k, %v : !kv, tensor<?x2x8xf32>, tensor<?x2x8xf32>
  return
}

// -----

// bq.cache.append (C1)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%c: !kv, %k: tensor<3x2x8xf32>, %v: tensor<5x2x4xf32>) {
  // expected-error @below {{needs keys and values that differ only in the size of a head, but was given 'tensor<3x2x8xf32>' and 'tensor<5x2x4xf32>'}}
  bq.cache.append %c, %k, %v : !kv, tensor<3x2x8xf32>, tensor<5x2x4xf32>
  return
}

// -----

// bq.cache.append (C2)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%c: !kv, %k: tensor<3x1x2x8xf32>, %v: tensor<3x1x2x4xf32>, %x: tensor<2xi32>) {
  // expected-error @below {{needs 'sequences' to be a scalar or have 3 entries, one for each sequence, but was given 'tensor<2xi32>'}}
  bq.cache.append %c[%x : tensor<2xi32>], %k, %v : !kv, tensor<3x1x2x8xf32>, tensor<3x1x2x4xf32>
  return
}

// -----

// bq.cache.write (C2)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%c: !kv, %k: tensor<3x1x2x8xf32>, %v: tensor<3x1x2x4xf32>, %x: tensor<2xi32>) {
  // expected-error @below {{needs 'at' to be a scalar or have 3 entries, one for each sequence, but was given 'tensor<2xi32>'}}
  bq.cache.write %c, %k, %v at(%x : tensor<2xi32>) : !kv, tensor<3x1x2x8xf32>, tensor<3x1x2x4xf32>
  return
}

// -----

// bq.cache.append (C3)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%c: !kv, %k: tensor<1x2x8xf32>, %v: tensor<1x2x4xf32>, %x: tensor<3xf32>) {
  // expected-error @below {{needs 'key_scale' to be a scalar or have 2 entries, one for each head of keys, but was given 'tensor<3xf32>'}}
  bq.cache.append %c, %k, %v key_scale(%x : tensor<3xf32>) : !kv, tensor<1x2x8xf32>, tensor<1x2x4xf32>
  return
}

// -----

// bq.cache.read (C1)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%c: !kv, %x: tensor<3xf32>) {
  // expected-error @below {{needs 'value_scale' to be a scalar or have 2 entries, one for each head of values, but was given 'tensor<3xf32>'}}
  %k, %v = bq.cache.read %c value_scale(%x : tensor<3xf32>) : !kv
  return
}

// -----

// bq.cache.read (C2)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%c: !kv, %n: index) {
  // expected-error @below {{needs both a start and a count, or neither}}
  %k, %v = "bq.cache.read"(%c, %n) <{operandSegmentSizes = array<i32: 1, 0, 1, 0, 0, 0>}>
      : (!kv, index) -> (tensor<?x2x8xf32>, tensor<?x2x4xf32>)
  return
}

// -----

// bq.attention (C1)
func.func @f(%q: tensor<3x4x8xf32>, %k: tensor<5x2x8xf32>) {
  // expected-error @below {{needs a cache, or keys and values, but was given ('tensor<5x2x8xf32>')}}
  %out = bq.attention %q, %k
      : tensor<3x4x8xf32>, tensor<5x2x8xf32> -> tensor<3x4x8xf32>
  return
}

// -----

// bq.attention (C1)
func.func @f(%q: tensor<3x4x8xf32>, %k: tensor<1x5x2x8xf32>) {
  // expected-error @below {{needs keys for just the sequences of 'tensor<3x4x8xf32>', but was given 'tensor<1x5x2x8xf32>'}}
  %out = bq.attention %q, %k, %k
      : tensor<3x4x8xf32>, tensor<1x5x2x8xf32>, tensor<1x5x2x8xf32> -> tensor<3x4x8xf32>
  return
}

// -----

// bq.attention (C1)
func.func @f(%q: tensor<3x4x8xf32>, %k: tensor<5x2x8xf32>, %x: index) {
  // expected-error @below {{but was given 'tensor<5x2x8xf32>' and a choice}}
  %out = bq.attention %q, %k, %k[%x : index]
      : tensor<3x4x8xf32>, tensor<5x2x8xf32>, tensor<5x2x8xf32> -> tensor<3x4x8xf32>
  return
}

// -----

// bq.attention (C2)
func.func @f(%q: tensor<3x4x8xf32>, %k: tensor<5x?x8xf32>) {
  // expected-error @below {{needs static heads and sizes, but was given 'tensor<5x?x8xf32>'}}
  %out = bq.attention %q, %k, %k
      : tensor<3x4x8xf32>, tensor<5x?x8xf32>, tensor<5x?x8xf32> -> tensor<3x4x8xf32>
  return
}

// -----

// bq.attention (C2)
func.func @f(%q: tensor<3x4x8xf32>, %k: tensor<5x2000x8xf32>) {
  // expected-error @below {{there may be 1 to 1024 heads of keys and values, not 2000}}
  %out = bq.attention %q, %k, %k
      : tensor<3x4x8xf32>, tensor<5x2000x8xf32>, tensor<5x2000x8xf32> -> tensor<3x4x8xf32>
  return
}

// -----

// bq.attention (C2)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%q: tensor<3x5x8xf32>, %c: !kv) {
  // expected-error @below {{needs a query whose heads are a multiple of 2 and have size 8, but was given 'tensor<3x5x8xf32>'}}
  %out = bq.attention %q, %c
      : tensor<3x5x8xf32>, !kv -> tensor<3x5x4xf32>
  return
}

// -----

// bq.attention (C2)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%q: tensor<3x4x16xf32>, %c: !kv) {
  // expected-error @below {{needs a query whose heads are a multiple of 2 and have size 8, but was given 'tensor<3x4x16xf32>'}}
  %out = bq.attention %q, %c
      : tensor<3x4x16xf32>, !kv -> tensor<3x4x4xf32>
  return
}

// -----

// bq.attention (C3)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%q: tensor<3x4x8xf32>, %c: !kv, %x: tensor<2xf32>) {
  // expected-error @below {{needs 'sinks' to be a scalar or have 4 entries, one for each query head, but was given 'tensor<2xf32>'}}
  %out = bq.attention %q, %c sinks(%x : tensor<2xf32>)
      : tensor<3x4x8xf32>, !kv -> tensor<3x4x4xf32>
  return
}

// -----

// bq.attention (C3)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%q: tensor<3x4x8xf32>, %c: !kv, %x: tensor<4xf32>) {
  // expected-error @below {{needs 'key_scale' to be a scalar or have 2 entries, one for each head of keys, but was given 'tensor<4xf32>'}}
  %out = bq.attention %q, %c key_scale(%x : tensor<4xf32>)
      : tensor<3x4x8xf32>, !kv -> tensor<3x4x4xf32>
  return
}

// -----

// bq.attention (C4)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%q: tensor<3x4x8xf32>, %c: !kv, %x: tensor<2x3x?xi1>) {
  // expected-error @below {{needs a mask of [heads, queries, keys] for 'tensor<3x4x8xf32>', but was given 'tensor<2x3x?xi1>'}}
  %out = bq.attention %q, %c mask(%x : tensor<2x3x?xi1>)
      : tensor<3x4x8xf32>, !kv -> tensor<3x4x4xf32>
  return
}

// -----

// bq.attention (C4)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%q: tensor<2x3x4x8xf32>, %c: !kv, %x: tensor<4x3x?xf32>) {
  // expected-error @below {{needs a bias of [sequences, heads, queries, keys] for 'tensor<2x3x4x8xf32>', but was given 'tensor<4x3x?xf32>'}}
  %out = bq.attention %q, %c bias(%x : tensor<4x3x?xf32>)
      : tensor<2x3x4x8xf32>, !kv -> tensor<2x3x4x4xf32>
  return
}

// -----

// bq.attention (C5)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%q: tensor<3x4x8xf32>, %c: !kv) {
  // expected-error @below {{needs a positive, finite softcap, not 0.0}}
  %out = bq.attention %q, %c softcap 0.0
      : tensor<3x4x8xf32>, !kv -> tensor<3x4x4xf32>
  return
}

// -----

// bq.attention (C5)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%q: tensor<3x4x8xf32>, %c: !kv) {
  // expected-error @below {{multiplies in f32 or bf16, not int8}}
  %out = bq.attention %q, %c products int8
      : tensor<3x4x8xf32>, !kv -> tensor<3x4x4xf32>
  return
}

// -----

// bq.attention (C6)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16, window = 16>
func.func @f(%q: tensor<3x4x8xf32>, %c: !kv) {
  // expected-error @below {{needs a window of at most 16, like the cache's}}
  %out = bq.attention %q, %c window 17
      : tensor<3x4x8xf32>, !kv -> tensor<3x4x4xf32>
  return
}

// -----

// bq.attention (C6)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16, window = 16>
func.func @f(%q: tensor<3x4x8xf32>, %c: !kv) {
  // expected-error @below {{needs a window of at most 16, like the cache's}}
  %out = bq.attention %q, %c causal
      : tensor<3x4x8xf32>, !kv -> tensor<3x4x4xf32>
  return
}

// -----

// bq.attention (C7)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%q: tensor<3x4x8xf32>, %c: !kv) {
  // expected-error @below {{gives 'tensor<3x4x4xf32>', not 'tensor<3x4x8xf32>'}}
  %out = bq.attention %q, %c
      : tensor<3x4x8xf32>, !kv -> tensor<3x4x8xf32>
  return
}

// -----

// bq.attention (C8)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%q: tensor<3x4x8xf32>, %c: !kv, %x: tensor<2xi32>) {
  // expected-error @below {{needs 'sequences' to be a scalar or have 1 entries, one for each sequence, but was given 'tensor<2xi32>'}}
  %out = bq.attention %q, %c[%x : tensor<2xi32>]
      : tensor<3x4x8xf32>, !kv -> tensor<3x4x4xf32>
  return
}

// -----

// bq.attention (C8)
!kv = !bq.cache<2, keys = 8 x f16, values = 4 x f16>
func.func @f(%q: tensor<3x4x8xf32>, %c: !kv, %n: index) {
  // expected-error @below {{needs both ends of its range, or neither}}
  %out = "bq.attention"(%q, %c, %n)
      <{operandSegmentSizes = array<i32: 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0>}>
      : (tensor<3x4x8xf32>, !kv, index) -> tensor<3x4x4xf32>
  return
}
