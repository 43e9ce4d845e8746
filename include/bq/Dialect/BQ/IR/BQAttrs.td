#ifndef BQ_DIALECT_BQ_IR_BQATTRS_TD
#define BQ_DIALECT_BQ_IR_BQATTRS_TD

include "bq/Dialect/BQ/IR/BQDialect.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

// Bytecode stores these numbers, so cases are only ever appended.
def BQ_Precision : I32EnumAttr<"Precision", "the precision of activations", [
    I32EnumAttrCase<"F32", 0, "f32">,
    I32EnumAttrCase<"BF16", 1, "bf16">,
    I32EnumAttrCase<"Int8", 2, "int8">]> {
  let cppNamespace = "::mlir::bq";
}

def BQ_ScaleKind : I32EnumAttr<"ScaleKind", "what a factor does", [
    I32EnumAttrCase<"Times", 0, "times">,
    I32EnumAttrCase<"Over", 1, "over">,
    I32EnumAttrCase<"Minus", 2, "minus">]> {
  let cppNamespace = "::mlir::bq";
}

def BQ_Axis : I32EnumAttr<"MatrixAxis", "an axis of a matrix", [
    I32EnumAttrCase<"Rows", 0, "rows">,
    I32EnumAttrCase<"Columns", 1, "columns">]> {
  let cppNamespace = "::mlir::bq";
}

def BQ_ExprAttr : AttrDef<BQ_Dialect, "Expr"> {
  let attrName = "bq.expr";
  let summary = "A node of a format's expression";
  let description = [{
    Expressions have no syntax outside `#bq.format`. They are attributes so
    that equal subexpressions are one object.
  }];
  let parameters = (ins
    "ExprKind":$kind,
    ArrayRefParameter<"ExprAttr", "the operands">:$operands,
    // An integer's value, a float's bits or a field's width.
    "int64_t":$immediate,
    // A table, or the type whose bits are read or written.
    "Attribute":$payload,
    "bool":$floating);
  let extraClassDeclaration = [{
    static ExprAttr getIndex(MLIRContext *context);
    static ExprAttr getInteger(MLIRContext *context, int64_t value);
    static ExprAttr getFloat(MLIRContext *context, float value);
    static ExprAttr getField(bool isSigned, int64_t width, ExprAttr offset);
    static ExprAttr getFromBits(Type type, ArrayRef<ExprAttr> words);
    static ExprAttr getToBits(Type type, ExprAttr value);
    static ExprAttr getNearest(DenseElementsAttr table, ExprAttr value);
    static ExprAttr getLookup(DenseElementsAttr table,
                              ArrayRef<ExprAttr> indices);
    /// Applies an operator or function, converting integers that meet floats.
    static ExprAttr getOperator(ExprKind kind, ArrayRef<ExprAttr> operands);

    ExprAttr toFloat() const;
    ExprAttr withOperands(ArrayRef<ExprAttr> operands) const;

    ExprAttr getOperand(unsigned index) const { return getOperands()[index]; }
    bool isField() const;
    bool isReduction() const { return getKind() >= ExprKind::Least; }
    float getFloatValue() const;
    Type getBitsType() const;
    DenseElementsAttr getTable() const;

    /// Every distinct node under this one, operands before their users.
    std::vector<ExprAttr> getPostOrder() const;
  }];
}

def BQ_FormatAttr : AttrDef<BQ_Dialect, "Format"> {
  let mnemonic = "format";
  let summary = "A block format";
  let description = [{
    States the size of a block and gives the value of element `i` as a pure
    function of the block's bits. Formats are compared by structure, and
    built-in ones parse and print by name. What follows `value` is the encoder,
    which a format need not have. [Formats](Formats.md) has the grammar.

    ```mlir
    #bq.format<elements = 32, bytes = 18,
      d = f16 at 0,
      q = u4 at 16 + (i mod 16) * 8 + (i floordiv 16) * 4,
      value = d * (q - 8),
      scale = extreme(x) / -8,
      store d = scale,
      store q = trunc(x * inverse(scale) + 8.5, 0, 15)>
    #bq.format<q4_0>
    ```

    Constraints, each for every element:

    - (C1) A block has 1 to 1024 elements and 1 to 8192 bytes.
    - (C2) A field's offset and a reduction's key depend only on `i`.
    - (C3) A field lies inside the block.
    - (C4) Every integer fits in 32 signed bits.
    - (C5) A shift is by 0 to 31 bits, and an integer divisor is positive.
    - (C6) An index lies inside its table.
    - (C7) A store's target is made of fields, and its value fits them.
    - (C8) No bit is given two values.
    - (C9) A field is stored before an encoder reads it, and an encoder stores
      every bit that `value` reads.
  }];
  let parameters = (ins "int64_t":$elements, "int64_t":$bytes,
                        "ExprAttr":$value,
                        ArrayRefParameter<"ExprAttr", "the encoder">:$stores);
  let extraClassDeclaration = [{
    static constexpr int64_t kMaxElements = 1024;

    bool hasEncoder() const { return !getStores().empty(); }
  }];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def BQ_StorageAttr : AttrDef<BQ_Dialect, "Storage"> {
  let attrName = "bq.storage";
  let summary = "How a cache stores keys or values";
  let description = [{
    Has no syntax outside `!bq.cache`.
  }];
  let parameters = (ins "int64_t":$size, "FormatAttr":$format, "bool":$scaled);
  let extraClassDeclaration = [{
    static constexpr int64_t kMaxSize = 1024;

    /// The size after padding with zeros to whole blocks and a multiple of 32.
    int64_t getPaddedSize() const;
    /// What a dynamic scale brings a token's greatest magnitude to.
    float getScaledLimit() const;
  }];
}

#endif // BQ_DIALECT_BQ_IR_BQATTRS_TD
