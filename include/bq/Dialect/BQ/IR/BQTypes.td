#ifndef BQ_DIALECT_BQ_IR_BQTYPES_TD
#define BQ_DIALECT_BQ_IR_BQTYPES_TD

include "bq/Dialect/BQ/IR/BQAttrs.td"

def BQ_QuantizedType : TypeDef<BQ_Dialect, "Quantized"> {
  let mnemonic = "tensor";
  let summary = "quantized tensor";
  let description = [{
    An immutable matrix whose rows are runs of blocks in one format, or a stack
    of such matrices, one for each expert. With `packed`, it is in the layout
    that the CPU kernels read fastest.

    ```mlir
    !bq.tensor<14336x4096, q4_k>
    !bq.tensor<128x768x2048, #my_format, packed>
    ```

    Constraints:

    - (C1) There are 1 to 2^31 - 1 rows and columns, and at most 2^40 elements.
    - (C2) A row is a whole number of blocks.
  }];
  // `rows` counts those of all experts. A plain matrix has zero experts.
  let parameters = (ins "int64_t":$rows, "int64_t":$columns,
                        "FormatAttr":$format, "bool":$packed,
                        "int64_t":$experts);
  let skipDefaultBuilders = 1;
  let builders = [
    TypeBuilder<(ins "int64_t":$rows, "int64_t":$columns, "FormatAttr":$format,
                     "bool":$packed, CArg<"int64_t", "0">:$experts), [{
      return $_get($_ctxt, rows, columns, format, packed, experts);
    }]>
  ];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static bool isValidShape(int64_t rows, int64_t columns);
    SmallVector<int64_t, 3> getShape() const;
    int64_t getMatrices() const { return std::max<int64_t>(getExperts(), 1); }
    int64_t getMatrixRows() const { return getRows() / getMatrices(); }
    /// The size of a row as files store it.
    int64_t getRowBytes() const;
    QuantizedType withPacking(bool packed) const;
    QuantizedType withFormat(FormatAttr format) const;
  }];
}

def BQ_UnpackedType : Type<
    And<[BQ_QuantizedType.predicate,
         CPred<"!::llvm::cast<::mlir::bq::QuantizedType>($_self).getPacked()">]>,
    "quantized tensor in file layout", "::mlir::bq::QuantizedType">;

def BQ_MatrixType : Type<
    And<[BQ_QuantizedType.predicate,
         CPred<"!::llvm::cast<::mlir::bq::QuantizedType>($_self).getExperts()">]>,
    "2-D quantized tensor", "::mlir::bq::QuantizedType">;

def BQ_ExpertsType : Type<
    And<[BQ_QuantizedType.predicate, Neg<BQ_MatrixType.predicate>]>,
    "3-D quantized tensor", "::mlir::bq::QuantizedType">;

def BQ_CacheType : TypeDef<BQ_Dialect, "Cache"> {
  let mnemonic = "cache";
  let summary = "KV cache";
  let description = [{
    A handle to the keys and values of some sequences, which ops change in
    place. The type gives the number of heads, and for keys and for values a
    head's size and format. A head is padded with zeros to whole blocks.

    With `scaled`, each head of each token has its own f32 scale. It brings the
    greatest magnitude to the largest finite value of an 8-bit float format, or
    to 1 for any other format, and is at least 2^-126.

    A cache is contiguous by default. `paged = N` shares a pool of pages of N
    tokens between sequences. `window = N` forgets tokens once attention with
    that window can no longer see them.

    ```mlir
    !bq.cache<8, keys = 128 x f8_e4m3, values = 128 x f8_e4m3>
    !bq.cache<1, keys = 576 x f8_e5m2 scaled, values = 512 x q8_0, paged = 16>
    ```

    Constraints:

    - (C1) There are 1 to 1024 heads, whose padded sizes are 1 to 1024.
    - (C2) Each format declares an encoder.
    - (C3) A page is a multiple of 16 tokens. Pages and windows have at most
      2^30.
  }];
  // A page or a window of zero tokens is none.
  let parameters = (ins "int64_t":$heads, "StorageAttr":$keys,
                        "StorageAttr":$values, "int64_t":$page,
                        "int64_t":$window);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static constexpr int64_t kMaxHeads = 1024;
    static constexpr int64_t kMaxTokens = 1 << 30;
    /// Tokens are stored in panels of this many.
    static constexpr int64_t kPanelTokens = 16;
  }];
}

#endif // BQ_DIALECT_BQ_IR_BQTYPES_TD
