//===- AttentionBenchmark.cpp - Times attention ---------------------------===//

#include "Benchmark.h"
#include "Trial.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::bq;
using namespace mlir::bq::bench;

/// With more queries, it no longer matters where the cache comes from.
constexpr int64_t kMaxRotatedQueries = 64;

/// One row of the output, where rows are counted over queries and their heads.
static std::vector<double> attend(const AttentionTask &task, int64_t row) {
  const AttentionShape &shape = task.shape;
  int64_t head = row % shape.queryHeads / (shape.queryHeads / shape.heads);
  const float *query = task.query + row * shape.keySize;
  std::vector<double> sums(shape.valueSize);
  double total = 0;
  for (int64_t token : llvm::seq(shape.countVisible(row / shape.queryHeads))) {
    int64_t slot = token * shape.heads + head;
    double product = std::inner_product(
        query, query + shape.keySize, task.keys + slot * shape.keySize, 0.0,
        std::plus<>(), std::multiplies<double>());
    // Gaussian data gives small logits, so no maximum need be subtracted.
    double weight = std::exp(product / std::sqrt(shape.keySize));
    total += weight;
    for (auto [index, sum] : llvm::enumerate(sums))
      sum += weight * task.values[slot * shape.valueSize + index];
  }
  for (double &sum : sums)
    sum /= total;
  return sums;
}

static Reference sampleRows(const AttentionTask &task) {
  const AttentionShape &shape = task.shape;
  std::mt19937_64 random;
  Reference reference;
  while (std::ssize(reference) < kCheckedOutputs) {
    auto row = int64_t(random() % (shape.queries * shape.queryHeads));
    int64_t index = row * shape.valueSize;
    for (double value : attend(task, row))
      reference.emplace_back(index++, value);
  }
  return reference;
}

static double countOperations(const AttentionShape &shape) {
  double meanVisible = double(shape.countVisible(0) + shape.length) / 2;
  return 2 * meanVisible * double(shape.queries * shape.queryHeads) *
         double(shape.keySize + shape.valueSize);
}

LogicalResult Benchmark::runAttention(const AttentionShape &shape,
                                      ArrayRef<CacheKind> caches,
                                      CeilingMeter &meter,
                                      Results &results) const {
  if (!llvm::all_of(caches, [&](const CacheKind &kind) {
        return getCacheType(kind, shape);
      }))
    return failure();
  Buffers buffers;
  int64_t rows = shape.queries * shape.queryHeads;
  MutableArrayRef<float> output = buffers.allocate(rows * shape.valueSize);
  AttentionTask task{
      shape,
      buffers.draw(rows * shape.keySize).data(),
      buffers.draw(shape.length * shape.heads * shape.keySize).data(),
      buffers.draw(shape.length * shape.heads * shape.valueSize).data(),
      output.data(),
      shape.queries <= kMaxRotatedQueries ? rotationBytes : 0};
  Reference reference = sampleRows(task);

  std::vector<Trial> ours, peers;
  for (const CacheKind &kind : caches) {
    FailureOr<Call> call = compileAttention(kind, task, kernels);
    if (failed(call))
      return failure();
    ours.emplace_back("bq", *call, output, reference);
  }
  if (peer)
    for (const auto &[name, call] : peer->bindAttention(task))
      peers.emplace_back(name, call, output, reference);

  auto runRound = [&] {
    for (Trial &trial : llvm::concat<Trial>(ours, peers)) {
      waitForIdleThreads();
      trial.warmUp();
      trial.sample();
    }
  };
  Ceilings ceilings = runRounds(runRound, meter, results);
  Precision products =
      kernels.activations == "f32" ? Precision::F32 : Precision::BF16;
  for (auto [kind, trial] : llvm::zip_equal(caches, ours))
    results.attentions.push_back(
        {compare(trial, peers),
         Roofline(double(kind.countBytes(shape)), countOperations(shape),
                  products, ceilings),
         kind.name, kind.getLayoutName().str(), shape,
         llvm::map_to_vector(peers, std::mem_fn(&Trial::summarize))});
  return success();
}
