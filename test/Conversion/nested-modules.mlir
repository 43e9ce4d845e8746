// RUN: bq-opt %s --bq-to-linalg --verify-diagnostics
// RUN: bq-opt %s --bq-to-vector=target=x86-64-v3 --verify-diagnostics
// RUN: bq-opt %s --pass-pipeline='builtin.module(builtin.module(bq-to-linalg))' | FileCheck %s

!kv = !bq.cache<1, keys = 32 x f16, values = 32 x f16>

module {
  // CHECK: module @inner
  // CHECK: func.func private @bqrt_cache_length
  module @inner {
    func.func @length(%cache: !kv) -> index {
      // expected-error @below {{is in a nested module; lower that module on its own}}
      %length = bq.cache.length %cache : !kv
      return %length : index
    }
  }
}
