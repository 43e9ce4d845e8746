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

defvar BQ_GpuTarget = Option<"target", "target", "std::string", [{"vulkan"}],
                             "vulkan, or a GPU such as cuda:sm_90">;

def BQToGPUPass : Pass<"bq-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Lower to GPU kernels";
  let description = [{
    Replaces the ops that compute with calls to functions that choose among
    kernels and run them with `gpu.launch`. Kernels are in `gpu`, `vector` and
    `memref`, with LLVM's intrinsics for a target's own instructions. A matmul
    takes over the rounding of its input. Everything else stays on tensors, for
    upstream bufferization. A remark in the category `bq` says whether each
    matmul uses matrix instructions, and why not.
  }];
  let options = [BQ_GpuTarget];
  let dependentDialects = !listconcat(BQ_LoweredDialects, [
    "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::vector::VectorDialect"
  ]);
}

def LinalgToGPUPass : Pass<"bq-linalg-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Run each linalg op on buffers as a GPU kernel";
  let description = [{
    A thread computes one point of the parallel loops. A reduction over the
    innermost loop, of 64 terms or more, gets a workgroup if it has one f32 or
    i32 result that one op combines. Its terms are then summed in another order.
    An op that makes a vector of integers for the host to read stays on the host.
  }];
  let options = [BQ_GpuTarget];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"
  ];
}

def PlaceBuffersPass : Pass<"bq-place-buffers", "::mlir::ModuleOp"> {
  let summary = "Put buffers in device memory";
  let description = [{
    Every buffer is the device's, unless the host fills it and kernels only read
    it. Such a one is uploaded for each reader. Allocations, copies, weights,
    globals and the arguments of entries go through the runtime. Where the host
    touches a buffer of the device's, it gets a copy that the runtime keeps in
    step, which waits for the device.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::memref::MemRefDialect"
  ];
}

def OutlineKernelsPass : Pass<"bq-outline-kernels", "::mlir::ModuleOp"> {
  let summary = "Move launches into one module of kernels that take integers";
  let description = [{
    A buffer becomes an address and the sizes and strides that are dynamic, and
    its accesses go through pointers. Equal kernels become one. A `cf.assert` in
    a kernel leaves its message for the runtime, which fails the call at its
    end.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
    "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def LowerKernelsPass : Pass<"bq-lower-kernels", "::mlir::ModuleOp"> {
  let summary = "Lower kernels to NVVM, ROCDL or SPIR-V, and launches to calls";
  let description = [{
    Functions such as `math.exp` become polynomials, so that no device library
    is needed. For Vulkan, pointers become buffer device addresses, and a
    division is corrected to the nearest float.
  }];
  let options = [BQ_GpuTarget];
  let dependentDialects = [
    "::mlir::amdgpu::AMDGPUDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::func::FuncDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
    "::mlir::NVVM::NVVMDialect", "::mlir::ROCDL::ROCDLDialect",
    "::mlir::spirv::SPIRVDialect", "::mlir::vector::VectorDialect"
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
