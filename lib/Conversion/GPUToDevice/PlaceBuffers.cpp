//===- PlaceBuffers.cpp - Puts buffers in device memory -------------------===//
//
// A buffer of the device's keeps its type, and its descriptor holds a device
// address. So views, sizes and control flow lower as they do on a CPU, and only
// what touches a buffer's elements needs to know where they are.
//
//===----------------------------------------------------------------------===//

#include "Emit/Buffers.h"
#include "GPUToDevice/Addresses.h"
#include "bq/Conversion/DeviceModule.h"
#include "bq/Conversion/Emitter.h"
#include "bq/Conversion/Passes.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::bq {
#define GEN_PASS_DEF_PLACEBUFFERSPASS
#include "bq/Conversion/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

namespace {

class Placement {
public:
  explicit Placement(ModuleOp module)
      : module(module), symbols(module), converter(module.getContext()) {}

  LogicalResult run();

private:
  /// What is done to a buffer that the host may be able to keep.
  struct Uses {
    bool isWritten = false;
    /// By launches, and by calls of functions that launch.
    SmallVector<OpOperand *> readers;
  };

  bool isRuntimeCall(Operation *op);
  bool touchesOnHost(OpOperand &use);
  bool isOnlyRead(OpOperand &use);
  bool collectUses(Value buffer, Uses &uses);
  bool isOnHost(Value buffer);

  Val call(Emitter &b, StringRef name, ArrayRef<Val> arguments);
  void tell(Emitter &b, StringRef name, ArrayRef<Val> arguments);
  Value withAddress(Value buffer, Val address);
  Value relocate(Emitter &b, Value buffer, StringRef how, ArrayRef<Val> more);

  LogicalResult place(Operation *allocation);
  void placeResident(Operation *op);
  void importArguments(func::FuncOp entry);
  void lowerOnHost(Operation *op);

  ModuleOp module;
  SymbolTable symbols;
  LLVMTypeConverter converter;
  DenseSet<Value> hostBuffers;
  DenseMap<Value, bool> readOnlyArguments;
  /// The size of each, by its offset or its name.
  llvm::MapVector<std::pair<Attribute, int64_t>, int64_t> residents;
};

} // namespace

static bool isInKernel(Operation *op) {
  return op->getParentOfType<gpu::LaunchOp>() != nullptr;
}

/// The bytes from a buffer's base address to the end of its last element.
static Val getExtent(Emitter &b, Value buffer) {
  Strided strided = Strided::get(b, buffer);
  Val last = strided.offset, isEmpty = b.constant(b.getI1Type(), 0);
  for (auto [size, stride] : llvm::zip(strided.sizes, strided.strides)) {
    last = last + (size - 1) * stride;
    isEmpty = isEmpty | isEqual(size, b.index(0));
  }
  return select(isEmpty, b.index(0),
                (last + 1) * getElementBytes(buffer.getType()));
}

//===----------------------------------------------------------------------===//
// Who touches a buffer
//===----------------------------------------------------------------------===//

bool Placement::isRuntimeCall(Operation *op) {
  auto call = dyn_cast<func::CallOp>(op);
  return call && symbols.lookup<func::FuncOp>(call.getCallee()).isExternal();
}

bool Placement::touchesOnHost(OpOperand &use) {
  Operation *op = use.getOwner();
  return !isInKernel(op) && !isa<memref::CopyOp>(op) &&
         (isRuntimeCall(op) || hasEffect<MemoryEffects::Read>(op, use.get()) ||
          hasEffect<MemoryEffects::Write>(op, use.get()));
}

bool Placement::isOnlyRead(OpOperand &use) {
  auto allAreOnlyRead = [&](Value buffer) {
    return llvm::all_of(buffer.getUses(),
                        [&](OpOperand &other) { return isOnlyRead(other); });
  };
  Operation *op = use.getOwner();
  if (auto view = dyn_cast<ViewLikeOpInterface>(op))
    return allAreOnlyRead(view.getViewDest());
  auto call = dyn_cast<func::CallOp>(op);
  if (!call)
    return isa<memref::DimOp>(op) ||
           hasSingleEffect<MemoryEffects::Read>(op, use.get());
  if (isRuntimeCall(op))
    return false;
  Value argument = symbols.lookup<func::FuncOp>(call.getCallee())
                       .getArgument(use.getOperandNumber());
  if (readOnlyArguments.try_emplace(argument, false).second) {
    bool result = allAreOnlyRead(argument);
    readOnlyArguments[argument] = result;
  }
  return readOnlyArguments[argument];
}

/// Returns false if the buffer must be the device's.
bool Placement::collectUses(Value buffer, Uses &uses) {
  return llvm::all_of(buffer.getUses(), [&](OpOperand &use) {
    Operation *op = use.getOwner();
    if (touchesOnHost(use)) {
      uses.isWritten |= !isOnlyRead(use);
      return true;
    }
    if (isInKernel(op) || isa<func::CallOp>(op)) {
      uses.readers.push_back(&use);
      return isOnlyRead(use);
    }
    auto view = dyn_cast<ViewLikeOpInterface>(op);
    return view ? collectUses(view.getViewDest(), uses)
                : isa<memref::DimOp, memref::DeallocOp>(op);
  });
}

bool Placement::isOnHost(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
    buffer = view.getViewSource();
  // What the runtime leaves in a slot is already where it is used.
  return hostBuffers.contains(buffer) || buffer.getDefiningOp<memref::LoadOp>();
}

//===----------------------------------------------------------------------===//
// The runtime
//===----------------------------------------------------------------------===//

Val Placement::call(Emitter &b, StringRef name, ArrayRef<Val> arguments) {
  return b.wrap(callRuntime(b, b.getLoc(), symbols, ("bqrt_gpu_" + name).str(),
                            llvm::to_vector_of<Value>(arguments),
                            b.getIndexType()));
}

void Placement::tell(Emitter &b, StringRef name, ArrayRef<Val> arguments) {
  callRuntime(b, b.getLoc(), symbols, ("bqrt_gpu_" + name).str(),
              llvm::to_vector_of<Value>(arguments));
}

/// The casts cancel once upstream's conversions have run.
Value Placement::withAddress(Value buffer, Val address) {
  Emitter &b = address.getEmitter();
  MemRefDescriptor descriptor(
      UnrealizedConversionCastOp::create(
          b, converter.convertType(buffer.getType()), buffer)
          .getResult(0));
  Value pointer = LLVM::IntToPtrOp::create(
      b, b.getType<LLVM::LLVMPointerType>(), Value(address.to(b.getI64Type())));
  descriptor.setAllocatedPtr(b, b.getLoc(), pointer);
  descriptor.setAlignedPtr(b, b.getLoc(), pointer);
  return UnrealizedConversionCastOp::create(b, buffer.getType(),
                                            Value(descriptor))
      .getResult(0);
}

/// Gives the buffer at the address that the runtime answers its bytes with.
Value Placement::relocate(Emitter &b, Value buffer, StringRef how,
                          ArrayRef<Val> more) {
  SmallVector<Val> arguments{getBaseAddress(b, buffer), getExtent(b, buffer)};
  arguments.append(more.begin(), more.end());
  return withAddress(buffer, call(b, how, arguments));
}

//===----------------------------------------------------------------------===//
// Where buffers come from
//===----------------------------------------------------------------------===//

LogicalResult Placement::place(Operation *allocation) {
  Value buffer = allocation->getResult(0);
  auto type = cast<MemRefType>(buffer.getType());
  if (Uses uses; collectUses(buffer, uses) && uses.isWritten) {
    hostBuffers.insert(buffer);
    DenseMap<std::pair<Operation *, Value>, Value> uploads;
    for (OpOperand *use : uses.readers) {
      Operation *reader = use->getOwner();
      if (isInKernel(reader))
        reader = reader->getParentOfType<gpu::LaunchOp>();
      Value &upload = uploads[{reader, use->get()}];
      if (Emitter b(reader); !upload)
        upload = relocate(b, use->get(), "upload", {});
      use->set(upload);
    }
    return success();
  }

  if (!type.getLayout().isIdentity() || type.getMemorySpace() ||
      !type.getElementType().isIntOrIndexOrFloat())
    return allocation->emitOpError("cannot be placed in a GPU's memory");
  Emitter b(allocation);
  Val bytes = b.index(getElementBytes(type));
  auto dynamicSize = allocation->operand_begin();
  for (int64_t size : type.getShape())
    bytes = bytes * (size < 0 ? b.wrap(*dynamicSize++) : b.index(size));
  auto flat = MemRefType::get(1, b.i8);
  Value pointer = LLVM::IntToPtrOp::create(
      b, b.getType<LLVM::LLVMPointerType>(),
      Value(call(b, "allocate", bytes).to(b.getI64Type())));
  Value memory = UnrealizedConversionCastOp::create(
                     b, flat,
                     Value(MemRefDescriptor::fromStaticShape(
                         b, b.getLoc(), converter, flat, pointer)))
                     .getResult(0);
  buffer.replaceAllUsesWith(memref::ViewOp::create(b, type, memory, b.index(0),
                                                   allocation->getOperands()));
  allocation->erase();
  return success();
}

/// The host reads its own copy of weights and constants.
void Placement::placeResident(Operation *op) {
  Value buffer = op->getResult(0);
  auto global = dyn_cast<memref::GetGlobalOp>(op);
  bool isConstant =
      !global ||
      symbols.lookup<memref::GlobalOp>(global.getName()).getConstant();
  hostBuffers.insert(buffer);
  SmallVector<OpOperand *> uses;
  for (OpOperand &use : buffer.getUses())
    if (!isConstant || !touchesOnHost(use))
      uses.push_back(&use);
  if (uses.empty())
    return;

  auto type = cast<MemRefType>(buffer.getType());
  int64_t bytes = type.getNumElements() * getElementBytes(type);
  Attribute key = global ? Attribute(global.getNameAttr())
                         : cast<ArenaViewOp>(op).getOffsetAttr();
  int64_t number =
      residents.try_emplace({key, bytes}, std::ssize(residents)).first->second;
  Emitter b(op->getNextNode());
  Value resident =
      withAddress(buffer, call(b, "resident",
                               {b.index(number), getBaseAddress(b, buffer)}));
  for (OpOperand *use : uses)
    use->set(resident);
}

void Placement::importArguments(func::FuncOp entry) {
  Emitter b(&entry.front().front());
  for (BlockArgument argument : entry.getArguments()) {
    if (!isa<MemRefType>(argument.getType()))
      continue;
    auto uses = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
    bool isResult =
        bool(entry.getArgAttr(argument.getArgNumber(), kResultAttrName));
    Value imported = relocate(b, argument, "import", b.index(isResult));
    for (OpOperand *use : uses)
      use->set(imported);
  }
}

//===----------------------------------------------------------------------===//
// What the host does to the device's buffers
//===----------------------------------------------------------------------===//

void Placement::lowerOnHost(Operation *op) {
  Emitter b(op);
  if (auto copy = dyn_cast<memref::CopyOp>(op)) {
    tell(b, "copy",
         {getBaseAddress(b, copy.getTarget()),
          getBaseAddress(b, copy.getSource()), getExtent(b, copy.getSource())});
    return op->erase();
  }
  if (isa<memref::DeallocOp>(op) && !isOnHost(op->getOperand(0))) {
    tell(b, "free", getBaseAddress(b, op->getOperand(0)));
    return op->erase();
  }
  for (OpOperand &use : op->getOpOperands())
    if (isa<MemRefType>(use.get().getType()) && touchesOnHost(use) &&
        !isOnHost(use.get()))
      use.set(relocate(b, use.get(), "mirror", b.index(!isOnlyRead(use))));
}

LogicalResult Placement::run() {
  module.walk([](memref::GetGlobalOp global) {
    if (auto launch = global->getParentOfType<gpu::LaunchOp>())
      global->moveBefore(launch);
  });
  SmallVector<Operation *> allocations, constants, users;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<memref::AllocOp, memref::AllocaOp>(op))
      allocations.push_back(op);
    else if (isa<memref::GetGlobalOp, ArenaViewOp>(op))
      constants.push_back(op);
    else if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
      users.push_back(op);
    return isa<gpu::LaunchOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  for (Operation *allocation : allocations)
    if (failed(place(allocation)))
      return failure();
  for (Operation *op : constants)
    placeResident(op);
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
    if (function.isPublic() && !function.isExternal())
      importArguments(function);
  for (Operation *op : users)
    lowerOnHost(op);

  SmallVector<int64_t> table;
  for (auto [key, bytes] : llvm::make_first_range(residents)) {
    auto offset = dyn_cast<IntegerAttr>(key);
    table.append({offset ? offset.getInt() : -1, bytes});
  }
  module->setAttr(kResidentsAttrName,
                  DenseI64ArrayAttr::get(module.getContext(), table));
  return success();
}

namespace {
struct PlaceBuffers : bq::impl::PlaceBuffersPassBase<PlaceBuffers> {
  void runOnOperation() override {
    if (failed(Placement(getOperation()).run()))
      signalPassFailure();
  }
};
} // namespace
