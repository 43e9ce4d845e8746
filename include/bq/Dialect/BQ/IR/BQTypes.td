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
    SmallVector<int64_t, 3> getShape() const;
    int64_t getMatrices() const { return std::max<int64_t>(getExperts(), 1); }
    int64_t getMatrixRows() const { return getRows() / getMatrices(); }
    /// The size of a row as files store it.
    int64_t getRowBytes() const;
    QuantizedType withPacking(bool packed) const;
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

#endif // BQ_DIALECT_BQ_IR_BQTYPES_TD
