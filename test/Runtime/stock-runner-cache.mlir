// Stock mlir-opt lowers a cache, and stock mlir-runner runs it.
// DEFINE: %{target} = host
// DEFINE: %{lower} = mlir-opt --load-dialect-plugin=%plugin %s -o %t \
// DEFINE:   --pass-pipeline='builtin.module(bq-to-llvm{target=%{target}})'
// DEFINE: %{run} = mlir-runner %t --entry-point-result=void --shared-libs=%runtime,%c_runner_utils
// RUN: %{lower} && %{run} | FileCheck %s
// REDEFINE: %{target} = reference
// RUN: %{lower} && %{run} | FileCheck %s
// RUN: not %{run} -e overflow 2>&1 | FileCheck %s --check-prefix=FULL

!kv = !bq.cache<1, keys = 1 x f8_e4m3, values = 1 x f8_e4m3, paged = 16>
!tokens = tensor<2x1x1xf32>

func.func private @append(%cache: !kv) {
  %k = arith.constant dense<[[[1.0]], [[0.0]]]> : !tokens
  bq.cache.append %cache, %k, %k : !kv, !tokens, !tokens
  return
}

// The logits and the values are 1 and 0.
// CHECK: 0.73105
func.func @main() {
  %zero = arith.constant 0 : index
  %two = arith.constant 2 : index
  %q = arith.constant dense<1.0> : tensor<1x1x1xf32>
  %cache = bq.cache.create %zero : !kv
  bq.cache.reserve %cache, %two : !kv
  call @append(%cache) : (!kv) -> ()
  %out = bq.attention %q, %cache : tensor<1x1x1xf32>, !kv -> tensor<1x1x1xf32>
  %x = tensor.extract %out[%zero, %zero, %zero] : tensor<1x1x1xf32>
  vector.print %x : f32
  return
}

func.func private @make() -> !kv attributes {no_inline} {
  %zero = arith.constant 0 : index
  %cache = bq.cache.create %zero : !kv
  return %cache : !kv
}

// FULL: error: sequence 0 needs a page, but all 0 of the cache's are in use
func.func @overflow() {
  %cache = call @make() : () -> !kv
  call @append(%cache) : (!kv) -> ()
  return
}
