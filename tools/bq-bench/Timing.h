//===- Timing.h - Samples on a machine with few cores -----------*- C++ -*-===//

#ifndef BQ_TOOLS_BQ_BENCH_TIMING_H
#define BQ_TOOLS_BQ_BENCH_TIMING_H

#include "Contender.h"

namespace mlir::bq::bench {

/// Repeats `call` for a few milliseconds, and returns the seconds per call.
double sampleSeconds(const Call &call);

double median(std::vector<double> samples);

/// Returns once the process's other threads are asleep. A pool's workers spin
/// for a while after a call, on the cores that the next pool needs.
void waitForIdleThreads();

/// Watches what else the machine does, from its construction on.
class LoadMeter {
public:
  /// The mean number of cores that other programs have used.
  double getOtherLoad() const;

private:
  /// In the kernel's clock ticks.
  struct Reading {
    int64_t elapsed;
    int64_t usedByOthers;
  };
  static Reading read();

  Reading start = read();
};

} // namespace mlir::bq::bench

#endif // BQ_TOOLS_BQ_BENCH_TIMING_H
