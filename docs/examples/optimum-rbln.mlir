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

// The caller owns the block table. A request may change its place in the batch
// between calls, so each call sets its rows and then releases them. A row takes
// only the pages that `count` more tokens reach: the rest may be any padding.
func.func private @set_rows(%cache: !paged, %table: !table, %lengths: !list,
                            %count: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %page = arith.constant 128 : index
  %batch = tensor.dim %lengths, %c0 : !list
  %rows = tensor.dim %table, %c0 : !table
  %blocks = tensor.dim %table, %c1 : !table
  %fits = arith.cmpi ule, %batch, %rows : index
  cf.assert %fits, "the block table needs a row for each sequence"
  scf.for %b = %c0 to %batch step %c1 {
    %entry = tensor.extract %lengths[%b] : !list
    %length = arith.index_cast %entry : i32 to index
    %end = arith.addi %length, %count : index
    %reached = arith.ceildivui %end, %page : index
    %pages = arith.minui %reached, %blocks : index
    %row = tensor.extract_slice %table[%b, 0] [1, %pages] [1, 1]
        : !table to !list
    bq.cache.set_pages %cache[%b], %row length %length : !paged, !list
  }
  return
}

// The pages keep their bytes.
func.func private @release_rows(%cache: !paged, %lengths: !list) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %batch = tensor.dim %lengths, %c0 : !list
  scf.for %b = %c0 to %batch step %c1 {
    bq.cache.truncate %cache[%b] to %c0 : !paged
  }
  return
}

func.func private @store(%cache: !paged, %table: !table, %positions: !list,
                         %k: !kv, %v: !kv, %ks: f32, %vs: f32) {
  %c1 = arith.constant 1 : index
  %count = tensor.dim %k, %c1 : !kv
  call @set_rows(%cache, %table, %positions, %count)
      : (!paged, !table, !list, index) -> ()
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
  call @release_rows(%cache, %positions) : (!paged, !list) -> ()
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
  call @release_rows(%cache, %positions) : (!paged, !list) -> ()
  return %out : !q
}

// One partition of the flash forms, and the log-sum-exp that merges it.
func.func @partition(%cache: !paged, %table: !table, %lengths: !list, %q: !q,
                     %scale: f32, %ks: f32, %vs: f32, %begin: index,
                     %end: index) -> (!q, tensor<?x?x8xf32>) {
  %c0 = arith.constant 0 : index
  call @set_rows(%cache, %table, %lengths, %c0)
      : (!paged, !table, !list, index) -> ()
  %out, %lse = bq.attention %q, %cache causal scale(%scale : f32)
      key_scale(%ks : f32) value_scale(%vs : f32) range(%begin to %end)
      : !q, !paged -> !q, tensor<?x?x8xf32>
  call @release_rows(%cache, %lengths) : (!paged, !list) -> ()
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
