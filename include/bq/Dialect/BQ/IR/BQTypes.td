#ifndef BQ_DIALECT_BQ_IR_BQTYPES_TD
#define BQ_DIALECT_BQ_IR_BQTYPES_TD

include "bq/Dialect/BQ/IR/BQAttrs.td"

def BQ_QuantizedType : TypeDef<BQ_Dialect, "Quantized"> {
  let mnemonic = "tensor";
  let summary = "quantized tensor";
  let description = [{
    An immutable matrix whose rows are runs of blocks in one format. With
    `packed`, it is in the layout that the CPU kernels read.

    ```mlir
    !bq.tensor<14336x4096, q4_k>
    !bq.tensor<14336x4096, #my_format, packed>
    ```

    Constraints:

    - (C1) Both sizes are 1 to 2^31 - 1, with at most 2^40 elements in all.
    - (C2) A row is a whole number of blocks.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns,
                        "FormatAttr":$format, "bool":$packed);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The size of a row as files store it.
    int64_t getRowBytes() const;
    QuantizedType withPacking(bool packed) const;
  }];
}

def BQ_UnpackedType : Type<
    And<[BQ_QuantizedType.predicate,
         CPred<"!::llvm::cast<::mlir::bq::QuantizedType>($_self).getPacked()">]>,
    "quantized tensor in file layout", "::mlir::bq::QuantizedType">;

#endif // BQ_DIALECT_BQ_IR_BQTYPES_TD
