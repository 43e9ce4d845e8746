//===- IntegerProduct.cpp - Byte dot products -----------------------------===//
//
// For each group of columns with its own scale, a step computes
//
//   dot   = -bias * sum(a) + sum(byte * a)        exactly, in i32
//   part += scale * dot + offset * sum(a)
//
// and ends with `result += activationScale * part`. Codes thus stay unsigned,
// and what depends only on the activations `a` is computed when they are
// rounded.
//
//===----------------------------------------------------------------------===//

#include "BQToVector/Product.h"
#include "Emit/Rounding.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::bq;

static_assert(RoundActivationsOp::kBlockSize == kStepColumns);

namespace {

constexpr int64_t kQuads = kStepColumns / 4;

class IntegerProduct : public Product {
public:
  IntegerProduct(const VectorIsa &isa, IntegerForm integerForm)
      : isa(isa), form(std::move(integerForm)),
        bias(form.bias - isa.planByteDot(form.maxByte).bias),
        groups(form.subScale ? 1 : kStepColumns / form.groupSize),
        offsets(form.offset ? kStepColumns / form.groupSize : 0) {}

  StringRef getName() const override { return "integer dot products"; }
  Schedule getSchedule() const override {
    return isa.getIntegerSchedule(
        groups > 1, llvm::any_of(form.inputs, std::mem_fn(&CodeInput::isGrid)));
  }

  int64_t getRecordBytes() const override { return getSumAt(offsets); }
  void storeActivations(Val values, Address record) const override;

  int64_t getOperandCount() const override { return getOffsetOperand(offsets); }
  WeightOperands decode(StepReader &reader) const override;

  void accumulate(ArrayRef<WeightOperands> strips, ArrayRef<Address> records,
                  MutableArrayRef<Val> sums) const override;

private:
  // A record has the codes, their scale, and then for each group the start of
  // its dot product and the sum of its codes, where the form needs them.
  static constexpr int64_t kScaleAt = kStepColumns;
  static int64_t getStartAt(int64_t group) { return kScaleAt + 4 + 4 * group; }
  int64_t getSumAt(int64_t group) const {
    return getStartAt(bias ? groups : 0) + 4 * group;
  }

  // The operands are the quads of bytes, the scales, and any offsets.
  int64_t getScaleOperand(int64_t group) const {
    return kQuads * isa.planByteDot(form.maxByte).operandsPerWord + group;
  }
  int64_t getOffsetOperand(int64_t group) const {
    return getScaleOperand(groups) + group;
  }

  Val broadcast(Address address, Type type) const {
    return address.loadScalar(type).broadcast(isa.getLanes());
  }
  SmallVector<Val> dotGroup(ArrayRef<WeightOperands> strips,
                            ArrayRef<Address> records, int64_t group) const;

  const VectorIsa &isa;
  IntegerForm form;
  int64_t bias;
  /// How many dot products and how many offsets a step has.
  int64_t groups, offsets;
};

} // namespace

std::pair<Val, Val> bq::quantizeStep(Val values) {
  Val scale = getInt8Scale(values.getEmitter().emit<vector::ReductionOp>(
      vector::CombiningKind::MAXSI, getMagnitudeBits(values)));
  return {getInt8Code(values, scale), scale};
}

void IntegerProduct::storeActivations(Val values, Address record) const {
  Emitter &b = values.getEmitter();
  auto [floatCodes, scale] = quantizeStep(values);
  Val codes = floatCodes.to(b.i32);
  record.store(codes.to(b.i8));
  (record + kScaleAt).store(scale);
  auto sumPart = [&](int64_t part, int64_t parts) {
    int64_t columns = kStepColumns / parts;
    Val slice = b.emit<vector::ExtractStridedSliceOp>(codes, part * columns,
                                                      columns, 1);
    return b.emit<vector::ReductionOp>(vector::CombiningKind::ADD, slice);
  };
  for (int64_t group : llvm::seq(bias ? groups : 0))
    (record + getStartAt(group)).store(sumPart(group, groups) * -bias);
  for (int64_t term : llvm::seq(offsets))
    (record + getSumAt(term)).store(sumPart(term, offsets).to(b.f32));
}

/// Gives the bytes of columns `4 * quad` to `4 * quad + 3`. A code with a table
/// is decoded on whole words, four columns of each row to an instruction.
static Val decodeQuad(const IntegerForm &form, StepReader &reader,
                      int64_t quad) {
  auto columns = llvm::to_vector(llvm::seq(4 * quad, 4 * quad + 4));
  if (!form.inputs.empty()) {
    Val indices = reader.readIndices(form.inputs, columns);
    return form.bytes.empty()
               ? indices
               : reader.getIsa().lookupBytes(form.bytes, indices);
  }
  Val word = reader.getEmitter().constant(reader.getEmitter().i32, 0);
  for (int64_t column : columns)
    word = word | (reader.evaluate(form.code, column) + form.bias)
                      << column % 4 * 8;
  return word;
}

static Val decodeScaledQuad(const IntegerForm &form, StepReader &reader,
                            int64_t quad) {
  Val bytes = decodeQuad(form, reader, quad);
  if (!form.subScale)
    return bytes;
  // No byte overflows, so a multiply of halves, which is fast, scales two.
  Emitter &b = reader.getEmitter();
  Val factor = reader.evaluate(form.subScale, 4 * quad);
  return (bytes.as(b.i16) * (factor | factor << 16).as(b.i16)).as(b.i32);
}

WeightOperands IntegerProduct::decode(StepReader &reader) const {
  return [this, &reader](int64_t operand) {
    if (operand < getScaleOperand(0))
      return isa.arrangeBytes(
          [&](int64_t quad) { return decodeScaledQuad(form, reader, quad); },
          operand, form.maxByte);
    bool isScale = operand < getOffsetOperand(0);
    int64_t group =
        operand - (isScale ? getScaleOperand(0) : getOffsetOperand(0));
    return reader
        .evaluate(isScale ? form.scale : form.offset, group * form.groupSize)
        .as(reader.getEmitter().i32);
  };
}

SmallVector<Val> IntegerProduct::dotGroup(ArrayRef<WeightOperands> strips,
                                          ArrayRef<Address> records,
                                          int64_t group) const {
  Emitter &b = records.front().offset.getEmitter();
  SmallVector<Val> dots;
  for (Address record : records)
    dots.append(strips.size(),
                bias ? broadcast(record + getStartAt(group), b.i32)
                     : b.constant(b.i32, 0).broadcast(isa.getLanes()));

  int64_t quads = kQuads / groups;
  isa.dotTile({strips, records, group * quads, quads, form.maxByte}, dots);
  return dots;
}

void IntegerProduct::accumulate(ArrayRef<WeightOperands> strips,
                                ArrayRef<Address> records,
                                MutableArrayRef<Val> sums) const {
  Emitter &b = sums.front().getEmitter();
  SmallVector<Val> parts(sums.size());
  for (int64_t group : llvm::seq(groups)) {
    SmallVector<Val> dots = dotGroup(strips, records, group);
    for (auto [stripIndex, strip] : llvm::enumerate(strips)) {
      Val scale = strip(getScaleOperand(group)).as(b.f32);
      auto terms =
          llvm::seq(group * offsets / groups, (group + 1) * offsets / groups);
      auto factors = llvm::map_to_vector(terms, [&](int64_t term) {
        return strip(getOffsetOperand(term)).as(b.f32);
      });
      for (auto [token, record] : llvm::enumerate(records)) {
        size_t at = token * strips.size() + stripIndex;
        Val dot = dots[at].to(b.f32), &part = parts[at];
        part = part ? isa.multiplyAdd(dot, scale, part) : dot * scale;
        for (auto [term, offset] : llvm::zip_equal(terms, factors))
          part = isa.multiplyAdd(
              offset, broadcast(record + getSumAt(term), b.f32), part);
        if (group == groups - 1)
          sums[at] = isa.multiplyAdd(part, broadcast(record + kScaleAt, b.f32),
                                     sums[at]);
      }
    }
  }
}

std::unique_ptr<Product> bq::createIntegerProduct(const VectorIsa &isa,
                                                  IntegerForm form) {
  // Larger bytes would only slow a target that sums products in 16 bits.
  if (isa.planByteDot(1).wordsPerSum == 1)
    form.foldSubScale();
  return std::make_unique<IntegerProduct>(isa, std::move(form));
}
