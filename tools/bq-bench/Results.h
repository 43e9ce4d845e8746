//===- Results.h - What the benchmark found ---------------------*- C++ -*-===//

#ifndef BQ_TOOLS_BQ_BENCH_RESULTS_H
#define BQ_TOOLS_BQ_BENCH_RESULTS_H

#include "Ceilings.h"
#include "Contender.h"
#include "bq/Dialect/BQ/IR/BQAttrs.h"

#include <optional>

namespace mlir::bq::bench {

struct Measurement {
  std::string contender;
  /// The median time of a call.
  double seconds;
  /// Against float64.
  double nmse;
};

struct Comparison {
  Measurement ours;
  /// The peer's fastest way.
  std::optional<Measurement> peer;

  std::optional<double> getSpeedup() const {
    return peer ? std::optional(peer->seconds / ours.seconds) : std::nullopt;
  }
};

/// The work that an operation must do, and how fast the machine could do it.
struct Roofline {
  Roofline(double bytes, double operations, Precision precision,
           const Ceilings &ceilings);

  bool isMemoryBound() const { return bytes / bandwidth > operations / peak; }
  double getEfficiency(const Measurement &measurement) const {
    return std::max(bytes / bandwidth, operations / peak) / measurement.seconds;
  }

  /// The size of the weights in a checkpoint, or of the keys and values.
  double bytes;
  double operations;
  Precision precision;
  /// The ceilings while this cell was timed: bytes and operations per second.
  double bandwidth;
  double peak;
};

/// One operation on one tensor.
struct Cell : Comparison {
  std::string format;
  Shape shape;

  double getElements() const { return double(shape.rows * shape.columns); }
};

struct MatmulCell : Cell, Roofline {
  int64_t batch;
};

struct AttentionCell : Comparison, Roofline {
  std::string storage;
  std::string layout;
  AttentionShape shape;
  /// The peer with each type of cache.
  SmallVector<Measurement, 2> peers;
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
  std::vector<AttentionCell> attentions;

  /// Cells that are behind the peer come first, then the least efficient.
  void sortWorstFirst();
  void printTables(llvm::raw_ostream &stream) const;
  void printJson(llvm::raw_ostream &stream) const;
};

} // namespace mlir::bq::bench

#endif // BQ_TOOLS_BQ_BENCH_RESULTS_H
