//===- Generator.cpp - The GPU kernels of a module ------------------------===//

#include "BQToGPU/Generator.h"

#include "bq/Conversion/DeviceModule.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::bq;

static constexpr int64_t kPlainThreads = 128;

void bq::launch(const Twine &name, Grid grid,
                function_ref<void(const Thread &)> body) {
  Emitter &b = grid.groups.getEmitter();
  Value one = b.index(1);
  auto op = gpu::LaunchOp::create(b, grid.groups, one, one,
                                  b.index(grid.threads), one, one,
                                  b.constant(b.i32, double(grid.sharedBytes)));
  op.setFunction(name.str());
  op->setAttr(kOccupancyAttrName, b.getI32IntegerAttr(int32_t(grid.occupancy)));

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(&op.getBody().front());
  Thread thread{b.wrap(op.getBlockIds().x), b.wrap(op.getThreadIds().x), {}};
  if (grid.sharedBytes > 0) {
    auto space = b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup);
    thread.shared = {
        gpu::DynamicSharedMemoryOp::create(
            b, MemRefType::get(ShapedType::kDynamic, b.i8, AffineMap(), space)),
        b.index(0)};
  }
  body(thread);
  gpu::TerminatorOp::create(b);
}

void bq::launchEach(const GpuIsa &isa, const Twine &name, Val count,
                    function_ref<void(Val)> body) {
  Emitter &b = count.getEmitter();
  launch(name, {divideCeil(count, kPlainThreads), kPlainThreads},
         [&](const Thread &thread) {
           isa.awaitInputs(b);
           Val index = thread.group * kPlainThreads + thread.index;
           b.when(index < count, [&] { body(index); });
         });
}

void bq::launchQuads(const GpuIsa &isa, const Twine &name, Val count,
                     function_ref<void(Val, Val)> body) {
  constexpr int64_t kQuads = kPlainThreads / kQuadSize;
  launch(name, {divideCeil(count, kQuads), kPlainThreads},
         [&](const Thread &thread) {
           isa.awaitInputs(count.getEmitter());
           // No thread may sit out an exchange.
           Val index = thread.group * kQuads + thread.index / kQuadSize;
           body(min(index, count - 1), thread.getQuarter());
         });
}

Value bq::allocateBuffer(ImplicitLocOpBuilder &b, ArrayRef<int64_t> shape,
                         Type element, ArrayRef<Val> dynamicSizes) {
  return memref::AllocOp::create(b, MemRefType::get(shape, element),
                                 llvm::to_vector_of<Value>(dynamicSizes));
}

const OctetLayout &Generator::getLayout(FormatAttr format) {
  std::unique_ptr<OctetLayout> &layout = layouts[format];
  if (!layout)
    layout = std::make_unique<OctetLayout>(format);
  return *layout;
}

std::string Generator::getName(const Twine &operation, FormatAttr format) {
  const NamedFormat *builtin =
      FormatRegistry::getBuiltin(format.getContext()).findFormat(format);
  return (operation + "_" + (builtin ? builtin->name.getValue() : "custom"))
      .str();
}

void Generator::call(ImplicitLocOpBuilder &builder, const Twine &name,
                     Attribute variant, ArrayRef<Value *> operands,
                     function_ref<void(Emitter &)> body) {
  SmallVector<Value *> present;
  SmallVector<Value> values;
  SmallVector<Type> signature;
  for (Value *operand : operands) {
    signature.push_back(*operand ? operand->getType() : builder.getNoneType());
    if (!*operand)
      continue;
    present.push_back(operand);
    values.push_back(*operand);
  }

  StringAttr symbol = builder.getStringAttr("bq." + name);
  std::tuple key(symbol, variant, Type(builder.getTupleType(signature)));
  if (!functions.contains(key)) {
    auto function = func::FuncOp::create(
        builder.getLoc(), symbol,
        builder.getFunctionType(ValueRange(values).getTypes(), {}));
    function.setPrivate();
    function.setNoInline(true);
    functions[key] = symbols.insert(function);
    Emitter b(builder.getLoc(), function.addEntryBlock());
    for (auto [operand, argument] : llvm::zip(present, function.getArguments()))
      *operand = argument;
    body(b);
    func::ReturnOp::create(b);
    for (auto [operand, value] : llvm::zip(present, values))
      *operand = value;
  }
  func::CallOp::create(builder, functions[key], TypeRange(), values);
}
