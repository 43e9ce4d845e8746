//===- Passes.h - The pipelines and their own passes ------------*- C++ -*-===//

#ifndef BQ_COMPILER_PASSES_H
#define BQ_COMPILER_PASSES_H

#include "bq/Target/GpuTarget.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::bq {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "bq/Compiler/Passes.h.inc"

/// What `bq-add-entries` and `bq-add-shape-functions` put before a name.
inline constexpr StringLiteral kEntryPrefix = "entry.";
inline constexpr StringLiteral kShapePrefix = "shape.";

/// The target that lowers through `bq-to-linalg`.
inline constexpr StringLiteral kReferenceTarget = "reference";

struct PipelineOptions {
  bool isForGpu() const { return GpuTarget::isGpuName(target); }
  /// The name that `CpuTarget` knows. Reference code and a GPU's host code run
  /// on any CPU.
  std::string getCpu() const {
    return target == kReferenceTarget || isForGpu() ? "generic" : target;
  }

  std::string target;
  /// Whether the result is a library with a C interface, or is for a JIT.
  bool library = false;
  /// The `type` of `bq-round-activations`. With `f32`, nothing is rounded.
  std::string activations = "f32";
};

/// The start of `bq-to-llvm`, which lowers upstream's `quant`. After it,
/// functions have the types that their callers see.
void buildQuantPipeline(OpPassManager &pm, const PipelineOptions &options);

/// The middle, after which `@bq.initialize` holds all that reads files.
void buildHoistingPipeline(OpPassManager &pm, const PipelineOptions &options);

/// The rest, which ends in the LLVM dialect.
void buildLoweringPipeline(OpPassManager &pm, const PipelineOptions &options);

/// Its two halves. Between them, a GPU's kernels must leave the module.
void buildKernelPipeline(OpPassManager &pm, const PipelineOptions &options);
void buildHostPipeline(OpPassManager &pm, const PipelineOptions &options);

/// Runs one of those, and verifies only its result: doing so after each pass
/// would take as long as the passes do. A sanitized build does it all the same.
LogicalResult
lowerToLLVM(ModuleOp module, const PipelineOptions &options,
            decltype(buildLoweringPipeline) build = buildLoweringPipeline);

void registerPipelines();

} // namespace mlir::bq

#endif // BQ_COMPILER_PASSES_H
