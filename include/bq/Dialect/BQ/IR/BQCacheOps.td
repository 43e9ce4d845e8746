// Part of BQOps.td: KV caches and attention.

// Tokens are [L, heads, size], or [B, L, heads, size] for B sequences.
defvar BQ_Tokens = TensorRankOf<BQ_Floats, [3, 4]>;
defvar BQ_PerSequence = AnyTypeOf<[Index, 1DTensorOf<[I32]>]>;
defvar BQ_PerHead = AnyTypeOf<[F32, 1DTensorOf<[F32]>]>;

def BQ_PageRow : TypeAlias<1DTensorOf<[I32]>>,
    BuildableType<"::mlir::RankedTensorType::get("
                  "::mlir::ShapedType::kDynamic, $_builder.getI32Type())">;

defvar BQ_ReadCache = Arg<BQ_CacheType, "", [MemRead]>;
defvar BQ_ChangedCache = Arg<BQ_CacheType, "", [MemRead, MemWrite]>;

defvar BQ_ScaleClauses = [{
    `key_scale` `(` $key_scale `:` type($key_scale) `)`
  | `value_scale` `(` $value_scale `:` type($value_scale) `)`
}];

def BQ_CacheCreateOp : BQ_Op<"cache.create"> {
  let summary = "Makes an empty KV cache";
  let description = [{
    The cache holds `sequences` sequences, or one. `capacity` counts tokens:

    - contiguous: what each sequence may hold;
    - paged: what all of them may hold together, rounded up to whole pages;
    - window: the most that one op may add to a sequence, or attend from.

    A cache that a compiled function returns belongs to the caller. Any other
    is freed by the end of the call.

    ```mlir
    %cache = bq.cache.create %capacity sequences %four : !kv
    ```
  }];
  let arguments = (ins Index:$capacity, Optional<Index>:$sequences);
  let results = (outs Res<BQ_CacheType, "", [MemAlloc]>:$result);
  let assemblyFormat = [{
    $capacity (`sequences` $sequences^)? attr-dict `:` qualified(type($result))
  }];
}

def BQ_CacheReserveOp : BQ_Op<"cache.reserve"> {
  let summary = "Grows a cache";
  let description = [{
    Does nothing if the cache's capacity is at least `capacity`. Otherwise the
    capacity becomes that plus `headroom`, by default half as much again. Stored
    bytes move unchanged. No other op allocates memory for a cache.

    ```mlir
    bq.cache.reserve %cache, %needed headroom 512 : !kv
    ```
  }];
  let arguments = (ins BQ_ChangedCache:$cache, Index:$capacity,
                       OptionalAttr<BQ_Offset>:$headroom);
  let assemblyFormat = [{
    $cache `,` $capacity (`headroom` $headroom^)? attr-dict `:`
    qualified(type($cache))
  }];
}

def BQ_CacheCapacityOp : BQ_Op<"cache.capacity"> {
  let summary = "Gives a cache's capacity";
  let description = [{
    ```mlir
    %capacity = bq.cache.capacity %cache : !kv
    ```
  }];
  let arguments = (ins BQ_ReadCache:$cache);
  let results = (outs Index:$result);
  let assemblyFormat = "$cache attr-dict `:` qualified(type($cache))";
}

def BQ_CacheLengthOp : BQ_Op<"cache.length"> {
  let summary = "Gives the position at which a sequence ends";
  let description = [{
    This counts tokens that have left a window too. Here and below, the sequence
    is by default the first.

    ```mlir
    %length = bq.cache.length %cache[%sequence] : !kv
    ```
  }];
  let arguments = (ins BQ_ReadCache:$cache, Optional<Index>:$sequence);
  let results = (outs Index:$result);
  let assemblyFormat = [{
    $cache (`[` $sequence^ `]`)? attr-dict `:` qualified(type($cache))
  }];
}

def BQ_CacheTruncateOp : BQ_Op<"cache.truncate"> {
  let summary = "Drops the end of a sequence";
  let description = [{
    `length` is at most the sequence's. Pages that no sequence uses any more
    return to the pool.

    ```mlir
    bq.cache.truncate %cache[%sequence] to %length : !kv
    ```
  }];
  let arguments = (ins BQ_ChangedCache:$cache, Optional<Index>:$sequence,
                       Index:$length);
  let assemblyFormat = [{
    $cache (`[` $sequence^ `]`)? `to` $length attr-dict `:`
    qualified(type($cache))
  }];
}

def BQ_CacheForkOp : BQ_Op<"cache.fork"> {
  let summary = "Makes one sequence a copy of another, in shared pages";
  let description = [{
    `target` gives up its pages, and shares those that hold `source`'s tokens.
    A write to a shared page goes to a copy, which takes its place in the
    writer's row, unless the caller owns the pages (`bq.cache.set_pages`).

    ```mlir
    bq.cache.fork %cache[%source] to %target : !paged
    ```

    Constraints:

    - (C1) The cache is paged.
  }];
  let arguments = (ins BQ_ChangedCache:$cache, Index:$source, Index:$target);
  let assemblyFormat = [{
    $cache `[` $source `]` `to` $target attr-dict `:` qualified(type($cache))
  }];
  let hasVerifier = 1;
}

def BQ_CacheSetPagesOp : BQ_Op<"cache.set_pages"> {
  let summary = "Sets a sequence's row of the block table";
  let description = [{
    The sequence gives up its pages, and is then the first `length` tokens of
    `pages`. Later pages stay assigned to it, for appends to fill. The row may
    end in entries of -1, which stand for no page. A slot that was never written
    holds zero bytes.

    From then on the caller owns every page of the cache, which never picks one
    again. A write fails if it passes the end of its row, or if the table names
    its page more than once.

    ```mlir
    bq.cache.set_pages %cache[%sequence], %row length %length
        : !paged, tensor<?xi32>
    ```

    Constraints:

    - (C1) The cache is paged.
  }];
  let arguments = (ins BQ_ChangedCache:$cache, Optional<Index>:$sequence,
                       1DTensorOf<[I32]>:$pages, Index:$length);
  let assemblyFormat = [{
    $cache (`[` $sequence^ `]`)? `,` $pages `length` $length attr-dict `:`
    qualified(type($cache)) `,` type($pages)
  }];
  let hasVerifier = 1;
}

def BQ_CachePagesOp : BQ_Op<"cache.pages", [BQ_Reify]> {
  let summary = "Gives a sequence's row of the block table";
  let description = [{
    The result is the row's first `count` entries, with -1 for no page.

    ```mlir
    %row = bq.cache.pages %cache[%sequence] count %count : !paged
    ```

    Constraints:

    - (C1) The cache is paged.
  }];
  let arguments = (ins BQ_ReadCache:$cache, Optional<Index>:$sequence,
                       Index:$count);
  let results = (outs BQ_PageRow:$result);
  let assemblyFormat = [{
    $cache (`[` $sequence^ `]`)? `count` $count attr-dict `:`
    qualified(type($cache))
  }];
  let hasVerifier = 1;
}

class BQ_CacheStoreOp<string mnemonic, dag moreArguments, string moreSyntax>
    : BQ_Op<mnemonic, [AttrSizedOperandSegments]> {
  let arguments = !con(
      (ins BQ_ChangedCache:$cache, Optional<BQ_PerSequence>:$sequences,
           BQ_Tokens:$keys, BQ_Tokens:$values),
      moreArguments,
      (ins Optional<BQ_PerHead>:$key_scale, Optional<BQ_PerHead>:$value_scale));
  let assemblyFormat = !strconcat([{
    $cache (`[` $sequences^ `:` type($sequences) `]`)? `,` $keys `,` $values
  }], moreSyntax, " oilist(", BQ_ScaleClauses, [{) attr-dict `:`
    qualified(type($cache)) `,` type($keys) `,` type($values)
  }]);
  let hasVerifier = 1;
}

def BQ_CacheAppendOp : BQ_CacheStoreOp<"cache.append", (ins), ""> {
  let summary = "Adds tokens to the end of sequences";
  let description = [{
    `keys` and `values` are `[L, heads, size]`, or `[B, L, heads, size]` for B
    distinct sequences. `sequences` lists those, or is the first of B in a row.

    Each element is divided by its static scale, which is a scalar or has an
    entry for each head. It is then divided by any dynamic scale, and encoded.
    A paged cache takes the pages that it needs from its pool, lowest first,
    unless the caller owns them (`bq.cache.set_pages`).

    ```mlir
    bq.cache.append %cache, %k, %v key_scale(%s : f32)
        : !kv, tensor<?x8x128xf32>, tensor<?x8x128xf32>
    ```

    Constraints:

    - (C1) `keys` and `values` have the cache's heads and sizes, and agree on B
      and L.
    - (C2) A list has an entry for each sequence.
    - (C3) A scale is a scalar or has an entry for each head.
  }];
}

def BQ_CacheWriteOp : BQ_CacheStoreOp<"cache.write",
    (ins BQ_PerSequence:$positions),
    "`at` `(` $positions `:` type($positions) `)`"> {
  let summary = "Stores tokens at a position";
  let description = [{
    Like `bq.cache.append`, with its constraints, but the tokens start at
    `positions`: one for all sequences or one for each. They replace what is
    there, and may run past the end. They may not start past it, nor before what
    a window still holds.

    ```mlir
    bq.cache.write %cache, %k, %v at(%position : index)
        : !kv, tensor<?x8x128xf32>, tensor<?x8x128xf32>
    ```
  }];
}

def BQ_CacheReadOp : BQ_Op<"cache.read", [AttrSizedOperandSegments, BQ_Reify,
    DeclareOpInterfaceMethods<InferTypeOpInterface>]> {
  let summary = "Decodes the tokens of a sequence";
  let description = [{
    Gives keys and values as `[count, heads, size]` in f32: each decoded
    element, times any dynamic scale, times any static scale. Without `from`,
    reads the whole sequence. The cache must still hold what is read.

    ```mlir
    %k, %v = bq.cache.read %cache[%sequence] from %start count %count : !kv
    ```

    Constraints:

    - (C1) A scale is a scalar or has an entry for each head.
    - (C2) `start` and `count` come together.
  }];
  let arguments = (ins BQ_ReadCache:$cache, Optional<Index>:$sequence,
                       Optional<Index>:$start, Optional<Index>:$count,
                       Optional<BQ_PerHead>:$key_scale,
                       Optional<BQ_PerHead>:$value_scale);
  let results = (outs 3DTensorOf<[F32]>:$keys, 3DTensorOf<[F32]>:$values);
  let assemblyFormat = !strconcat([{
    $cache (`[` $sequence^ `]`)? (`from` $start^ `count` $count)? oilist(
  }], BQ_ScaleClauses, ") attr-dict `:` qualified(type($cache))");
  let hasVerifier = 1;
}

def BQ_AttentionOp : BQ_Op<"attention", [AttrSizedOperandSegments, BQ_Reify,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Softmax attention over a cache, or over keys and values";
  let description = [{
    `query` is `[L, H, size]`, or `[B, L, H, size]`. The source is either a
    cache, whose `sequences` are named as in `bq.cache.append` and may differ in
    length, or two tensors of keys and values. With G query heads for each head
    of the source, query head `h` reads head `h / G`.

    The queries are the last positions: in a sequence of `n` tokens, query `i`
    is at `p = n - L + i`. Its logit for the key at `j` is

        x = scale * dot(query, key_scale * key)
        x = softcap * tanh(x / softcap)
        x = x + bias[b, h, i, j] - slopes[h] * |p - j|

    and the result is `softmax(x) * (value_scale * values)`, in f32. What is
    absent is left out, except that `scale` defaults to `1 / sqrt(size)`.
    `sinks[h]` is one more logit, whose value is zero.

    A key is hidden if `causal` and `j > p`, if `|p - j| >= window`, if its
    `mask` is false or its `bias` is -infinity, or if it is outside `range`. A
    query that sees no key gives zeros. The second result, if there is one, is
    the log of the softmax's denominator, `[B, L, H]`; with `range`, it lets
    partitions of a context be merged.

    With `products bf16`, the query is rounded to bf16, and keys, values and
    softmax weights may be. Sums are f32.

    ```mlir
    %out = bq.attention %q, %cache causal products bf16 scale(%s : f32)
        : tensor<?x32x128xf32>, !kv -> tensor<?x32x128xf32>
    ```

    Constraints:

    - (C1) The source is a cache, or keys and values that have the query's rank
      and B and agree on their length and heads. Only a cache has `sequences`.
    - (C2) Heads and sizes are static, and within the limits of `!bq.cache`. H
      is a multiple of the source's heads, and queries are as long as keys.
    - (C3) `scale`, `slopes` and `sinks` are scalars or have H entries.
      `key_scale` and `value_scale` are scalars or have one for each source head.
    - (C4) `mask` and `bias` are `[H, L, n]` or `[B, H, L, n]`, like the query.
      A static size of 1 for B, H or L is shared. Extra keys are ignored.
    - (C5) `softcap` is positive and finite, and products are f32 or bf16.
    - (C6) Over a window cache, `window` is at most the cache's.
    - (C7) The results have the query's B, L and H, and the values' size.
    - (C8) A list of sequences has B entries, and `range` has both ends.
  }];
  let arguments = (ins
    BQ_Tokens:$query,
    Variadic<AnyTypeOf<[BQ_CacheType, BQ_Tokens]>>:$source,
    Optional<BQ_PerSequence>:$sequences,
    Optional<BQ_PerHead>:$scale,
    Optional<BQ_PerHead>:$key_scale,
    Optional<BQ_PerHead>:$value_scale,
    Optional<TensorRankOf<[I1], [3, 4]>>:$mask,
    Optional<TensorRankOf<BQ_Floats, [3, 4]>>:$bias,
    Optional<BQ_PerHead>:$slopes,
    Optional<BQ_PerHead>:$sinks,
    Optional<Index>:$range_begin,
    Optional<Index>:$range_end,
    UnitAttr:$causal,
    OptionalAttr<ConfinedAttr<I32Attr, [IntPositive]>>:$window,
    OptionalAttr<F32Attr>:$softcap,
    OptionalAttr<BQ_Precision>:$products);
  let results = (outs TensorRankOf<[F32], [3, 4]>:$output,
                      Optional<TensorRankOf<[F32], [2, 3]>>:$log_sum_exp);
  let builders = [
    // Other clauses are then set through their mutable accessors.
    OpBuilder<(ins "Value":$query, "ValueRange":$source,
                   CArg<"bool", "false">:$withLogSumExp)>
  ];
  let assemblyFormat = !strconcat([{
    $query `,` $source (`[` $sequences^ `:` type($sequences) `]`)? oilist(
      `causal` $causal
    | `window` $window
    | `softcap` $softcap
    | `products` $products
    | `scale` `(` $scale `:` type($scale) `)`
    | }], BQ_ScaleClauses, [{
    | `mask` `(` $mask `:` type($mask) `)`
    | `bias` `(` $bias `:` type($bias) `)`
    | `slopes` `(` $slopes `:` type($slopes) `)`
    | `sinks` `(` $sinks `:` type($sinks) `)`
    | `range` `(` $range_begin `to` $range_end `)`
    ) attr-dict `:` type($query) `,` type($source) `->` type($output)
    (`,` type($log_sum_exp)^)?
  }]);
  let extraClassDeclaration = [{
    /// Null if the source is tensors.
    TypedValue<CacheType> getCache();
    int64_t getQueryHeads();
    int64_t getSourceHeads();
  }];
  let hasVerifier = 1;
}
