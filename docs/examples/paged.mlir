// One layer of a server's attention, over a pool of pages. paged.c calls it.

!kv = !bq.cache<2, keys = 64 x f8_e4m3 scaled, values = 64 x f8_e4m3 scaled,
                paged = 16>
!queries = tensor<?x?x8x64xf32>
!tokens = tensor<?x?x2x64xf32>

func.func @new_cache(%tokens: index, %sequences: index) -> !kv {
  %cache = bq.cache.create %tokens sequences %sequences : !kv
  return %cache : !kv
}

// Adds equally many tokens to each sequence of a batch, and attends from them.
func.func @step(%cache: !kv, %batch: tensor<?xi32>, %q: !queries, %k: !tokens,
                %v: !tokens) -> !queries {
  bq.cache.append %cache[%batch : tensor<?xi32>], %k, %v : !kv, !tokens, !tokens
  %out = bq.attention %q, %cache[%batch : tensor<?xi32>] causal products bf16
      : !queries, !kv -> !queries
  return %out : !queries
}

// Makes one sequence a copy of another. They share pages until they write.
func.func @fork(%cache: !kv, %from: index, %to: index) {
  bq.cache.fork %cache[%from] to %to : !kv
  return
}

func.func @grow(%cache: !kv) {
  %one = arith.constant 1 : index
  %capacity = bq.cache.capacity %cache : !kv
  %more = arith.addi %capacity, %one : index
  bq.cache.reserve %cache, %more : !kv
  return
}
