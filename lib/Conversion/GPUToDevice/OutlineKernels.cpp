//===- OutlineKernels.cpp - Kernels that take only integers ---------------===//
//
// Every device can follow a 64-bit address, so this is where buffers end. It
// spares Vulkan its bindings, whose size is limited, and lets one runtime
// launch any kernel.
//
//===----------------------------------------------------------------------===//

#include "Emit/Buffers.h"
#include "GPUToDevice/Addresses.h"
#include "bq/Conversion/DeviceModule.h"
#include "bq/Conversion/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::bq {
#define GEN_PASS_DEF_OUTLINEKERNELSPASS
#include "bq/Conversion/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

static constexpr StringLiteral kSharedMemoryName = "bq_shared";

namespace {

/// The kernels of a module.
struct Device {
  explicit Device(ModuleOp host);

  /// Returns the kernel that is equal to `kernel`, which it consumes.
  gpu::GPUFuncOp add(gpu::GPUFuncOp kernel);

  SymbolTable hostSymbols;
  gpu::GPUModuleOp module;
  SymbolTable symbols;
  llvm::StringMap<gpu::GPUFuncOp> kernels;
};

class Outliner {
public:
  Outliner(Device &device, gpu::LaunchOp launch);

  LogicalResult run();

private:
  struct Buffer {
    Value pointer;
    SmallVector<Val> sizes, strides;
  };

  /// Gives a scalar of the host's to the kernel.
  Val pass(Value value);
  Buffer passBuffer(Value buffer);
  Value toPointer(Val address);
  Value advance(Value pointer, Val bytes);
  Buffer getDense(Value pointer, SmallVector<Val> sizes);

  Value locate(Value buffer, ValueRange indices);
  Value load(Value pointer, Type type, std::optional<uint64_t> alignment);
  void store(Value value, Value pointer, std::optional<uint64_t> alignment);
  void lower(cf::AssertOp op);
  LogicalResult lower(Operation *op);

  Device &device;
  gpu::LaunchOp launch;
  gpu::GPUFuncOp kernel;
  Emitter host, b;
  SmallVector<Value> operands;
  DenseMap<Value, Buffer> buffers;
};

} // namespace

static gpu::GPUModuleOp createDeviceModule(ModuleOp host) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(host.getLoc(), host.getBody());
  host->setAttr(gpu::GPUDialect::getContainerModuleAttrName(), b.getUnitAttr());
  auto module = gpu::GPUModuleOp::create(b, kDeviceModuleName);
  b.setInsertionPointToStart(module.getBody());
  LLVM::GlobalOp::create(b, LLVM::LLVMArrayType::get(b.getI8Type(), 0),
                         /*isConstant=*/false, LLVM::Linkage::External,
                         kSharedMemoryName, Attribute(), /*alignment=*/128,
                         kSharedAddressSpace);
  return module;
}

Device::Device(ModuleOp host)
    : hostSymbols(host), module(createDeviceModule(host)), symbols(module) {}

gpu::GPUFuncOp Device::add(gpu::GPUFuncOp kernel) {
  std::string text;
  llvm::raw_string_ostream os(text);
  kernel.print(os, OpPrintingFlags().printGenericOpForm());
  auto [entry, isNew] = kernels.try_emplace(text, kernel);
  if (isNew)
    symbols.insert(kernel);
  else
    kernel.erase();
  return entry->second;
}

static gpu::GPUFuncOp createKernel(gpu::LaunchOp launch) {
  ImplicitLocOpBuilder b(launch.getLoc(), launch.getContext());
  auto kernel = gpu::GPUFuncOp::create(b, *launch.getFunction(),
                                       b.getFunctionType({}, {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  kernel->setAttr(kOccupancyAttrName, launch->getAttr(kOccupancyAttrName));
  kernel.setKnownBlockSize(
      {{int32_t(*getConstantIntValue(launch.getBlockSizeX())), 1, 1}});
  return kernel;
}

Outliner::Outliner(Device &device, gpu::LaunchOp launch)
    : device(device), launch(launch), kernel(createKernel(launch)),
      host(launch), b(launch.getLoc(), &kernel.front()) {}

//===----------------------------------------------------------------------===//
// Arguments
//===----------------------------------------------------------------------===//

Val Outliner::pass(Value value) {
  if (TypedAttr constant; matchPattern(value, m_Constant(&constant)))
    return b.constant(constant);
  Type type = value.getType(), word = b.getI64Type();
  Val argument = b.wrap(kernel.front().addArgument(word, b.getLoc()));
  if (!type.isFloat()) {
    operands.push_back(host.wrap(value).to(word));
    return argument.to(type);
  }
  Type bits = b.getIntegerType(type.getIntOrFloatBitWidth());
  operands.push_back(host.wrap(value).as(bits).to(word));
  return argument.to(bits).as(type);
}

Value Outliner::toPointer(Val address) {
  return LLVM::IntToPtrOp::create(
      b, b.getType<LLVM::LLVMPointerType>(kGlobalAddressSpace),
      Value(address.to(b.getI64Type())));
}

Outliner::Buffer Outliner::getDense(Value pointer, SmallVector<Val> sizes) {
  SmallVector<Val> strides(sizes.size(), b.index(1));
  for (size_t dim = sizes.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * sizes[dim];
  return {pointer, std::move(sizes), strides};
}

Outliner::Buffer Outliner::passBuffer(Value buffer) {
  Strided strided = Strided::get(host, buffer);
  auto passAll = [&](ArrayRef<Val> values) {
    return llvm::map_to_vector(values, [&](Val value) { return pass(value); });
  };
  Value pointer =
      toPointer(pass(getBaseAddress(host, buffer) +
                     strided.offset * getElementBytes(buffer.getType())));
  SmallVector<Val> sizes = passAll(strided.sizes);
  if (cast<MemRefType>(buffer.getType()).getLayout().isIdentity())
    return getDense(pointer, sizes);
  return {pointer, sizes, passAll(strided.strides)};
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

Value Outliner::advance(Value pointer, Val bytes) {
  // On its own, a constant can become part of the instruction.
  auto sum = Value(bytes).getDefiningOp<arith::AddIOp>();
  if (sum && matchPattern(sum.getRhs(), m_Constant()))
    return advance(advance(pointer, b.wrap(sum.getLhs())),
                   b.wrap(sum.getRhs()));
  return b.createOrFold<LLVM::GEPOp>(pointer.getType(), b.i8, pointer,
                                     ValueRange(bytes.to(b.getI64Type())));
}

Value Outliner::locate(Value buffer, ValueRange indices) {
  const Buffer &known = buffers.at(buffer);
  Val offset = b.index(0);
  for (auto [index, stride] : llvm::zip(indices, known.strides))
    offset = offset + b.wrap(index) * stride;
  return advance(known.pointer, offset * getElementBytes(buffer.getType()));
}

/// Memory holds neither an index nor a single bit, and SPIR-V has no bf16.
static Type getStoredElement(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (element.isFloat() && !element.isBF16())
    return element;
  return IntegerType::get(type.getContext(), getElementBytes(type) * 8);
}

Value Outliner::load(Value pointer, Type type,
                     std::optional<uint64_t> alignment) {
  Type element = getElementTypeOrSelf(type), stored = getStoredElement(type);
  auto vector = dyn_cast<VectorType>(type);
  Val value = b.wrap(
      LLVM::LoadOp::create(b, vector ? vector.clone(stored) : stored, pointer,
                           alignment.value_or(getElementBytes(type))));
  return element.isBF16() ? value.as(element) : value.to(element);
}

void Outliner::store(Value value, Value pointer,
                     std::optional<uint64_t> alignment) {
  Type stored = getStoredElement(value.getType());
  LLVM::StoreOp::create(
      b,
      getElementTypeOrSelf(value).isBF16() ? b.wrap(value).as(stored)
                                           : b.wrap(value).to(stored),
      pointer, alignment.value_or(getElementBytes(value.getType())));
}

/// Stores the host's address of the message where the runtime will look.
void Outliner::lower(cf::AssertOp op) {
  std::string text = op.getMsg().str() + '\0';
  ImplicitLocOpBuilder detached(op.getLoc(), op.getContext());
  auto global = LLVM::GlobalOp::create(
      detached, LLVM::LLVMArrayType::get(b.i8, text.size()),
      /*isConstant=*/true, LLVM::Linkage::Private, "bq.message",
      b.getStringAttr(text));
  device.hostSymbols.insert(global);
  Val message = pass(LLVM::PtrToIntOp::create(
      host, b.getI64Type(), Value(LLVM::AddressOfOp::create(host, global))));
  Val failure = pass(callRuntime(host, op.getLoc(), device.hostSymbols,
                                 "bqrt_gpu_watch", {}, b.getI64Type()));
  Val holds = b.wrap(op.getArg());
  b.when(holds ^ holds.like(1),
         [&] { store(message, toPointer(failure), std::nullopt); });
}

/// Replaces the uses of an op that involves buffers, unless it gives one.
LogicalResult Outliner::lower(Operation *op) {
  b.setInsertionPoint(op);
  auto replace = [&](Value value) {
    op->getResult(0).replaceAllUsesWith(value);
  };
  auto define = [&](Buffer buffer) {
    buffers[op->getResult(0)] = std::move(buffer);
  };
  bool isKnown = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case<memref::LoadOp, vector::LoadOp>([&](auto access) {
        replace(load(locate(op->getOperand(0), access.getIndices()),
                     access.getType(), access.getAlignment()));
      })
      .Case<memref::StoreOp, vector::StoreOp>([&](auto access) {
        store(op->getOperand(0), locate(op->getOperand(1), access.getIndices()),
              access.getAlignment());
      })
      .Case([&](memref::ViewOp view) {
        isKnown = view.getType().hasStaticShape();
        define(getDense(
            advance(buffers.at(view.getSource()).pointer,
                    b.wrap(view.getByteShift())),
            llvm::map_to_vector(view.getType().getShape(),
                                [&](int64_t n) { return b.index(n); })));
      })
      .Case([&](gpu::DynamicSharedMemoryOp) {
        define(getDense(
            LLVM::AddressOfOp::create(
                b, b.getType<LLVM::LLVMPointerType>(kSharedAddressSpace),
                kSharedMemoryName),
            {b.index(0)}));
      })
      .Case([&](memref::CastOp cast) { define(buffers.at(cast.getSource())); })
      .Case([&](memref::DimOp dim) {
        std::optional<int64_t> index = dim.getConstantIndex();
        if ((isKnown = index.has_value()))
          replace(buffers.at(dim.getSource()).sizes[*index]);
      })
      .Case([&](memref::ExtractAlignedPointerAsIndexOp extract) {
        replace(b.emit<LLVM::PtrToIntOp>(
                     b.getI64Type(), buffers.at(extract.getSource()).pointer)
                    .to(b.getIndexType()));
      })
      .Case([&](cf::AssertOp check) { lower(check); })
      .Default([&](Operation *) { isKnown = false; });
  return isKnown ? success() : op->emitOpError("cannot run in a GPU kernel");
}

LogicalResult Outliner::run() {
  Region &body = launch.getBody();
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(body, captured);
  for (Value value : captured)
    if (!isa<MemRefType>(value.getType()) &&
        !value.getType().isIntOrIndexOrFloat() &&
        !matchPattern(value, m_Constant())) {
      kernel.erase();
      return launch.emitError("a GPU kernel cannot use a ") << value.getType();
    }
  for (Value value : captured) {
    if (isa<MemRefType>(value.getType()))
      buffers[value] = passBuffer(value);
    else
      replaceAllUsesInRegionWith(value, pass(value), body);
  }
  launch.getBlockIds().x.replaceAllUsesWith(
      gpu::BlockIdOp::create(b, gpu::Dimension::x));
  launch.getThreadIds().x.replaceAllUsesWith(
      gpu::ThreadIdOp::create(b, gpu::Dimension::x));
  body.front().getTerminator()->erase();
  kernel.front().getOperations().splice(kernel.front().end(),
                                        body.front().getOperations());
  gpu::ReturnOp::create(b);

  SmallVector<Operation *> ops;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto isBuffer = llvm::IsaPred<BaseMemRefType>;
    if (isa<cf::AssertOp, CallOpInterface>(op) ||
        llvm::any_of(op->getOperandTypes(), isBuffer) ||
        llvm::any_of(op->getResultTypes(), isBuffer))
      ops.push_back(op);
  });
  if (llvm::any_of(ops, [&](Operation *op) { return failed(lower(op)); })) {
    kernel.erase();
    return failure();
  }
  for (Operation *op : llvm::reverse(ops))
    op->erase();

  kernel.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != kernel && isOpTriviallyDead(op))
      op->erase();
  });
  SmallVector<Value> used;
  for (auto [argument, operand] :
       llvm::zip(kernel.front().getArguments(), operands))
    if (!argument.use_empty())
      used.push_back(operand);
  kernel.front().eraseArguments(std::mem_fn(&BlockArgument::use_empty));
  kernel.setFunctionType(b.getFunctionType(ValueRange(used).getTypes(), {}));
  gpu::LaunchFuncOp::create(host, device.add(kernel),
                            launch.getGridSizeOperandValues(),
                            launch.getBlockSizeOperandValues(),
                            launch.getDynamicSharedMemorySize(), used);
  launch.erase();
  return success();
}

namespace {
struct OutlineKernels : bq::impl::OutlineKernelsPassBase<OutlineKernels> {
  LogicalResult run(ModuleOp module) {
    SmallVector<gpu::LaunchOp> launches;
    module.walk([&](gpu::LaunchOp op) { launches.push_back(op); });
    Device device(module);
    for (gpu::LaunchOp launch : launches) {
      if (!launch->hasAttr(kOccupancyAttrName) || !launch.getFunction() ||
          !getConstantIntValue(launch.getBlockSizeX()))
        return launch.emitOpError("is not one of BlockQuant's own kernels");
      if (failed(Outliner(device, launch).run()))
        return failure();
    }
    return success();
  }

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }
};
} // namespace
