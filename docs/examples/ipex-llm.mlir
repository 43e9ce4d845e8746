// ipex-llm's attention kernels and fp8 cache. ../Attention.md maps their names.

!kv = !bq.cache<2, keys = 96 x f8_e5m2_truncated,
                values = 64 x f8_e5m2_truncated>
!q = tensor<?x?x8x96xf16>
!k = tensor<?x?x2x96xf16>
!v = tensor<?x?x2x64xf16>
!mask = tensor<?x1x?x?xf16>
!out = tensor<?x?x8x64xf32>

func.func @sdp(%q: !q, %k: !k, %v: !v, %mask: !mask, %scale: f32) -> !out {
  %out = bq.attention %q, %k, %v scale(%scale : f32) bias(%mask : !mask)
      : !q, !k, !v -> !out
  return %out : !out
}

func.func @sdp_causal(%q: !q, %k: !k, %v: !v, %mask: !mask, %scale: f32)
    -> !out {
  %out = bq.attention %q, %k, %v causal scale(%scale : f32) bias(%mask : !mask)
      : !q, !k, !v -> !out
  return %out : !out
}

func.func @sdp_fp8(%q: !q, %cache: !kv, %mask: !mask, %scale: f32) -> !out {
  %out = bq.attention %q, %cache scale(%scale : f32) bias(%mask : !mask)
      : !q, !kv -> !out
  return %out : !out
}

func.func @sdp_fp8_causal(%q: !q, %cache: !kv, %mask: !mask, %scale: f32)
    -> !out {
  %out = bq.attention %q, %cache causal scale(%scale : f32) bias(%mask : !mask)
      : !q, !kv -> !out
  return %out : !out
}

func.func @init_fp8_kv_cache(%batch: index, %prompt: index) -> !kv {
  %headroom = arith.constant 512 : index
  %capacity = arith.addi %prompt, %headroom : index
  %cache = bq.cache.create %capacity sequences %batch : !kv
  return %cache : !kv
}

// Returns the capacity.
func.func @append_fp8_kv_cache(%cache: !kv, %k: !k, %v: !v) -> index {
  %c1 = arith.constant 1 : index
  %added = tensor.dim %k, %c1 : !k
  %length = bq.cache.length %cache : !kv
  %needed = arith.addi %length, %added : index
  bq.cache.reserve %cache, %needed headroom 512 : !kv
  bq.cache.append %cache, %k, %v : !kv, !k, !v
  %capacity = bq.cache.capacity %cache : !kv
  return %capacity : index
}

func.func @restore_fp8_kv_cache(%cache: !kv, %sequence: index, %length: index)
    -> (tensor<?x2x96xf32>, tensor<?x2x64xf32>) {
  %c0 = arith.constant 0 : index
  %k, %v = bq.cache.read %cache[%sequence] from %c0 count %length : !kv
  return %k, %v : tensor<?x2x96xf32>, tensor<?x2x64xf32>
}
