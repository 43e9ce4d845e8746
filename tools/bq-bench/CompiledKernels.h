//===- CompiledKernels.h - BlockQuant as a contender ------------*- C++ -*-===//
//
// Kernels are compiled to a shared library and called through its C interface,
// with the weights mapped from the file beside it.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_TOOLS_BQ_BENCH_COMPILEDKERNELS_H
#define BQ_TOOLS_BQ_BENCH_COMPILEDKERNELS_H

#include "Contender.h"
#include "bq/Dialect/BQ/IR/BQTypes.h"

namespace mlir::bq::bench {

struct KernelOptions {
  std::string target;
  std::string activations;
  unsigned threads;
};

struct CompiledMatmul {
  std::unique_ptr<Matmul> matmul;
  /// What the activations round to.
  Precision precision;
};

FailureOr<CompiledMatmul> compileMatmul(QuantizedType type,
                                        ArrayRef<uint8_t> bytes, int64_t copies,
                                        const KernelOptions &options);

/// The result runs on one thread.
FailureOr<Call> compileDequantize(QuantizedType type, ArrayRef<uint8_t> bytes,
                                  float *output, const KernelOptions &options);

/// The result runs on one thread.
FailureOr<Call> compileQuantize(QuantizedType type, const float *input,
                                uint8_t *output, const KernelOptions &options);

} // namespace mlir::bq::bench

#endif // BQ_TOOLS_BQ_BENCH_COMPILEDKERNELS_H
