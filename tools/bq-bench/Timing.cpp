//===- Timing.cpp - Samples on a machine with few cores -------------------===//

#include "Timing.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <sys/times.h>

#include <chrono>
#include <fstream>
#include <thread>

using namespace mlir::bq;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

double bench::sampleSeconds(const Call &call) {
  Clock::time_point start = Clock::now();
  std::chrono::duration<double> elapsed{};
  int calls = 0;
  for (; elapsed < 8ms; ++calls) {
    call();
    elapsed = Clock::now() - start;
  }
  return elapsed.count() / calls;
}

double bench::median(std::vector<double> samples) {
  llvm::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

static int countRunningThreads() {
  int running = 0;
  std::error_code error;
  for (llvm::sys::fs::directory_iterator task("/proc/self/task", error), end;
       task != end && !error; task.increment(error)) {
    // The line is `id (name) state ...`.
    if (auto stat = llvm::MemoryBuffer::getFileAsStream(task->path() + "/stat"))
      running += (*stat)->getBuffer().rsplit(") ").second.starts_with("R");
  }
  return running;
}

void bench::waitForIdleThreads() {
  while (countRunningThreads() > 1)
    std::this_thread::sleep_for(500us);
}

bench::LoadMeter::Reading bench::LoadMeter::read() {
  std::string label;
  int64_t user = 0, nice = 0, system = 0;
  std::ifstream("/proc/stat") >> label >> user >> nice >> system;
  tms own;
  int64_t elapsed = times(&own);
  return {elapsed, user + nice + system - own.tms_utime - own.tms_stime -
                       own.tms_cutime - own.tms_cstime};
}

double bench::LoadMeter::getOtherLoad() const {
  Reading now = read();
  return double(std::max<int64_t>(now.usedByOthers - start.usedByOthers, 0)) /
         double(std::max<int64_t>(now.elapsed - start.elapsed, 1));
}
