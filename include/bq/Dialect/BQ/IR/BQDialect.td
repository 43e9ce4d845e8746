#ifndef BQ_DIALECT_BQ_IR_BQDIALECT_TD
#define BQ_DIALECT_BQ_IR_BQDIALECT_TD

include "mlir/IR/DialectBase.td"

def BQ_Dialect : Dialect {
  let name = "bq";
  let cppNamespace = "::mlir::bq";
  let summary = "Block-quantized tensors and their kernels";
  let description = [{
    The `bq` dialect holds block formats as IR. A format gives the value of
    each element as a function of its block's bits, and the lowerings derive
    dequantization, packed layouts and matmul kernels from that alone.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::tensor::TensorDialect"
  ];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    /// The formats that parse and print by name.
    const FormatRegistry &getBuiltinFormats();

  private:
    void registerAttributes();
    void registerTypes();

    std::once_flag builtinFormatsLoaded;
    std::shared_ptr<const FormatRegistry> builtinFormats;
  }];
}

#endif // BQ_DIALECT_BQ_IR_BQDIALECT_TD
