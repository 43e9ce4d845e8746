//===- X86Probes.cpp - Loops that saturate one part of a core -------------===//

#include "X86Probes.h"

using namespace mlir::bq;
using namespace mlir::bq::bench;

constexpr int kIterations = 20000;
/// Enough independent sums to hide a latency of six cycles on two pipes.
constexpr int kAccumulators = 13;
/// An ordinary number as an f32 and as two bf16, and small as four bytes.
constexpr uint32_t kOperand = 0x3D4C3E2B;

// Assembly, so that no compiler folds, reorders or spills the work. STEP adds
// products of registers 14 and 15 to register `\i`, and may use register 13.
// clang-format off
#define BQ_PEAK_LOOP(REG, STEP)                                                \
  [] {                                                                         \
    int count = kIterations;                                                   \
    asm volatile(".irp i, 0,1,2,3,4,5,6,7,8,9,10,11,12,14,15\n"                \
                 "vbroadcastss %1, %%" REG "\\i\n"                             \
                 ".endr\n"                                                     \
                 ".p2align 6\n"                                                \
                 "1:\n"                                                        \
                 ".irp i, 0,1,2,3,4,5,6,7,8,9,10,11,12\n" STEP "\n.endr\n"     \
                 "dec %0\n"                                                    \
                 "jnz 1b\n"                                                    \
                 "vzeroupper"                                                  \
                 : "+r"(count)                                                 \
                 : "m"(kOperand)                                               \
                 : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5",       \
                   "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12",  \
                   "xmm13", "xmm14", "xmm15");                                 \
  }
#define BQ_FUSED(REG, OPCODE)                                                  \
  BQ_PEAK_LOOP(REG, OPCODE " %%" REG "14, %%" REG "15, %%" REG "\\i")
// Without VNNI, a dot product that is exact in 32 bits takes three steps.
#define BQ_WIDENING(REG)                                                       \
  BQ_PEAK_LOOP(REG, "vpmaddubsw %%" REG "14, %%" REG "15, %%" REG "13\n"       \
                    "vpmaddwd %%" REG "14, %%" REG "13, %%" REG "13\n"         \
                    "vpaddd %%" REG "13, %%" REG "\\i, %%" REG "\\i")
// clang-format on

llvm::ArrayRef<PeakLoop> bench::getPeakLoops() {
  static const PeakLoop loops[] = {
      {"avx2", 1, 32, BQ_WIDENING("ymm")},
      {"avx512bw", 1, 64, BQ_WIDENING("zmm")},
      {"avxvnni", 1, 32, BQ_FUSED("ymm", "%{vex%} vpdpbusd")},
      {"avx512vnni", 1, 64, BQ_FUSED("zmm", "vpdpbusd")},
      {"avx512bf16", 2, 64, BQ_FUSED("zmm", "vdpbf16ps")},
      {"fma", 4, 32, BQ_FUSED("ymm", "vfmadd231ps")},
      {"avx512f", 4, 64, BQ_FUSED("zmm", "vfmadd231ps")},
  };
  return loops;
}

double PeakLoop::getOperations() const {
  return 2.0 * kIterations * kAccumulators * vectorBytes / operandBytes;
}

__attribute__((target_clones("avx512f", "avx2", "default"))) static void
readLines(const char *data, size_t bytes, size_t streams,
          size_t prefetchBytes) {
  using Line = uint64_t __attribute__((vector_size(64)));
  size_t stride = bytes / streams;
  Line sum = {};
  for (const char *first = data; first < data + stride; first += sizeof(Line)) {
    for (size_t stream = 0; stream < streams; ++stream) {
      const char *line = first + stream * stride;
      if (prefetchBytes != 0)
        __builtin_prefetch(line + prefetchBytes);
      sum ^= *reinterpret_cast<const Line *>(line);
    }
  }
  [[maybe_unused]] volatile Line used = sum;
}

void bench::readMemory(const char *data, size_t bytes, size_t streams,
                       size_t prefetchBytes) {
  readLines(data, bytes, streams, prefetchBytes);
}
