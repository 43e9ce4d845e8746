//===- Ceilings.h - The machine's limits ------------------------*- C++ -*-===//

#ifndef BQ_TOOLS_BQ_BENCH_CEILINGS_H
#define BQ_TOOLS_BQ_BENCH_CEILINGS_H

#include "bq/Target/CpuTarget.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Memory.h"

#include <atomic>
#include <functional>

struct pthreadpool;

namespace mlir::bq::bench {

/// Bytes or operations per second. A multiply and an add are two operations.
struct Ceilings {
  double read;
  double int8;
  double bf16;
  double f32;

  static Ceilings median(llvm::ArrayRef<Ceilings> samples);
};

class CeilingMeter {
public:
  /// Tries each way to reach each ceiling, and keeps the fastest.
  static llvm::Expected<std::unique_ptr<CeilingMeter>>
  create(const CpuTarget &target, unsigned threads);
  ~CeilingMeter();

  Ceilings sample();

private:
  /// Runs for a few milliseconds, and returns the rate that it reached.
  using Probe = std::function<double()>;

  CeilingMeter(const CpuTarget &target, unsigned threads,
               llvm::sys::MemoryBlock memory);

  double measureRate(double workPerTask, const std::function<void()> &task);
  const char *takeChunk();

  pthreadpool *pool;
  llvm::sys::OwningMemoryBlock memory;
  std::atomic<size_t> nextChunk = 0;
  Probe read, int8, bf16, f32;
};

} // namespace mlir::bq::bench

#endif // BQ_TOOLS_BQ_BENCH_CEILINGS_H
