// REQUIRES: ptxas
// RUN: %python %S/Inputs/check_assembly.py %t %s --target=cuda:sm_80 --activations=int8
// RUN: %python %S/Inputs/check_assembly.py %t %s --target=cuda:sm_90 --activations=bf16

!w = !bq.tensor<4096x4096, q4_k, packed>
func.func @multiply(%x: tensor<?x4096xf32>, %w: !w) -> tensor<?x4096xf32> {
  %y = bq.matmul %x, %w : tensor<?x4096xf32>, !w
  return %y : tensor<?x4096xf32>
}

!kv = !bq.cache<8, keys = 128 x f8_e4m3, values = 128 x f8_e4m3, paged = 16>
!queries = tensor<?x32x128xf32>
func.func @attend(%cache: !kv, %q: !queries) -> !queries {
  %y = bq.attention %q, %cache causal products bf16 : !queries, !kv -> !queries
  return %y : !queries
}
