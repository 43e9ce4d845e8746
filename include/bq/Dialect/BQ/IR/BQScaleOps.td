// Part of BQOps.td: scales as values, and the ops that rearrange weights.

defvar BQ_ScaleFloats = [F32, F16, BF16, F8E4M3FN, F8E8M0FNU];
defvar BQ_Factors = StaticShapeTensorOf<BQ_ScaleFloats>;
defvar BQ_Infer = DeclareOpInterfaceMethods<InferTypeOpInterface>;

def BQ_UnpackedMatrixType : Type<
    And<[BQ_UnpackedType.predicate, BQ_MatrixType.predicate]>,
    "2-D quantized tensor in file layout", "::mlir::bq::QuantizedType">;

def BQ_ScaleOp : BQ_Op<"scale", [Pure, BQ_Infer]> {
  let summary = "Applies scales, divisors or zero points to a tensor";
  let description = [{
    Each element of `input` is multiplied by (`times`), divided by (`over`) or
    reduced by (`minus`) one of `factors`, in f32. The input is usually bare
    codes, or another `bq.scale`. The result has the format `f32`, but a chain
    of these ops is stored as its codes and factors.

    Without `per`, there is one factor, or one for each row. With `per [h, w]`,
    there is a grid of them, one for each `h` rows and `w` columns. The last
    row and column of the grid may cover fewer. A `transposed` grid has its
    columns first. With `groups`, column `k` takes the grid's column
    `groups[k]`. Rows count those of all experts.

    ```mlir
    %c = bq.scale %codes minus %zeros per [1, 128] transposed
        : !bq.tensor<64x256, #u4>, tensor<2x64xf16>
    %w = bq.scale %c times %scales per [1, 128]
        : !bq.tensor<64x256, f32>, tensor<64x2xf16>
    ```

    Constraints:

    - (C1) `per` is two positive sizes. `transposed` and `groups` need it.
    - (C2) Leaving out sizes of 1, `factors` has the shape of the grid.
    - (C3) `groups` names a column of the grid for each column of the input.
  }];
  let arguments = (ins BQ_UnpackedType:$input, BQ_ScaleKind:$kind,
                       BQ_Factors:$factors,
                       OptionalAttr<DenseI64ArrayAttr>:$per,
                       UnitAttr:$transposed,
                       OptionalAttr<DenseI32ArrayAttr>:$groups);
  let results = (outs BQ_UnpackedType:$result);
  let builders = [
    // An empty `per` is none.
    OpBuilder<(ins "Value":$input, "ScaleKind":$kind, "Value":$factors,
                   CArg<"ArrayRef<int64_t>", "{}">:$per)>
  ];
  let assemblyFormat = [{
    $input $kind $factors (`per` $per^)? (`transposed` $transposed^)?
    (`groups` $groups^)? attr-dict `:` qualified(type($input)) `,`
    type($factors)
  }];
  let extraClassDeclaration = [{
    /// The rows and columns that share a factor, at most the input's.
    std::array<int64_t, 2> getBlockShape();
    /// The rows and columns of the grid, before any transposition.
    std::array<int64_t, 2> getGridShape();
  }];
  let hasVerifier = 1;
}

def BQ_KVScalesOp : BQ_Op<"kv_scales", [Pure, BQ_Infer]> {
  let summary = "Reads a checkpoint's scales for a KV cache";
  let description = [{
    Gives the static scales of keys and of values, as the cache ops take them:
    an f32 for one element, and otherwise a vector with an entry for each head.
    A single operand is a joint scale, which serves both.

    ```mlir
    %k, %v = bq.kv_scales %joint : tensor<8x1x1xbf16>
    ```

    Constraints:

    - (C1) An operand has elements, and at most one size that is not 1.
  }];
  let arguments = (ins StaticShapeTensorOf<BQ_Floats>:$keys,
                       Optional<StaticShapeTensorOf<BQ_Floats>>:$values);
  let results = (outs AnyTypeOf<[F32, 1DTensorOf<[F32]>]>:$key_scale,
                      AnyTypeOf<[F32, 1DTensorOf<[F32]>]>:$value_scale);
  let assemblyFormat = [{
    $keys (`,` $values^)? attr-dict `:` type($keys) (`,` type($values)^)?
  }];
  let hasVerifier = 1;
}

def BQ_FakeQuantizeOp : BQ_Op<"fake_quantize", [Pure, BQ_Reify,
    AllTypesMatch<["input", "result"]>]> {
  let summary = "Rounds activations to a format, with a static scale";
  let description = [{
    Each element is divided by `scale`, encoded, decoded, and multiplied by
    `scale`. A matmul of the result multiplies in bf16 where that loses nothing.

    ```mlir
    %r = bq.fake_quantize %x to #bq.format<f8_e4m3> scale %s
        : tensor<?x4096xf32>
    ```

    Constraints:

    - (C1) The format has blocks of one element, and declares an encoder.
    - (C2) The length of a row is static.
  }];
  let arguments = (ins 2DTensorOf<[F32]>:$input, BQ_FormatAttr:$format,
                       F32:$scale);
  let results = (outs 2DTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $input `to` qualified($format) `scale` $scale attr-dict `:` type($input)
  }];
  let hasVerifier = 1;
}

def BQ_ConcatOp : BQ_Op<"concat", [Pure, BQ_Infer]> {
  let summary = "Joins the rows of matrices";
  let description = [{
    The result has the operands' format if they share one, and otherwise `f32`.

    ```mlir
    %qkv = bq.concat %q, %k, %v
        : !bq.tensor<64x32, q4_0>, !bq.tensor<8x32, q4_0>, !bq.tensor<8x32, q4_0>
    ```

    Constraints:

    - (C1) There is an operand, and all have equally long rows.
  }];
  let arguments = (ins Variadic<BQ_UnpackedMatrixType>:$inputs);
  let results = (outs BQ_UnpackedMatrixType:$result);
  let assemblyFormat = "$inputs attr-dict `:` qualified(type($inputs))";
}

def BQ_StackOp : BQ_Op<"stack", [Pure]> {
  let summary = "Splits the rows of a matrix between experts";
  let description = [{
    ```mlir
    %experts = bq.stack %w : !bq.tensor<512x32, q4_0> -> !bq.tensor<8x64x32, q4_0>
    ```

    Constraints:

    - (C1) The result has the input's format and columns, and its rows in all.
  }];
  let arguments = (ins BQ_UnpackedMatrixType:$input);
  let results = (outs BQ_ExpertsType:$result);
  let builders = [OpBuilder<(ins "Value":$input, "int64_t":$experts)>];
  let assemblyFormat = [{
    $input attr-dict `:` qualified(type($input)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def BQ_SliceOp : BQ_Op<"slice", [Pure]> {
  let summary = "Takes a rectangle of a matrix";
  let description = [{
    The rectangle starts at `[row, column]`, and has the result's shape.

    ```mlir
    %up = bq.slice %w[64, 0] : !bq.tensor<128x32, q4_0> -> !bq.tensor<64x32, q4_0>
    ```

    Constraints:

    - (C1) The rectangle lies inside the input.
    - (C2) The result has the input's format if the rectangle is whole blocks,
      and otherwise the format that `bq.take` gives for columns.
  }];
  let arguments = (ins BQ_UnpackedMatrixType:$input, BQ_Offset:$row,
                       BQ_Offset:$column);
  let results = (outs BQ_UnpackedMatrixType:$result);
  let builders = [
    OpBuilder<(ins "Value":$input, "int64_t":$row, "int64_t":$column,
                   "int64_t":$rows, "int64_t":$columns)>
  ];
  let assemblyFormat = [{
    $input `[` $row `,` $column `]` attr-dict `:` qualified(type($input)) `->`
    qualified(type($result))
  }];
  let hasVerifier = 1;
}

def BQ_TakeOp : BQ_Op<"take", [Pure, BQ_Infer]> {
  let summary = "Picks rows or columns of a matrix";
  let description = [{
    Permutes, repeats or drops rows or columns. Picking rows keeps the format.
    Picking columns gives blocks of one element: a byte for each code, if the
    format is bare codes of up to eight bits, and otherwise `f32`.

    ```mlir
    %r = bq.take %w rows [0, 2, 1, 3] : !bq.tensor<4x32, q4_0>
    ```

    Constraints:

    - (C1) There is an index, and each names a row or column of the input.
  }];
  let arguments = (ins BQ_UnpackedMatrixType:$input, BQ_Axis:$axis,
                       DenseI32ArrayAttr:$indices);
  let results = (outs BQ_UnpackedMatrixType:$result);
  let assemblyFormat = [{
    $input $axis $indices attr-dict `:` qualified(type($input))
  }];
  let hasVerifier = 1;
}

def BQ_ToBytesOp : BQ_Op<"to_bytes", [Pure, BQ_Infer]> {
  let summary = "Gives a tensor's blocks as bytes";
  let description = [{
    The inverse of `bq.from_bytes`. Between the two, upstream ops can transpose
    or reshape what a file holds.

    ```mlir
    %bytes = bq.to_bytes %w : !bq.tensor<8x64, q4_0>
    ```
  }];
  let arguments = (ins BQ_UnpackedType:$input);
  let results = (outs 2DTensorOf<[I8]>:$result);
  let assemblyFormat = "$input attr-dict `:` qualified(type($input))";
  let hasFolder = 1;
}

def BQ_InterleaveOp : BQ_Op<"interleave", [Pure]> {
  let summary = "Makes blocks of codes and their factors";
  let description = [{
    What `--bq-lower-scales` makes of a chain of `bq.scale`. Each of `grids` has
    an entry for each `heights[j]` rows and `widths[j]` columns. A block of the
    result, of `n` elements, holds the bytes of its codes and then, for each
    grid, an entry for each `gcd(n, widths[j])` columns. Past the end of a row,
    the last block of codes and the last entries repeat.

    ```mlir
    %w = bq.interleave %codes, %scales heights [1] widths [128]
        : !bq.tensor<64x256, #u4>, tensor<64x2xf16> -> !bq.tensor<64x256, #int4>
    ```

    Constraints:

    - (C1) The result has the rows of `codes`, and its blocks are whole blocks
      of them.
    - (C2) Each grid has a positive height and width, and covers `codes`.
    - (C3) A block of the result has the size of what it holds.
  }];
  let arguments = (ins BQ_UnpackedType:$codes,
                       Variadic<RankedTensorOf<BQ_ScaleFloats, [
                           HasAnyRankOfPred<[2]>]>>:$grids,
                       DenseI64ArrayAttr:$heights, DenseI64ArrayAttr:$widths);
  let results = (outs BQ_UnpackedType:$result);
  let assemblyFormat = [{
    $codes (`,` $grids^)? `heights` $heights `widths` $widths attr-dict `:`
    qualified(type($codes)) (`,` type($grids)^)? `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}
