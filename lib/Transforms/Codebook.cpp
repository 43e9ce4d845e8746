//===- Codebook.cpp - The values of bare codes ----------------------------===//

#include "Codebook.h"

#include "bq/Analysis/CodeTable.h"
#include "bq/Dialect/BQ/IR/Transcoding.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;
using namespace mlir::bq;

Codebook::Codebook(FormatAttr format, ExprAttr field)
    : format(format), facts(format.getElements()), field(field),
      range(facts.getRange(field)) {
  for (int64_t code : llvm::seq_inclusive(range.min, range.max)) {
    DenseMap<ExprAttr, double> known{
        {field, double(code)}, {ExprAttr::getIndex(field.getContext()), 0}};
    values.push_back(float(evaluate(format.getValue(), known)));
  }
  sorted = llvm::filter_to_vector(
      values, [](float value) { return std::isfinite(value); });
  llvm::sort(sorted);
}

std::optional<Codebook> Codebook::get(FormatAttr format) {
  auto fields = llvm::filter_to_vector(format.getValue().getPostOrder(),
                                       std::mem_fn(&ExprAttr::isField));
  if (fields.size() != 1 || getElementFormat(format).getBytes() != 1)
    return std::nullopt;
  Codebook codebook(format, fields.front());
  if (!codebook.getStore())
    return std::nullopt;
  return codebook;
}

/// Returns null for a table that has entries which are not finite.
ExprAttr Codebook::getStore() const {
  using enum ExprKind;
  MLIRContext *context = format.getContext();
  ExprAttr input = ExprAttr::get(context, Input, {}, 0, {}, /*floating=*/true);
  ExprAttr value = format.getValue();
  if (value.getKind() == FromBits && value.getOperands() == ArrayRef(field))
    return ExprAttr::getOperator(Store, {value, input});
  if (sorted.size() != values.size())
    return nullptr;

  auto integer = [&](int64_t n) { return ExprAttr::getInteger(context, n); };
  auto store = [&](ExprAttr code, int64_t least) {
    if (least != range.min)
      code = ExprAttr::getOperator(Add, {code, integer(range.min - least)});
    return ExprAttr::getOperator(Store, {field, code});
  };
  auto low = int64_t(std::clamp<float>(values.front(), INT16_MIN, INT16_MAX));
  int64_t high = low + range.max - range.min;
  if (llvm::equal(values, llvm::seq_inclusive(low, high)))
    return store(
        ExprAttr::getOperator(RoundEven, {input, integer(low), integer(high)}),
        low);
  auto table = DenseElementsAttr::get(
      RankedTensorType::get(std::ssize(values), Float32Type::get(context)),
      ArrayRef(values));
  return store(ExprAttr::getNearest(table, input), 0);
}

FormatAttr
Codebook::getEncodable(function_ref<InFlightDiagnostic()> emitError) const {
  ExprAttr store = getStore();
  return FormatAttr::getChecked(emitError, format.getContext(),
                                format.getElements(), format.getBytes(),
                                format.getValue(), ArrayRef(store));
}

double Codebook::decode(DenseElementsAttr bytes, int64_t index) const {
  int64_t offset =
      index / format.getElements() * format.getBytes() * 8 +
      facts.getRange(field.getOperand(0), index % format.getElements()).min;
  int64_t width = field.getImmediate();
  auto data = bytes.getValues<uint8_t>();
  int64_t bits = data[(offset + width - 1) / 8] << 8 | data[offset / 8];
  return values[((bits >> offset % 8) - range.min) & llvm::maxUIntN(width)];
}

double Codebook::round(double value) const {
  const float *above =
      std::min(llvm::lower_bound(sorted, value), &sorted.back());
  const float *below = above - (above != sorted.begin());
  return value - *below < *above - value ? *below : *above;
}

double Codebook::getWidestGap() const {
  float gap = 0;
  for (auto [low, high] : llvm::zip(sorted, llvm::drop_begin(sorted)))
    gap = std::max(gap, high - low);
  return gap;
}
