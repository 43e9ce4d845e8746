//===- KernelsToSPIRV.cpp - Kernels for Vulkan ----------------------------===//
//
// Upstream converts arithmetic and control flow. What ties a kernel to its
// device is done here: a pointer is a buffer device address, or an offset in
// the workgroup's one array of words, and arguments are push constants.
//
//===----------------------------------------------------------------------===//

#include "GPUToDevice/Lowerings.h"
#include "bq/Conversion/DeviceModule.h"
#include "bq/Conversion/Emitter.h"
#include "bq/Runtime/GpuProgram.h"
#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/IndexToSPIRV/IndexToSPIRV.h"
#include "mlir/Conversion/MathToSPIRV/MathToSPIRV.h"
#include "mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h"
#include "mlir/Conversion/UBToSPIRV/UBToSPIRV.h"
#include "mlir/Conversion/VectorToSPIRV/VectorToSPIRV.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::bq;
using spirv::Capability;
using spirv::StorageClass;

namespace {

/// Adds the variables that kernels share.
struct Shader {
  explicit Shader(spirv::ModuleOp module);

  ImplicitLocOpBuilder b;
  spirv::GlobalVariableOp group, thread, constants;
};

class KernelConverter {
public:
  KernelConverter(Shader &shader, gpu::GPUFuncOp kernel, int64_t sharedBytes);

private:
  Val loadElement(spirv::GlobalVariableOp variable, ArrayRef<Val> indices);
  Val getConstant(int64_t index);
  Val getId(spirv::GlobalVariableOp builtin);
  Value toPointer(Val address, Type type);
  Val loadFrom(Val address, Type type, uint64_t alignment);

  Val getAddress(Value pointer);
  Value getSharedWord(Val address, int64_t word);
  Val convert(LLVM::LoadOp op);
  void convert(LLVM::StoreOp op);
  void guardResults(scf::ForOp loop);
  void convertOp(Operation *op);

  Shader &shader;
  spirv::GlobalVariableOp shared;
  spirv::FuncOp function;
  Emitter b;
};

} // namespace

Shader::Shader(spirv::ModuleOp module)
    : b(ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody())) {
  Type id = spirv::PointerType::get(VectorType::get(3, b.getI32Type()),
                                    StorageClass::Input);
  group = spirv::GlobalVariableOp::create(b, id, "bq_group",
                                          spirv::BuiltIn::WorkgroupId);
  thread = spirv::GlobalVariableOp::create(b, id, "bq_thread",
                                           spirv::BuiltIn::LocalInvocationId);
  Type words = spirv::ArrayType::get(b.getI64Type(), BQRT_PUSH_CONSTANTS,
                                     /*stride=*/8);
  Type block =
      spirv::StructType::get(words, /*offsetInfo=*/0, {},
                             {{spirv::Decoration::Block, b.getUnitAttr()}});
  constants = spirv::GlobalVariableOp::create(
      b, spirv::PointerType::get(block, StorageClass::PushConstant),
      "bq_constants");
}

Val KernelConverter::loadElement(spirv::GlobalVariableOp variable,
                                 ArrayRef<Val> indices) {
  return b.wrap(spirv::LoadOp::create(
      b,
      spirv::AccessChainOp::create(b, spirv::AddressOfOp::create(b, variable),
                                   llvm::to_vector_of<Value>(indices))));
}

Val KernelConverter::getConstant(int64_t index) {
  Val member = b.wrap(spirv::ConstantOp::getZero(b.i32, b.getLoc(), b));
  return loadElement(shader.constants,
                     {member, b.constant(b.i32, double(index))});
}

Val KernelConverter::getId(spirv::GlobalVariableOp builtin) {
  return loadElement(builtin, b.constant(b.i32, 0)).to(b.getIndexType());
}

Value KernelConverter::toPointer(Val address, Type type) {
  return spirv::ConvertUToPtrOp::create(
      b, spirv::PointerType::get(type, StorageClass::PhysicalStorageBuffer),
      Value(address));
}

static spirv::MemoryAccessAttr getAligned(Builder &b) {
  return b.getAttr<spirv::MemoryAccessAttr>(spirv::MemoryAccess::Aligned);
}

Val KernelConverter::loadFrom(Val address, Type type, uint64_t alignment) {
  return b.wrap(spirv::LoadOp::create(b, toPointer(address, type),
                                      getAligned(b),
                                      b.getI32IntegerAttr(int32_t(alignment))));
}

Val KernelConverter::getAddress(Value pointer) {
  if (auto cast = pointer.getDefiningOp<LLVM::IntToPtrOp>())
    return b.wrap(cast.getArg());
  auto step = pointer.getDefiningOp<LLVM::GEPOp>();
  if (!step)
    return b.constant(b.getI64Type(), 0);
  auto offset = step.getIndices()[0];
  Val base = getAddress(step.getBase());
  return isa<Value>(offset) ? base + b.wrap(cast<Value>(offset))
                            : base + cast<IntegerAttr>(offset).getInt();
}

static bool isShared(Value pointer) {
  return cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() ==
         kSharedAddressSpace;
}

Value KernelConverter::getSharedWord(Val address, int64_t word) {
  return spirv::AccessChainOp::create(b, spirv::AddressOfOp::create(b, shared),
                                      Value((address.to(b.i32) >> 2) + word));
}

/// Workgroup memory holds only 32-bit elements.
Val KernelConverter::convert(LLVM::LoadOp op) {
  Val address = getAddress(op.getAddr());
  if (!isShared(op.getAddr()))
    return loadFrom(address, op.getType(), *op.getAlignment());
  auto vector = dyn_cast<VectorType>(op.getType());
  SmallVector<Value> elements;
  for (int64_t word : llvm::seq(vector ? vector.getNumElements() : 1))
    elements.push_back(
        b.wrap(spirv::LoadOp::create(b, getSharedWord(address, word)))
            .as(getElementTypeOrSelf(op.getType())));
  return vector ? b.emit<vector::FromElementsOp>(vector, elements)
                : b.wrap(elements.front());
}

void KernelConverter::convert(LLVM::StoreOp op) {
  Val address = getAddress(op.getAddr()), value = b.wrap(op.getValue());
  if (!isShared(op.getAddr())) {
    spirv::StoreOp::create(b, toPointer(address, value.getType()), value,
                           getAligned(b),
                           b.getI32IntegerAttr(int32_t(*op.getAlignment())));
    return;
  }
  auto vector = dyn_cast<VectorType>(value.getType());
  for (int64_t word : llvm::seq(vector ? vector.getNumElements() : 1)) {
    Val element =
        vector ? b.emit<vector::ExtractOp>(Value(value), word) : value;
    spirv::StoreOp::create(b, getSharedWord(address, word), element.as(b.i32));
  }
}

/// Upstream leaves the results of a loop that never runs undefined.
void KernelConverter::guardResults(scf::ForOp loop) {
  Val runs = b.wrap(loop.getLowerBound()) < b.wrap(loop.getUpperBound());
  if (matchPattern(Value(runs), m_One()))
    return;
  b.setInsertionPointAfter(loop);
  for (auto [result, initial] : llvm::zip(loop.getResults(), loop.getInits())) {
    auto chosen = arith::SelectOp::create(b, runs, result, initial);
    result.replaceAllUsesExcept(chosen, chosen);
  }
}

void KernelConverter::convertOp(Operation *op) {
  b.setInsertionPoint(op);
  auto replace = [&](Value value) {
    op->getResult(0).replaceAllUsesWith(value);
    op->erase();
  };
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](gpu::ThreadIdOp) { replace(getId(shader.thread)); })
      .Case([&](gpu::BlockIdOp) {
        replace(getId(shader.group) + getConstant(0).to(b.getIndexType()));
      })
      .Case([&](gpu::ShuffleOp shuffle) {
        replace(spirv::GroupNonUniformShuffleXorOp::create(
            b, spirv::Scope::Subgroup, shuffle.getValue(),
            shuffle.getOffset()));
      })
      .Case([&](math::Exp2Op exp) {
        replace(spirv::GLExp2Op::create(b, exp.getOperand()));
      })
      .Case([&](LLVM::LoadOp load) { replace(convert(load)); })
      .Case([&](LLVM::StoreOp store) {
        convert(store);
        op->erase();
      })
      .Case([&](gpu::BarrierOp) {
        spirv::ControlBarrierOp::create(
            b, spirv::Scope::Workgroup, spirv::Scope::Workgroup,
            spirv::MemorySemantics::AcquireRelease |
                spirv::MemorySemantics::WorkgroupMemory);
        op->erase();
      })
      .Case([&](gpu::ReturnOp) {
        spirv::ReturnOp::create(b);
        op->erase();
      })
      .Case([&](scf::ForOp loop) { guardResults(loop); });
}

static spirv::FuncOp createFunction(Shader &shader, gpu::GPUFuncOp kernel) {
  auto function = spirv::FuncOp::create(shader.b, kernel.getName(),
                                        shader.b.getFunctionType({}, {}));
  function.addEntryBlock();
  return function;
}

static spirv::GlobalVariableOp
createShared(Shader &shader, gpu::GPUFuncOp kernel, int64_t bytes) {
  Type words = spirv::ArrayType::get(shader.b.getI32Type(),
                                     std::max<int64_t>(bytes / 4, 1));
  return spirv::GlobalVariableOp::create(
      shader.b, spirv::PointerType::get(words, StorageClass::Workgroup),
      (kernel.getName() + ".shared").str());
}

KernelConverter::KernelConverter(Shader &shader, gpu::GPUFuncOp kernel,
                                 int64_t sharedBytes)
    : shader(shader), shared(createShared(shader, kernel, sharedBytes)),
      function(createFunction(shader, kernel)),
      b(kernel.getLoc(), &function.front()) {
  for (BlockArgument argument : kernel.getArguments()) {
    int64_t index = argument.getArgNumber();
    argument.replaceAllUsesWith(
        kernel.getNumArguments() < BQRT_PUSH_CONSTANTS
            ? getConstant(1 + index)
            : loadFrom(getConstant(1) + index * 8, argument.getType(), 8));
  }
  SmallVector<Operation *> ops;
  kernel.getBody().walk([&](Operation *op) { ops.push_back(op); });
  function.front().getOperations().splice(function.front().end(),
                                          kernel.front().getOperations());
  for (Operation *op : ops)
    convertOp(op);
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() > 0 && isOpTriviallyDead(op))
      op->erase();
  });

  spirv::EntryPointOp::create(
      shader.b, spirv::ExecutionModel::GLCompute, function,
      {SymbolRefAttr::get(shader.group), SymbolRefAttr::get(shader.thread),
       SymbolRefAttr::get(shader.constants), SymbolRefAttr::get(shared)});
  spirv::ExecutionModeOp::create(shader.b, function,
                                 spirv::ExecutionMode::LocalSize,
                                 *kernel.getKnownBlockSize());
  spirv::ExecutionModeOp::create(shader.b, function,
                                 spirv::ExecutionMode::RoundingModeRTE, 16);
  for (int32_t width : {16, 32})
    spirv::ExecutionModeOp::create(
        shader.b, function, spirv::ExecutionMode::SignedZeroInfNanPreserve,
        width);
}

/// What the runtime asks of every device, and f64 if the module has any.
static spirv::VerCapExtAttr getRequirements(gpu::GPUModuleOp module) {
  SmallVector<Capability> capabilities{
      Capability::Shader,
      Capability::Int8,
      Capability::Int16,
      Capability::Int64,
      Capability::Float16,
      Capability::StorageBuffer8BitAccess,
      Capability::StorageBuffer16BitAccess,
      Capability::PhysicalStorageBufferAddresses,
      Capability::GroupNonUniformShuffle,
      Capability::RoundingModeRTE,
      Capability::SignedZeroInfNanPreserve};
  WalkResult search = module.walk([](Operation *op) {
    return llvm::any_of(op->getResultTypes(), std::mem_fn(&Type::isF64))
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  if (search.wasInterrupted())
    capabilities.push_back(Capability::Float64);
  return spirv::VerCapExtAttr::get(spirv::Version::V_1_5, capabilities, {},
                                   module.getContext());
}

static LogicalResult convertArithmetic(spirv::ModuleOp module) {
  MLIRContext *context = module.getContext();
  auto environment = spirv::TargetEnvAttr::get(
      *module.getVceTriple(), spirv::getDefaultResourceLimits(context));
  SPIRVConversionOptions options;
  options.use64bitIndex = true;
  SPIRVTypeConverter converter(environment, options);
  // Arithmetic has left bf16 alone, so its bits will do.
  converter.addConversion(
      [&](BFloat16Type) -> Type { return IntegerType::get(context, 16); });
  ScfToSPIRVContext loops;
  RewritePatternSet patterns(context);
  arith::populateArithToSPIRVPatterns(converter, patterns);
  index::populateIndexToSPIRVPatterns(converter, patterns);
  ub::populateUBToSPIRVConversionPatterns(converter, patterns);
  populateMathToSPIRVPatterns(converter, patterns);
  populateSCFToSPIRVPatterns(converter, loops, patterns);
  populateVectorToSPIRVPatterns(converter, patterns);
  ConversionTarget target(*context);
  // Upstream also has patterns that give OpenCL's ops.
  target.addDynamicallyLegalDialect<spirv::SPIRVDialect>([](Operation *op) {
    return !op->getName().stripDialect().starts_with("CL.");
  });
  if (failed(applyFullConversion(module, target, std::move(patterns))))
    return failure();

  // Without this, a driver may fuse and reorder at will.
  module.walk([&](Operation *op) {
    if (isa<spirv::FAddOp, spirv::FSubOp, spirv::FMulOp, spirv::FDivOp>(op))
      op->setAttr("no_contraction", UnitAttr::get(context));
  });
  return success();
}

LogicalResult bq::convertToSPIRV(gpu::GPUModuleOp module,
                                 const llvm::StringMap<int64_t> &sharedBytes) {
  auto old = llvm::to_vector(llvm::make_pointer_range(*module.getBody()));
  auto b = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto result = spirv::ModuleOp::create(
      b, spirv::AddressingModel::PhysicalStorageBuffer64,
      spirv::MemoryModel::GLSL450, getRequirements(module));
  Shader shader(result);
  for (auto kernel : module.getOps<gpu::GPUFuncOp>())
    KernelConverter(shader, kernel, sharedBytes.lookup(kernel.getName()));
  for (Operation *op : old)
    op->erase();
  return convertArithmetic(result);
}
