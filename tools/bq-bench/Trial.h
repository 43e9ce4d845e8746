//===- Trial.h - One contender's part in one cell ---------------*- C++ -*-===//

#ifndef BQ_TOOLS_BQ_BENCH_TRIAL_H
#define BQ_TOOLS_BQ_BENCH_TRIAL_H

#include "Results.h"
#include "Timing.h"
#include "llvm/Support/Allocator.h"

#include <random>

namespace mlir::bq::bench {

/// The number of outputs over which an error is pooled.
constexpr int64_t kCheckedOutputs = 4096;

/// Some of the right results of an operation, by their place in its output.
using Reference = std::vector<std::pair<int64_t, double>>;

class Trial {
public:
  /// Makes one call, to measure its error and to let its scratch memory grow.
  /// If the call writes elsewhere, `decode` then fills `output`.
  Trial(std::string contender, Call call, MutableArrayRef<float> output,
        const Reference &reference, function_ref<void()> decode = {});

  /// Wakes the contender's threads, unless a call is too long for that to show.
  void warmUp() const {
    if (seconds.empty() || seconds.back() < 0.1)
      sampleSeconds(call);
  }
  void sample() { seconds.push_back(sampleSeconds(call)); }
  Measurement summarize() const { return {contender, median(seconds), nmse}; }

private:
  std::string contender;
  Call call;
  double nmse;
  std::vector<double> seconds;
};

/// Sets `ours` beside the fastest of `peers`.
Comparison compare(const Trial &ours, ArrayRef<Trial> peers);

/// Hands out arrays that start on a cache line, as an engine's tensors do.
class Buffers {
public:
  template <typename T = float>
  MutableArrayRef<T> allocate(int64_t size) {
    void *data = allocator.Allocate(size * sizeof(T), /*Alignment=*/64);
    return {static_cast<T *>(data), size_t(size)};
  }

  /// Returns an array of standard Gaussian numbers.
  MutableArrayRef<float> draw(int64_t size);

private:
  llvm::BumpPtrAllocator allocator;
  std::mt19937 random;
};

} // namespace mlir::bq::bench

#endif // BQ_TOOLS_BQ_BENCH_TRIAL_H
