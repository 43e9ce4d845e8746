#ifndef BQ_CONVERSION_PASSES_TD
#define BQ_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar BQ_LoweredDialects = [
  "::mlir::arith::ArithDialect", "::mlir::bufferization::BufferizationDialect",
  "::mlir::cf::ControlFlowDialect",
  "::mlir::func::FuncDialect", "::mlir::linalg::LinalgDialect",
  "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
  "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"
];

def QuantToBQPass : Pass<"convert-quant-to-bq"> {
  let summary = "Turn casts of upstream's uniform types into scaled weights";
  let description = [{
    A `quant.dcast` of a static matrix of 2- to 8-bit codes becomes a
    `bq.dequantize` of `bq.scale` ops, with its rows along the dimension that a
    contraction sums. A per-tensor `quant.qcast` of activations that is cast
    straight back becomes a `bq.fake_quantize`. Other casts are left for
    `--lower-quant-ops`. [Scales](Scales.md#from-upstream-quant) has the details.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::bq::BQDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::tensor::TensorDialect"
  ];
}

def BQToLinalgPass : Pass<"bq-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Lower to upstream linalg, following each declaration";
  let description = [{
    The reference lowering. A quantized tensor becomes a `tensor<NxBxi8>` of
    its rows' bytes, and each op becomes `linalg` on tensors. `bq.weight`
    becomes a call to the runtime's `bqrt_read_weight`. A cache becomes an `i64`
    handle that the runtime manages, and attention becomes loops over buffers.
  }];
  let dependentDialects = BQ_LoweredDialects;
}

def BQToVectorPass : Pass<"bq-to-vector", "::mlir::ModuleOp"> {
  let summary = "Lower to vectorized, threaded CPU kernels";
  let description = [{
    Replaces the ops that compute with calls to kernels in `scf`, `vector` and
    `memref`, one per format, shape and precision. A matmul's kernel takes over
    the rounding of its input, and any chain of elementwise `linalg` ops that
    alone reads its result. Everything else stays on tensors, for upstream
    bufferization. A remark in the category `bq` names each matmul's kernel,
    and why a faster one was refused.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"host"}],
           "host, or an LLVM CPU name">
  ];
  let dependentDialects = !listconcat(BQ_LoweredDialects, [
    "::mlir::LLVM::LLVMDialect",
    "::mlir::vector::VectorDialect"
  ]);
}

def VectorizeLinalgPass : Pass<"bq-vectorize-linalg", "::mlir::ModuleOp"> {
  let summary = "Fuse, thread and vectorize linalg ops on buffers";
  let description = [{
    Takes the ops of public functions whose first loop is parallel, whose maps
    are projected permutations, and in which some loop of static size is
    contiguous. A reduction along that loop is reordered. Adjacent ops that
    depend on each other only within a row share a kernel, and so do groups of
    ops that are alike.

    On vectors, `math.exp`, `math.tanh` and `math.erf` with `fastmath<afn>`
    become upstream's polynomials, in epilogues too.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"host"}],
           "host, or an LLVM CPU name">
  ];
  let dependentDialects = [
    "::mlir::bq::BQDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def BQToLLVMPass : Pass<"convert-bq-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lower threads and the weight arena to runtime calls";
  let description = [{
    One late step of the `bq-to-llvm` pipeline. `bq.parallel` passes its
    arguments to the runtime in a structure on the stack, and `bq.arena.view`
    becomes an offset from the arena's address.

    By default the module gets a constructor that checks the CPU, allocates the
    arena and runs `@bq.initialize`. With `library`, the arena belongs to the
    caller's context, and a failed `cf.assert` becomes the call's status.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"host"}],
           "The CPU that the constructor checks for">,
    Option<"library", "library", "bool", "false",
           "Lower for the runtime inside a compiled library">
  ];
  let dependentDialects = [
    "::mlir::func::FuncDialect",
    "::mlir::LLVM::LLVMDialect"
  ];
}

#endif // BQ_CONVERSION_PASSES_TD
