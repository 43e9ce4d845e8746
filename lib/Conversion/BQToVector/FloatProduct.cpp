//===- FloatProduct.cpp - f32 and bf16 products ---------------------------===//

#include "BQToVector/Product.h"
#include "Emit/Numbers.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

/// An operand, and four bytes of a record, hold one column in f32 or two in
/// bf16.
class FloatProduct : public Product {
public:
  FloatProduct(const VectorIsa &isa, ExprAttr value, Precision precision)
      : isa(isa), value(value), precision(precision),
        inPairs(precision == Precision::BF16 && isa.hasBF16Dot()) {}

  StringRef getName() const override {
    return inPairs ? "bf16 dot products" : "f32 products";
  }
  Schedule getSchedule() const override { return isa.getFloatSchedule(); }

  int64_t getRecordBytes() const override { return getOperandCount() * 4; }
  void storeActivations(Val values, Address record) const override;

  int64_t getOperandCount() const override {
    return inPairs ? kStepColumns / 2 : kStepColumns;
  }
  WeightOperands decode(StepReader &reader) const override {
    return [this, &reader](int64_t operand) {
      return inPairs
                 ? decodePair(reader, 2 * operand)
                 : reader.evaluate(value, operand).as(reader.getEmitter().i32);
    };
  }

  void accumulate(ArrayRef<WeightOperands> strips, ArrayRef<Address> records,
                  MutableArrayRef<Val> sums) const override;

private:
  Val decodePair(StepReader &reader, int64_t column) const;

  const VectorIsa &isa;
  ExprAttr value;
  Precision precision;
  bool inPairs;
};

} // namespace

void FloatProduct::storeActivations(Val values, Address record) const {
  Emitter &b = values.getEmitter();
  if (precision == Precision::Int8) {
    auto [codes, scale] = quantizeStep(values);
    values = codes * scale;
  } else if (precision == Precision::BF16) {
    values = roundToBF16(values);
  }
  record.store(inPairs ? (values.as(b.i32) >> 16).to(b.i16) : values);
}

Val FloatProduct::decodePair(StepReader &reader, int64_t column) const {
  if (value.getKind() == ExprKind::FromBits && value.getBitsType().isBF16() &&
      value.getOperand(0).isField())
    return reader.readUnits(value.getOperand(0), {column, column + 1});
  Val low = reader.evaluate(value, column);
  return isa.packBF16(low, reader.evaluate(value, column + 1));
}

void FloatProduct::accumulate(ArrayRef<WeightOperands> strips,
                              ArrayRef<Address> records,
                              MutableArrayRef<Val> sums) const {
  Emitter &b = sums.front().getEmitter();
  for (int64_t operand : llvm::seq(getOperandCount())) {
    auto weights = llvm::map_to_vector(
        strips, [&](const WeightOperands &strip) { return strip(operand); });
    Val *sum = sums.begin();
    for (Address record : records) {
      Val activation = (record + 4 * operand)
                           .loadScalar(inPairs ? b.i32 : b.f32)
                           .broadcast(isa.getLanes());
      for (Val weight : weights) {
        *sum = inPairs ? isa.dotBF16(*sum, weight, activation)
                       : isa.multiplyAdd(weight.as(b.f32), activation, *sum);
        ++sum;
      }
    }
  }
}

std::unique_ptr<Product> bq::createFloatProduct(const VectorIsa &isa,
                                                const PackedLayout &layout,
                                                Precision precision) {
  return std::make_unique<FloatProduct>(isa, layout.getValue(), precision);
}
