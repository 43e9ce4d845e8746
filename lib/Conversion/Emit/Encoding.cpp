//===- Encoding.cpp - The arithmetic of encoders --------------------------===//

#include "Emit/Encoding.h"

#include "Emit/ExprEmitter.h"
#include "Emit/Rounding.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <map>

using namespace mlir;
using namespace mlir::bq;

Val bq::getInverse(Val x) {
  Val inverse = x.like(1) / x;
  Val isFinite = getMagnitudeBits(inverse) < 0x7F800000;
  return select(isEqual(x, x.like(0)), x.like(0),
                select(isFinite, inverse, x.like(NAN)));
}

Val bq::getExponent(Val x) {
  // A subnormal's bits count units of 2^-149, and convert to a float exactly.
  Emitter &b = x.getEmitter();
  Val bits = getMagnitudeBits(x);
  Val subnormal = (bits.to(b.f32).as(b.i32) >> 23) - (127 + 149);
  return select(bits < 0x800000, max(subnormal, bits.like(-150)),
                (bits >> 23) - 127);
}

Val bq::roundToInteger(ExprKind kind, Val x, IntRange bounds) {
  Emitter &b = x.getEmitter();
  // The clamp takes NaN to the lower bound, which is often right already.
  if (bounds.min < 0)
    x = select(isEqual(x, x), x, x.like(0));
  x = min(max(x, x.like(double(bounds.min))), bounds.max);
  if (kind == ExprKind::RoundEven)
    x = b.emit<math::RoundEvenOp>(Value(x));
  // Adding a whole half would carry the float just below a half up to one.
  if (kind == ExprKind::Round)
    x = x + b.emit<math::CopySignOp>(Value(x.like(std::nextafter(0.5F, 0.0F))),
                                     Value(x));
  return x.to(b.i32);
}

Val bq::findNearest(DenseElementsAttr table, Val x) {
  std::map<double, int64_t> sorted;
  for (int64_t index : llvm::seq(table.getNumElements()))
    sorted.try_emplace(table.getElementType().isFloat()
                           ? double(table.getValues<float>()[index])
                           : double(table.getValues<int32_t>()[index]),
                       index);

  Emitter &b = x.getEmitter();
  Val nearest =
      b.constant(x.getTypeWith(b.i32), double(sorted.begin()->second));
  for (auto [below, above] : llvm::zip(sorted, llvm::drop_begin(sorted))) {
    // Find the last float that belongs to the entry below.
    double middle = (below.first + above.first) / 2;
    auto last = float(middle);
    if (last > middle || (last == middle && above.second < below.second))
      last = std::nextafter(last, -INFINITY);
    nearest =
        select(x.like(last) < x, nearest.like(double(above.second)), nearest);
  }
  return nearest;
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

/// Combines as a balanced tree, which keeps the order and shortens the chain.
template <typename T, typename Combine>
static T foldTree(ArrayRef<T> terms, Combine combine) {
  if (terms.size() == 1)
    return terms.front();
  T first = foldTree(terms.take_front(terms.size() / 2), combine);
  return combine(first, foldTree(terms.drop_front(terms.size() / 2), combine));
}

static Val findExtreme(ArrayRef<Val> terms) {
  using Candidate = std::pair<Val, Val>;
  auto candidates = llvm::map_to_vector(
      terms, [](Val term) { return Candidate(term, getMagnitudeBits(term)); });
  auto [extreme, magnitude] =
      foldTree(ArrayRef(candidates), [](Candidate a, Candidate b) {
        return Candidate(select(a.second < b.second, b.first, a.first),
                         max(a.second, b.second));
      });
  // Adding zero would make a zero positive too, but GPU drivers drop that.
  return select(magnitude < 1, extreme.like(0), extreme);
}

/// Whether no term is NaN. One comparison covers two of them.
static Val areOrdered(ArrayRef<Val> terms) {
  SmallVector<Val> pairs;
  for (size_t first = 0; first < terms.size(); first += 2)
    pairs.push_back(terms[0].getEmitter().emit<arith::CmpFOp>(
        arith::CmpFPredicate::ORD, terms[first],
        terms[std::min(first + 1, terms.size() - 1)]));
  return foldTree(ArrayRef(pairs), std::bit_and<>());
}

Val bq::reduce(ExprAttr reduction, ArrayRef<Val> terms) {
  Emitter &b = terms.front().getEmitter();
  ExprKind kind = reduction.getKind();
  if (kind == ExprKind::Sum)
    return llvm::accumulate(terms.drop_front(), terms.front());
  if (kind == ExprKind::Extreme)
    return findExtreme(terms);

  auto choose = [&](Val first, Val second) {
    return kind == ExprKind::Least ? min(second, first) : max(second, first);
  };
  // The bits of magnitudes order like them, and put NaN last at no cost.
  if (kind == ExprKind::Greatest &&
      reduction.getOperand(0).getKind() == ExprKind::Abs)
    return foldTree<Val>(llvm::map_to_vector(terms, getMagnitudeBits), choose)
        .as(b.f32);
  Val chosen = foldTree(terms, choose);
  return reduction.getFloating()
             ? select(areOrdered(terms), chosen, chosen.like(NAN))
             : chosen;
}

//===----------------------------------------------------------------------===//
// Spans
//===----------------------------------------------------------------------===//

namespace {

/// Reads the fields of known elements from a span that is held in words.
class WordReader : public ExprEmitter {
public:
  WordReader(const FormatFacts &facts, ArrayRef<Val> words,
             function_ref<Val(Type, Val)> encode)
      : ExprEmitter(words.front().getEmitter(), facts), words(words),
        encode(encode) {}

private:
  Val emitNew(ExprAttr expr, Element element) override {
    if (encode && expr.getKind() == ExprKind::ToBits)
      if (Val bits =
              encode(expr.getBitsType(), emit(expr.getOperand(0), element)))
        return bits;
    return ExprEmitter::emitNew(expr, element);
  }

  Val readField(ExprAttr field, Element element) override {
    int64_t offset = facts.getRange(field.getOperand(0), element.known).min;
    int64_t shift = offset % 32, width = field.getImmediate();
    Val bits = words[offset / 32] >> shift;
    if (shift + width > 32)
      bits = bits | words[offset / 32 + 1] << (32 - shift);
    return bits & int64_t(llvm::maxUIntN(width));
  }

  ArrayRef<Val> words;
  function_ref<Val(Type, Val)> encode;
};

} // namespace

SmallVector<Val> bq::transcodeWords(const Transcoding &transcoding,
                                    ArrayRef<Val> source,
                                    function_ref<Val(Type, Val)> encode) {
  FormatFacts facts(transcoding.elements);
  WordReader reader(facts, source, encode);
  SmallVector<Val> words(llvm::divideCeil(transcoding.targetBytes, 4),
                         source.front().like(0));
  for (auto [offset, width, value, element] : transcoding.writes) {
    Val bits = reader.emit(value, {element});
    if (facts.getRange(value, element).min < 0)
      bits = bits & int64_t(llvm::maxUIntN(width));
    int64_t word = offset / 32, shift = offset % 32;
    words[word] = words[word] | bits << shift;
    if (shift + width > 32)
      words[word + 1] = words[word + 1] | bits >> (32 - shift);
  }
  return words;
}
