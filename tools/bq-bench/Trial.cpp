//===- Trial.cpp - One contender's part in one cell -----------------------===//

#include "Trial.h"

#include <cmath>

using namespace mlir;
using namespace mlir::bq;
using namespace mlir::bq::bench;

Trial::Trial(std::string contender, Call call, MutableArrayRef<float> output,
             const Reference &reference, function_ref<void()> decode)
    : contender(std::move(contender)), call(std::move(call)) {
  llvm::fill(output, NAN);
  this->call();
  if (decode)
    decode();
  double error = 0, power = 0;
  for (auto [index, expected] : reference) {
    error += std::pow(output[index] - expected, 2);
    power += std::pow(expected, 2);
  }
  nmse = error / power;
}

Comparison bench::compare(const Trial &ours, ArrayRef<Trial> peers) {
  Comparison comparison{ours.summarize(), {}};
  for (const Trial &trial : peers)
    if (!comparison.peer ||
        trial.summarize().seconds < comparison.peer->seconds)
      comparison.peer = trial.summarize();
  return comparison;
}

MutableArrayRef<float> Buffers::draw(int64_t size) {
  MutableArrayRef<float> values = allocate(size);
  std::normal_distribution<float> gaussian;
  std::ranges::generate(values, [&] { return gaussian(random); });
  return values;
}
