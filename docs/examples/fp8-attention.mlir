// Causal attention over an fp8 cache. The queries are the last positions.
//
//   bq-run fp8-attention.mlir --function=attend \
//     --input=q.npy --input=k.npy --input=v.npy --output=y.npy

!kv = !bq.cache<8, keys = 128 x f8_e4m3, values = 128 x f8_e4m3>

func.func @attend(%q: tensor<?x32x128xf32>, %k: tensor<?x8x128xf32>,
                  %v: tensor<?x8x128xf32>) -> tensor<?x32x128xf32> {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %length = tensor.dim %k, %c0 : tensor<?x8x128xf32>
  %cache = bq.cache.create %length : !kv
  bq.cache.append %cache, %k, %v key_scale(%one : f32) value_scale(%one : f32)
      : !kv, tensor<?x8x128xf32>, tensor<?x8x128xf32>
  %out = bq.attention %q, %cache causal products bf16
      key_scale(%one : f32) value_scale(%one : f32)
      : tensor<?x32x128xf32>, !kv -> tensor<?x32x128xf32>
  return %out : tensor<?x32x128xf32>
}
