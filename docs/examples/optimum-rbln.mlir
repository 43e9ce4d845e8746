// optimum-rbln's attention ops. ../Attention.md maps their names.

!paged = !bq.cache<2, keys = 64 x f8_e4m3, values = 64 x f8_e4m3, paged = 128>
!window = !bq.cache<2, keys = 64 x f16, values = 64 x f16, window = 48>
!plain = !bq.cache<2, keys = 64 x f16, values = 64 x f16>
!q = tensor<?x?x8x64xf32>
!kv = tensor<?x?x2x64xf32>
!table = tensor<?x?xi32>
!list = tensor<?xi32>

func.func @new_caches(%batch: index, %tokens: index, %chunk: index)
    -> (!paged, !window, !plain) {
  %paged = bq.cache.create %tokens sequences %batch : !paged
  %window = bq.cache.create %chunk sequences %batch : !window
  %plain = bq.cache.create %tokens sequences %batch : !plain
  return %paged, %window, %plain : !paged, !window, !plain
}

// The caller owns the block table, and gives each sequence's position.
func.func private @store(%cache: !paged, %table: !table, %positions: !list,
                         %k: !kv, %v: !kv, %ks: f32, %vs: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %batch = tensor.dim %positions, %c0 : !list
  %blocks = tensor.dim %table, %c1 : !table
  scf.for %b = %c0 to %batch step %c1 {
    %row = tensor.extract_slice %table[%b, 0] [1, %blocks] [1, 1]
        : !table to !list
    %position = tensor.extract %positions[%b] : !list
    %length = arith.index_cast %position : i32 to index
    bq.cache.set_pages %cache[%b], %row length %length : !paged, !list
  }
  bq.cache.append %cache, %k, %v key_scale(%ks : f32) value_scale(%vs : f32)
      : !paged, !kv, !kv
  return
}

func.func @paged_attn(%cache: !paged, %table: !table, %positions: !list,
                      %q: !q, %k: !kv, %v: !kv, %scale: f32, %ks: f32, %vs: f32,
                      %mask: tensor<?x1x?x?xi1>) -> !q {
  call @store(%cache, %table, %positions, %k, %v, %ks, %vs)
      : (!paged, !table, !list, !kv, !kv, f32, f32) -> ()
  %out = bq.attention %q, %cache scale(%scale : f32)
      key_scale(%ks : f32) value_scale(%vs : f32)
      mask(%mask : tensor<?x1x?x?xi1>) : !q, !paged -> !q
  return %out : !q
}

func.func @paged_causal_attn(%cache: !paged, %table: !table, %positions: !list,
                             %q: !q, %k: !kv, %v: !kv, %scale: f32, %ks: f32,
                             %vs: f32, %mask: tensor<?x1x1x?xi1>,
                             %is_bidirectional: i1) -> !q {
  call @store(%cache, %table, %positions, %k, %v, %ks, %vs)
      : (!paged, !table, !list, !kv, !kv, f32, f32) -> ()
  %out = scf.if %is_bidirectional -> !q {
    %all = bq.attention %q, %cache scale(%scale : f32)
        key_scale(%ks : f32) value_scale(%vs : f32)
        mask(%mask : tensor<?x1x1x?xi1>) : !q, !paged -> !q
    scf.yield %all : !q
  } else {
    %past = bq.attention %q, %cache causal scale(%scale : f32)
        key_scale(%ks : f32) value_scale(%vs : f32)
        mask(%mask : tensor<?x1x1x?xi1>) : !q, !paged -> !q
    scf.yield %past : !q
  }
  return %out : !q
}

// One partition of the flash forms, and the log-sum-exp that merges it.
func.func @partition(%cache: !paged, %q: !q, %scale: f32, %ks: f32, %vs: f32,
                     %begin: index, %end: index) -> (!q, tensor<?x?x8xf32>) {
  %out, %lse = bq.attention %q, %cache causal scale(%scale : f32)
      key_scale(%ks : f32) value_scale(%vs : f32) range(%begin to %end)
      : !q, !paged -> !q, tensor<?x?x8xf32>
  return %out, %lse : !q, tensor<?x?x8xf32>
}

func.func @paged_sliding_window_attn(%cache: !window, %q: !q, %k: !kv, %v: !kv,
                                     %scale: f32) -> !q {
  bq.cache.append %cache, %k, %v : !window, !kv, !kv
  %out = bq.attention %q, %cache causal window 48 scale(%scale : f32)
      : !q, !window -> !q
  return %out : !q
}

func.func @paged_add_softmax_attn(%cache: !plain, %positions: !list, %q: !q,
                                  %k: !kv, %v: !kv, %scale: f32,
                                  %bias: tensor<?x8x1x?xf32>) -> !q {
  bq.cache.write %cache, %k, %v at(%positions : !list) : !plain, !kv, !kv
  %out = bq.attention %q, %cache scale(%scale : f32)
      bias(%bias : tensor<?x8x1x?xf32>) : !q, !plain -> !q
  return %out : !q
}

func.func @cache_update(%cache: !plain, %sequence: index, %position: index,
                        %k: !kv, %v: !kv) {
  bq.cache.write %cache[%sequence : index], %k, %v at(%position : index)
      : !plain, !kv, !kv
  return
}
