//===- Exponential.cpp - exp and tanh on vectors --------------------------===//

#include "BQToVector/Exponential.h"

#include "Emit/Rounding.h"

#include <numbers>

using namespace mlir;
using namespace mlir::bq;

namespace {
/// e^x as `power * (1 + excess)`.
struct Exponential {
  Val power, excess;
};
} // namespace

static Exponential splitExponential(const VectorIsa &isa, Val x,
                                    Precision precision) {
  Emitter &b = x.getEmitter();
  // Adding this rounds to an integer, and leaves its biased exponent in the low
  // bits. For -127 those are the bits of zero.
  constexpr double kShifter = 0x1.8p23 + 127;
  Val log = max(x.like(-127), x * x.like(std::numbers::log2e));
  Val shifted = log + x.like(kShifter);
  Val rest = log - (shifted - x.like(kShifter));

  // With |rest| <= 1/2, Taylor's series for 2^rest is within 2^-10 after three
  // terms, and 2^-22 after six.
  int terms = precision == Precision::F32 ? 6 : 3;
  auto coefficient = [&](int term) {
    return x.like(std::pow(std::numbers::ln2, term) / std::tgamma(term + 1));
  };
  Val series = coefficient(terms);
  for (int term = terms - 1; term > 0; --term)
    series = isa.multiplyAdd(series, rest, coefficient(term));
  return {(shifted.as(b.i32) << 23).as(b.f32), series * rest};
}

Val bq::expOfNonPositive(const VectorIsa &isa, Val x, Precision precision) {
  auto [power, excess] = splitExponential(isa, x, precision);
  return isa.multiplyAdd(power, excess, power);
}

Val bq::tanh(const VectorIsa &isa, Val x) {
  // With m = e^(-2|x|) - 1, tanh |x| is -m / (2 + m).
  Emitter &b = x.getEmitter();
  auto [power, excess] =
      splitExponential(isa, getMagnitudeBits(x).as(b.f32) * -2, Precision::F32);
  Val minusOne = isa.multiplyAdd(power, excess, power - 1);
  return (getMagnitudeBits(minusOne / (minusOne + 2)) |
          (x.as(b.i32) & 0x80000000))
      .as(b.f32);
}
