//===- BQToLLVM.cpp - Threads and the arena to runtime calls --------------===//
//
// Values cross between builtin and LLVM types through unrealized casts, which
// cancel once the upstream conversions have run.
//
//===----------------------------------------------------------------------===//

#include "bq/Conversion/Passes.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Target/CpuTarget.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::bq {
#define GEN_PASS_DEF_BQTOLLVMPASS
#include "bq/Conversion/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

namespace {

class RuntimeLowering {
public:
  RuntimeLowering(ModuleOp module, bool library)
      : module(module), library(library), symbols(module),
        converter(module.getContext()), b(module.getLoc(), module.getContext()),
        pointerType(LLVM::LLVMPointerType::get(module.getContext())),
        initializer(symbols.lookup<func::FuncOp>(kInitializerName)) {}

  LogicalResult verifyTask(StringRef name);
  LogicalResult lower(ParallelOp op);
  LogicalResult lower(ArenaViewOp op);
  LogicalResult lower(cf::AssertOp op);
  void addConstructor(const CpuTarget &target);

private:
  void moveTo(Operation *op) {
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
  }
  Value constant(int64_t value) {
    return LLVM::ConstantOp::create(b, b.getI64Type(), value);
  }
  Value cast(Value value, Type type) {
    if (value.getType() == type)
      return value;
    return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
  }

  /// Creates an op at the end of the module, renaming it if need be.
  template <typename Op, typename... Args>
  Op addSymbol(Args &&...args) {
    ImplicitLocOpBuilder detached(b.getLoc(), b.getContext());
    auto op = Op::create(detached, std::forward<Args>(args)...);
    symbols.insert(op);
    return op;
  }

  LLVM::LLVMFuncOp startFunction(const Twine &name, ArrayRef<Type> arguments);
  Value callRuntime(StringRef name, ValueRange arguments, Type result = {});
  Value addString(StringRef text);
  Value allocateOnStack(Type type);
  Value getArenaVariable();
  int64_t getArenaBytes();
  LLVM::LLVMFuncOp addTrampoline(ParallelOp op, Type structType);

  ModuleOp module;
  bool library;
  SymbolTable symbols;
  LLVMTypeConverter converter;
  ImplicitLocOpBuilder b;
  Type pointerType;
  func::FuncOp initializer;
  LLVM::GlobalOp arenaVariable;
  llvm::StringMap<LLVM::GlobalOp> strings;
  llvm::StringMap<LLVM::LLVMFuncOp> trampolines;
  DenseSet<Operation *> verifiedTasks;
};

} // namespace

/// Adds an internal function without results, and moves into its body.
LLVM::LLVMFuncOp RuntimeLowering::startFunction(const Twine &name,
                                                ArrayRef<Type> arguments) {
  auto type = LLVM::LLVMFunctionType::get(
      LLVM::LLVMVoidType::get(b.getContext()), arguments);
  auto function =
      addSymbol<LLVM::LLVMFuncOp>(name.str(), type, LLVM::Linkage::Internal);
  b.setInsertionPointToEnd(function.addEntryBlock(b));
  return function;
}

Value RuntimeLowering::callRuntime(StringRef name, ValueRange arguments,
                                   Type result) {
  auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!callee)
    callee = addSymbol<LLVM::LLVMFuncOp>(
        name, LLVM::LLVMFunctionType::get(
                  result ? result : LLVM::LLVMVoidType::get(b.getContext()),
                  llvm::to_vector(arguments.getTypes())));
  return LLVM::CallOp::create(b, callee, arguments).getResult();
}

Value RuntimeLowering::addString(StringRef text) {
  LLVM::GlobalOp &global = strings[text];
  if (!global)
    global = addSymbol<LLVM::GlobalOp>(
        LLVM::LLVMArrayType::get(b.getI8Type(), text.size() + 1),
        /*isConstant=*/true, LLVM::Linkage::Private,
        ("bq.text." + Twine(strings.size())).str(),
        b.getStringAttr(text.str() + '\0'));
  return LLVM::AddressOfOp::create(b, global);
}

/// Allocates at the function's entry, so that loops do not grow the stack.
Value RuntimeLowering::allocateOnStack(Type type) {
  OpBuilder::InsertionGuard guard(b);
  auto function =
      b.getBlock()->getParent()->getParentOfType<FunctionOpInterface>();
  b.setInsertionPointToStart(&function.front());
  return LLVM::AllocaOp::create(b, pointerType, type, constant(1));
}

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

/// A task runs on a thread that has no context, and so cannot use one.
LogicalResult RuntimeLowering::verifyTask(StringRef name) {
  Operation *task = symbols.lookup(name);
  if (!task || !verifiedTasks.insert(task).second)
    return success();
  WalkResult result = task->walk([&](Operation *op) -> WalkResult {
    if (auto call = dyn_cast<func::CallOp>(op))
      return verifyTask(call.getCallee());
    if (isa<ParallelOp, ArenaViewOp, cf::AssertOp, memref::AllocOp>(op))
      return op->emitOpError("cannot run inside a task of 'bq.parallel'");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// Adds the function that the runtime calls with a structure and an index.
LLVM::LLVMFuncOp RuntimeLowering::addTrampoline(ParallelOp op,
                                                Type structType) {
  OpBuilder::InsertionGuard guard(b);
  LLVM::LLVMFuncOp trampoline = startFunction(op.getTask() + ".trampoline",
                                              {pointerType, b.getI64Type()});
  Value fields = LLVM::LoadOp::create(b, structType, trampoline.getArgument(0));
  SmallVector<Value> arguments{
      cast(trampoline.getArgument(1), b.getIndexType())};
  for (auto [index, type] : llvm::enumerate(op.getArguments().getTypes()))
    arguments.push_back(
        cast(LLVM::ExtractValueOp::create(b, fields, int64_t(index)), type));
  func::CallOp::create(b, op.getTask(), TypeRange(), arguments);
  LLVM::ReturnOp::create(b, ValueRange());
  return trampoline;
}

LogicalResult RuntimeLowering::lower(ParallelOp op) {
  SmallVector<Type> types;
  if (failed(converter.convertTypes(op.getArguments().getTypes(), types)))
    return op.emitOpError("has an argument whose type LLVM cannot hold");

  moveTo(op);
  Type structType = LLVM::LLVMStructType::getLiteral(b.getContext(), types);
  Value fields = LLVM::PoisonOp::create(b, structType);
  for (auto [index, argument] : llvm::enumerate(op.getArguments()))
    fields = LLVM::InsertValueOp::create(
        b, fields, cast(argument, types[index]), int64_t(index));
  Value data = allocateOnStack(structType);
  LLVM::StoreOp::create(b, fields, data);

  LLVM::LLVMFuncOp &trampoline = trampolines[op.getTask()];
  if (!trampoline)
    trampoline = addTrampoline(op, structType);
  callRuntime("bqrt_parallel", {LLVM::AddressOfOp::create(b, trampoline), data,
                                cast(op.getCount(), b.getI64Type())});
  op.erase();
  return success();
}

//===----------------------------------------------------------------------===//
// The arena
//===----------------------------------------------------------------------===//

int64_t RuntimeLowering::getArenaBytes() {
  if (!initializer)
    return 0;
  auto bytes = initializer->getAttrOfType<IntegerAttr>(kArenaBytesAttrName);
  return bytes ? bytes.getInt() : 0;
}

/// Returns the address of the variable that points to the module's own arena.
Value RuntimeLowering::getArenaVariable() {
  if (!arenaVariable)
    arenaVariable = addSymbol<LLVM::GlobalOp>(pointerType, /*isConstant=*/false,
                                              LLVM::Linkage::Internal,
                                              "bq.arena", Attribute());
  return LLVM::AddressOfOp::create(b, arenaVariable);
}

LogicalResult RuntimeLowering::lower(ArenaViewOp op) {
  MemRefType type = op.getType();
  auto offset = int64_t(op.getOffset());
  int64_t bytes = type.getNumElements() * (type.getElementTypeBitWidth() / 8);
  if (bytes > getArenaBytes() - offset)
    return op.emitOpError()
           << "takes " << bytes << " bytes at offset " << offset
           << ", but the arena has " << getArenaBytes();

  moveTo(op);
  Value arena = library
                    ? callRuntime("bqrt_arena", {}, pointerType)
                    : LLVM::LoadOp::create(b, pointerType, getArenaVariable());
  Value data = LLVM::GEPOp::create(b, pointerType, b.getI8Type(), arena,
                                   constant(offset));
  op.replaceAllUsesWith(cast(
      MemRefDescriptor::fromStaticShape(b, b.getLoc(), converter, type, data),
      type));
  op.erase();
  return success();
}

void RuntimeLowering::addConstructor(const CpuTarget &target) {
  if (!initializer && trampolines.empty())
    return;
  b.setLoc(module.getLoc());
  LLVM::LLVMFuncOp constructor = startFunction("bq.load", {});
  // It must run on any CPU in order to refuse one.
  constructor.setTargetCpu(target.baselineCpu);
  callRuntime("bqrt_require_cpu", addString(target.getFeatureString()));
  if (int64_t bytes = getArenaBytes(); bytes > 0) {
    Value arena =
        callRuntime("bqrt_allocate_arena", constant(bytes), pointerType);
    LLVM::StoreOp::create(b, arena, getArenaVariable());
  }
  if (initializer)
    func::CallOp::create(b, initializer);
  LLVM::ReturnOp::create(b, ValueRange());

  constexpr int32_t kDefaultPriority = 65535;
  b.setInsertionPointToEnd(module.getBody());
  LLVM::GlobalCtorsOp::create(
      b, b.getArrayAttr(FlatSymbolRefAttr::get(constructor)),
      b.getI32ArrayAttr(kDefaultPriority),
      b.getArrayAttr(LLVM::ZeroAttr::get(b.getContext())));
}

//===----------------------------------------------------------------------===//
// Assertions
//===----------------------------------------------------------------------===//

LogicalResult RuntimeLowering::lower(cf::AssertOp op) {
  if (!library)
    return success();
  if (!isa<FunctionOpInterface>(op->getParentOp()))
    return op.emitOpError() << "cannot be lowered inside '"
                            << op->getParentOp()->getName() << "'";
  moveTo(op);
  Block *before = op->getBlock();
  Block *after = before->splitBlock(op);
  Block *failing = b.createBlock(after);
  callRuntime("bqrt_fail", addString(op.getMsg()));
  LLVM::UnreachableOp::create(b);
  b.setInsertionPointToEnd(before);
  LLVM::CondBrOp::create(b, op.getArg(), after, failing);
  op.erase();
  return success();
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

/// Unlike a walk, lets `callback` split the block of its op.
template <typename Op>
static LogicalResult forEach(ModuleOp module,
                             function_ref<LogicalResult(Op)> callback) {
  SmallVector<Op> ops;
  module.walk([&](Op op) { ops.push_back(op); });
  return success(
      llvm::all_of(ops, [&](Op op) { return succeeded(callback(op)); }));
}

/// Upstream's conversion drops `no_inline`, and LLVM would then copy a kernel
/// into each of its callers.
static void keepNoInline(func::FuncOp function) {
  if (function.getNoInline() && !function->hasAttr("passthrough"))
    function->setAttr("passthrough",
                      Builder(function).getStrArrayAttr({"noinline"}));
}

namespace {

struct BQToLLVMPass : bq::impl::BQToLLVMPassBase<BQToLLVMPass> {
  using Base::Base;

  LogicalResult run(ModuleOp module) {
    llvm::Expected<CpuTarget> cpu = CpuTarget::get(target);
    if (!cpu)
      return emitError(module.getLoc(), toString(cpu.takeError()));

    RuntimeLowering lowering(module, library);
    auto verify = [&](ParallelOp op) {
      return lowering.verifyTask(op.getTask());
    };
    auto lower = [&](auto op) { return lowering.lower(op); };
    if (failed(forEach<ParallelOp>(module, verify)) ||
        failed(forEach<ParallelOp>(module, lower)) ||
        failed(forEach<ArenaViewOp>(module, lower)) ||
        failed(forEach<cf::AssertOp>(module, lower)))
      return failure();
    if (!library)
      lowering.addConstructor(*cpu);
    llvm::for_each(module.getOps<func::FuncOp>(), keepNoInline);
    return success();
  }

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }
};

} // namespace
