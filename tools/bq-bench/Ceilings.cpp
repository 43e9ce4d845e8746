//===- Ceilings.cpp - The machine's limits --------------------------------===//

#include "Ceilings.h"

#include "Timing.h"
#include "X86Probes.h"

#include <pthreadpool.h>
#include <sys/mman.h>

#include <numeric>

using namespace llvm;
using namespace mlir::bq;
using namespace mlir::bq::bench;

/// What one task reads. No stream's length is a multiple of a page, so that
/// streams do not compete for the same cache sets.
constexpr size_t kChunkBytes = (4 << 20) + 8 * 9 * 64;
/// Together they are far larger than any cache.
constexpr size_t kChunks = 128;
constexpr size_t kTasksPerThread = 16;

Ceilings Ceilings::median(ArrayRef<Ceilings> samples) {
  auto of = [&](double Ceilings::*member) {
    auto values = map_range(samples, std::mem_fn(member));
    return bench::median({values.begin(), values.end()});
  };
  return {of(&Ceilings::read), of(&Ceilings::int8), of(&Ceilings::bf16),
          of(&Ceilings::f32)};
}

/// Noise only slows a probe down, so each is judged by its best run.
static std::function<double()>
pickFastest(ArrayRef<std::function<double()>> probes) {
  std::vector<double> best(probes.size());
  for (int round = 0; round < 3; ++round)
    for (auto [probe, rate] : zip_equal(probes, best))
      rate = std::max(rate, probe());
  return probes[max_element(best) - best.begin()];
}

Expected<std::unique_ptr<CeilingMeter>>
CeilingMeter::create(const CpuTarget &target, unsigned threads) {
  if (!target.has("avx2") || !target.has("fma"))
    return createStringError("the benchmark needs a target with AVX2 and FMA");
  std::error_code error;
  sys::MemoryBlock memory = sys::Memory::allocateMappedMemory(
      kChunks * kChunkBytes, nullptr,
      sys::Memory::MF_READ | sys::Memory::MF_WRITE, error);
  if (error)
    return createStringError("cannot allocate memory to read: " +
                             error.message());
  madvise(memory.base(), memory.allocatedSize(), MADV_HUGEPAGE);
  // Pages that are unwritten, or all alike, may be one page underneath.
  MutableArrayRef words(static_cast<uint64_t *>(memory.base()),
                        memory.allocatedSize() / sizeof(uint64_t));
  std::iota(words.begin(), words.end(), 0);
  return std::unique_ptr<CeilingMeter>(
      new CeilingMeter(target, threads, memory));
}

CeilingMeter::CeilingMeter(const CpuTarget &target, unsigned threads,
                           sys::MemoryBlock memory)
    : pool(pthreadpool_create(threads)), memory(memory) {
  SmallVector<Probe> readers;
  for (size_t streams : {1, 2, 4, 8})
    for (size_t prefetchBytes : {0, 1024, 8192})
      readers.push_back([=, this] {
        return measureRate(kChunkBytes, [&] {
          readMemory(takeChunk(), kChunkBytes, streams, prefetchBytes);
        });
      });
  read = pickFastest(readers);

  // Wider instructions can do the work of narrower ones.
  auto pickPeak = [&](int operandBytes) {
    SmallVector<Probe> probes;
    for (const PeakLoop &loop : getPeakLoops())
      if (loop.operandBytes >= operandBytes && target.has(loop.feature))
        probes.push_back(
            [&] { return measureRate(loop.getOperations(), loop.run); });
    return pickFastest(probes);
  };
  int8 = pickPeak(1);
  bf16 = pickPeak(2);
  f32 = pickPeak(4);
}

CeilingMeter::~CeilingMeter() { pthreadpool_destroy(pool); }

const char *CeilingMeter::takeChunk() {
  size_t chunk = nextChunk++ % kChunks;
  return static_cast<const char *>(memory.base()) + chunk * kChunkBytes;
}

double CeilingMeter::measureRate(double workPerTask, const Call &task) {
  size_t tasks = kTasksPerThread * pthreadpool_get_threads_count(pool);
  auto runTask = [](void *task, size_t) { (*static_cast<Call *>(task))(); };
  double seconds = sampleSeconds([&] {
    pthreadpool_parallelize_1d(pool, runTask, const_cast<Call *>(&task), tasks,
                               /*flags=*/0);
  });
  return workPerTask * double(tasks) / seconds;
}

Ceilings CeilingMeter::sample() {
  f32(); // Wakes the workers.
  return {read(), int8(), bf16(), f32()};
}
