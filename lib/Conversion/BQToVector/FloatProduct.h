//===- FloatProduct.h - f32 and bf16 products -------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_FLOATPRODUCT_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_FLOATPRODUCT_H

#include "BQToVector/Product.h"

namespace mlir::bq {

/// Multiplies activations, rounded to `precision`, by decoded weights. An
/// operand, and four bytes of a record, hold one column in f32 or two in bf16.
/// Any scale is the last operand.
class FloatProduct : public Product {
public:
  FloatProduct(const VectorIsa &isa, const PackedLayout &layout,
               Precision precision);

  StringRef getName() const override {
    return inPairs ? "bf16 dot products" : "f32 products";
  }
  Schedule getSchedule() const override {
    return isa.getFloatSchedule(layout.getStepBytes() <
                                kPanelRows * kStepColumns);
  }

  int64_t getRecordBytes() const override { return getCodeWords() * 4; }
  void storeActivations(Val values, Address record) const override;

  int64_t getOperandCount() const override {
    return getCodeWords() + (form.scale ? 1 : 0);
  }
  WeightOperands decode(StepReader &reader) const override;

  void accumulate(ArrayRef<WeightOperands> strips, ArrayRef<Address> records,
                  MutableArrayRef<Val> sums) const override;

  const FloatForm &getForm() const { return form; }
  /// How many numbers a lane of a word holds.
  int64_t getPacking() const { return inPairs ? 2 : 1; }
  int64_t getCodeWords() const { return kStepColumns / getPacking(); }

  /// Rounds `getPacking` f32 vectors into a word.
  Val pack(function_ref<Val(int64_t)> getVector) const;
  /// Reads a lane's worth of an array of such numbers into every lane.
  Val broadcast(Address array, int64_t index) const;
  /// Adds the products of two words to f32 sums.
  Val multiplyAdd(Val lhs, Val rhs, Val sum) const;

private:
  Val decodeSingle(StepReader &reader, int64_t column) const;
  Val decodePair(StepReader &reader, int64_t column) const;
  Val lookupPair(StepReader &reader, const CodeTable &table,
                 int64_t column) const;

  const VectorIsa &isa;
  const PackedLayout &layout;
  Precision precision;
  bool inPairs;
  FloatForm form;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_FLOATPRODUCT_H
