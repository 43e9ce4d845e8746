//===- Benchmark.h - Times the contenders in turn ---------------*- C++ -*-===//

#ifndef BQ_TOOLS_BQ_BENCH_BENCHMARK_H
#define BQ_TOOLS_BQ_BENCH_BENCHMARK_H

#include "CompiledAttention.h"
#include "RandomWeights.h"
#include "Results.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"

namespace mlir::bq::bench {

struct Benchmark {
  /// Adds a cell for each batch size.
  LogicalResult runMatmul(const NamedFormat &format,
                          const RandomWeights &weights, Shape shape,
                          CeilingMeter &meter, Results &results) const;

  LogicalResult runDequantize(const NamedFormat &format,
                              const RandomWeights &weights,
                              Results &results) const;

  /// The format must have an encoder.
  LogicalResult runQuantize(const NamedFormat &format, Results &results) const;

  /// Adds a cell for each kind of cache.
  LogicalResult runAttention(const AttentionShape &shape,
                             ArrayRef<CacheKind> caches, CeilingMeter &meter,
                             Results &results) const;

  /// Measures the ceilings after each round, and returns their medians.
  Ceilings runRounds(function_ref<void()> runRound, CeilingMeter &meter,
                     Results &results) const;

  KernelOptions kernels;
  std::vector<int64_t> batches;
  /// A kernel reads this many other bytes before it meets the same again.
  size_t rotationBytes;
  /// The number of samples behind each median.
  unsigned rounds;
  /// May be null.
  std::unique_ptr<Peer> peer;
};

} // namespace mlir::bq::bench

#endif // BQ_TOOLS_BQ_BENCH_BENCHMARK_H
