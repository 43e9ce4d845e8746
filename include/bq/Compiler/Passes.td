#ifndef BQ_COMPILER_PASSES_TD
#define BQ_COMPILER_PASSES_TD

include "mlir/Pass/PassBase.td"

//===----------------------------------------------------------------------===//
// Steps of every CPU pipeline
//===----------------------------------------------------------------------===//

def InlinePass : Pass<"bq-inline", "::mlir::ModuleOp"> {
  let summary = "Inline the functions that take or return tensors or caches";
  let description = [{
    Weights are packed once only if their uses are in the function that names
    them, and the same goes for keeping a cache in scratch memory. Functions on
    buffers, such as kernels, stay shared.
  }];
}

def DecomposePass : Pass<"bq-decompose"> {
  let summary = "Decompose the upstream ops that have no lowering of their own";
  let description = [{
    Rewrites `linalg.softmax`, `linalg.pack` and `linalg.unpack` on tensors, and
    `math.clampf`.
  }];
  let dependentDialects = [
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect"
  ];
}

def CreateGlobalsPass : Pass<"bq-create-globals", "::mlir::ModuleOp"> {
  let summary = "Create the global of each tensor constant, in program order";
  let description = [{
    Bufferization then reuses these. Left to itself, it visits functions in an
    order that depends on their addresses, and the output would vary from run to
    run.
  }];
  let dependentDialects = ["::mlir::memref::MemRefDialect"];
}

def FreeBuffersPass : Pass<"bq-free-buffers", "::mlir::ModuleOp"> {
  let summary = "Free each buffer after its last use";
  let description = [{
    A buffer that stays in its block is freed right after its last use, in
    linear time. Only a function in which buffers change owners goes through
    upstream's ownership-based deallocation, unless it has a `memref.dealloc` of
    its own.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::bufferization::BufferizationDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"
  ];
}

def ExpandCopiesPass : Pass<"bq-expand-copies"> {
  let summary = "Expand strided copies and reshapes";
  let description = [{
    A `memref.copy` that is not a `memcpy` would lower to a call into MLIR's own
    runtime library, and so becomes a `linalg.copy`. A `memref.expand_shape`
    that splits one size into several dynamic ones, on which MLIR 22 crashes,
    becomes a `memref.reinterpret_cast`.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect"];
}

def ShareLoopsPass : Pass<"bq-share-loops", "::mlir::ModuleOp"> {
  let summary = "Compile the loops that are alike once";
  let description = [{
    Large linalg ops on buffers, and the `scf.for` and `scf.if` ops of public
    functions, become calls of one function if they have no results and differ
    only in their operands and float constants. Every layer of a model has the
    same loops, and LLVM is slow on a function that holds hundreds of them.
  }];
  let dependentDialects = ["::mlir::func::FuncDialect"];
}

def SetTargetPass : Pass<"bq-set-target", "::mlir::ModuleOp"> {
  let summary = "State the CPU and its extensions on each LLVM function";
  let description = [{
    A function that already names a CPU is left alone.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"host"}],
           "host, or an LLVM CPU name">
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

//===----------------------------------------------------------------------===//
// Steps toward a library's C interface
//===----------------------------------------------------------------------===//

def AddEntriesPass : Pass<"bq-add-entries", "::mlir::ModuleOp"> {
  let summary = "Give each public function a caller that only C calls";
  let description = [{
    Adds `@entry.f`, whose arguments are read-only, for each public `@f`. What
    the module defined becomes private and is renamed `@local.f`, so that no name
    of the user's can stand for one of the C library's.
  }];
  let dependentDialects = [
    "::mlir::bufferization::BufferizationDialect", "::mlir::func::FuncDialect"
  ];
}

def AddShapeFunctionsPass : Pass<"bq-add-shape-functions", "::mlir::ModuleOp"> {
  let summary = "Derive the dynamic sizes of each entry's results";
  let description = [{
    Adds `@shape.f` for each `@entry.f` that has such sizes. It returns them in
    order, given the entry's integer scalars and its tensors' dynamic sizes. A
    size that depends on anything else is an error.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

def CheckSizesPass : Pass<"bq-check-sizes", "::mlir::ModuleOp"> {
  let summary = "Assert that the sizes in public functions fit their ops";
  let description = [{
    Covers the ops on whole buffers: linalg, copies, casts, reshapes and
    subviews. The index of a single load or store is not checked.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::index::IndexDialect",
    "::mlir::scf::SCFDialect"
  ];
}

def ResultsToArgumentsPass : Pass<"bq-results-to-arguments", "::mlir::ModuleOp"> {
  let summary = "Let the caller of each public function allocate its results";
  let description = [{
    Each buffer result becomes a trailing argument. One that the function
    allocated, even if it then reshaped it, is computed in place; any other is
    copied. Nothing in the module may call a public function.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::memref::MemRefDialect"
  ];
}

#endif // BQ_COMPILER_PASSES_TD
