//===- Results.h - What the benchmark found ---------------------*- C++ -*-===//

#ifndef BQ_TOOLS_BQ_BENCH_RESULTS_H
#define BQ_TOOLS_BQ_BENCH_RESULTS_H

#include "Ceilings.h"
#include "Contender.h"

#include <optional>

namespace mlir::bq::bench {

struct Measurement {
  std::string contender;
  /// The median time of a call.
  double seconds;
  /// Against float64.
  double nmse;
};

/// One operation on one tensor.
struct Cell {
  std::string format;
  Shape shape;
  Measurement ours;
  /// The peer's fastest way.
  std::optional<Measurement> peer;

  double getElements() const { return double(shape.rows * shape.columns); }
  std::optional<double> getSpeedup() const {
    return peer ? std::optional(peer->seconds / ours.seconds) : std::nullopt;
  }
};

struct MatmulCell : Cell {
  int64_t batch;
  std::string activations;
  /// The size of the weights in a checkpoint.
  double bytes;
  /// The ceilings while this cell was timed: bytes and operations per second.
  double bandwidth;
  double peak;

  double getOperations() const { return 2 * double(batch) * getElements(); }
  bool isMemoryBound() const {
    return bytes / bandwidth > getOperations() / peak;
  }
  double getEfficiency(const Measurement &measurement) const {
    return std::max(bytes / bandwidth, getOperations() / peak) /
           measurement.seconds;
  }
};

struct Results {
  std::string target;
  unsigned threads = 0;
  /// The mean number of cores that other programs used meanwhile.
  double otherLoad = 0;
  /// Empty if no peer ran.
  std::string peer;
  std::vector<Ceilings> ceilings;
  std::vector<MatmulCell> matmuls;
  std::vector<Cell> dequantizes;
  std::vector<Cell> quantizes;

  /// Cells that are behind the peer come first, then the least efficient.
  void sortWorstFirst();
  void printTables(llvm::raw_ostream &stream) const;
  void printJson(llvm::raw_ostream &stream) const;
};

} // namespace mlir::bq::bench

#endif // BQ_TOOLS_BQ_BENCH_RESULTS_H
