//===- BQToVector.cpp - The CPU lowering ----------------------------------===//

#include "BQToVector/Product.h"
#include "Emit/ByteLowering.h"
#include "bq/Conversion/Passes.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Remarks.h"

namespace mlir::bq {
#define GEN_PASS_DEF_BQTOVECTORPASS
#include "bq/Conversion/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

StringAttr Kernel::addFunction(const Twine &suffix, TypeRange types,
                               Body body) const {
  auto function =
      func::FuncOp::create(location, (name + suffix).str(),
                           FunctionType::get(location.getContext(), types, {}));
  function.setPrivate();
  function.setNoInline(true);
  StringAttr uniqueName = symbols.insert(function);
  Emitter b(location, function.addEntryBlock());
  body(b, function.getArguments());
  func::ReturnOp::create(b);
  return uniqueName;
}

void Kernel::parallel(const Twine &suffix, Val count, ValueRange arguments,
                      Task task) const {
  SmallVector<Type> types{count.getType()};
  llvm::append_range(types, arguments.getTypes());
  StringAttr function =
      addFunction("." + suffix, types, [&](Emitter &b, ValueRange all) {
        task(b, b.wrap(all.front()), all.drop_front());
      });
  ParallelOp::create(count.getEmitter(), count,
                     FlatSymbolRefAttr::get(function), arguments);
}

namespace {

class VectorLowering : public ByteLowering {
public:
  VectorLowering(ModuleOp module, const VectorIsa &isa)
      : ByteLowering(module), isa(isa) {}

private:
  using KernelBody = function_ref<void(const Kernel &, Emitter &, ValueRange)>;

  RankedTensorType getByteType(QuantizedType type) override;
  Value lower(PackOp op) override;
  Value lower(DequantizeOp op) override;
  Value lower(MatmulOp op) override;

  const PackedLayout &getLayout(FormatAttr format);
  const Product &getProduct(MatmulOp op, Precision precision);
  Value allocate(Location location, RankedTensorType type,
                 ValueRange sizes = {});
  Value withDynamicRows(Value buffer);
  void callKernel(Location location, const Twine &operation, QuantizedType type,
                  ValueRange buffers, KernelBody body);

  struct ProductChoice {
    std::unique_ptr<Product> product;
    std::string whyNotInteger;
  };

  const VectorIsa &isa;
  DenseMap<FormatAttr, std::unique_ptr<PackedLayout>> layouts;
  DenseMap<std::pair<FormatAttr, Precision>, ProductChoice> products;
  DenseMap<std::pair<StringAttr, QuantizedType>, StringAttr> kernels;
};

struct BQToVector : bq::impl::BQToVectorPassBase<BQToVector> {
  using Base::Base;
  void runOnOperation() override;
};

} // namespace

const PackedLayout &VectorLowering::getLayout(FormatAttr format) {
  std::unique_ptr<PackedLayout> &layout = layouts[format];
  if (!layout)
    layout = std::make_unique<PackedLayout>(format);
  return *layout;
}

RankedTensorType VectorLowering::getByteType(QuantizedType type) {
  if (!type.getPacked())
    return ByteLowering::getByteType(type);
  return RankedTensorType::get(getLayout(type.getFormat()).getTotalBytes(type),
                               builder.getI8Type());
}

Value VectorLowering::allocate(Location location, RankedTensorType type,
                               ValueRange sizes) {
  return memref::AllocOp::create(
      builder, location,
      MemRefType::get(type.getShape(), type.getElementType()), sizes,
      builder.getI64IntegerAttr(64));
}

Value VectorLowering::withDynamicRows(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  return builder.createOrFold<memref::CastOp>(
      buffer.getLoc(), type.clone({ShapedType::kDynamic, type.getDimSize(1)}),
      buffer);
}

/// Calls a kernel, first building it if this is its first use.
void VectorLowering::callKernel(Location location, const Twine &operation,
                                QuantizedType type, ValueRange buffers,
                                KernelBody body) {
  StringAttr &callee = kernels[{builder.getStringAttr(operation), type}];
  if (!callee) {
    const NamedFormat *builtin = FormatRegistry::getBuiltin(type.getContext())
                                     .findFormat(type.getFormat());
    std::string name =
        llvm::formatv("bq.{0}.{1}.{2}x{3}", operation.str(),
                      builtin ? builtin->name.getValue() : "custom",
                      type.getRows(), type.getColumns());
    Kernel kernel{symbols, location, name, isa, getLayout(type.getFormat()),
                  type};
    callee = kernel.addFunction(
        "", buffers.getTypes(),
        [&](Emitter &b, ValueRange arguments) { body(kernel, b, arguments); });
  }
  func::CallOp::create(builder, location, callee, TypeRange(), buffers);
}

Value VectorLowering::lower(PackOp op) {
  Value source = getBytes(op.getWeights());
  if (op.getWeights().getType().getPacked())
    return source;
  Value packed = allocate(op.getLoc(), getByteType(op.getType()));
  callKernel(op.getLoc(), "pack", op.getType(), {toBuffer(source), packed},
             emitPack);
  return toTensor(packed);
}

Value VectorLowering::lower(DequantizeOp op) {
  Value values = allocate(op.getLoc(), op.getType());
  callKernel(op.getLoc(), "dequantize", op.getWeights().getType(),
             {toBuffer(getBytes(op.getWeights())), values}, emitDequantize);
  return toTensor(values);
}

const Product &VectorLowering::getProduct(MatmulOp op, Precision precision) {
  FormatAttr format = op.getWeights().getType().getFormat();
  ProductChoice &choice = products[{format, precision}];
  if (!choice.product) {
    llvm::Expected<IntegerForm> form = IntegerForm::get(getLayout(format));
    if (!form)
      choice.whyNotInteger =
          "the format has no integer form: " + toString(form.takeError());
    else if (precision != Precision::Int8)
      choice.whyNotInteger = "the input is not rounded to int8";
    choice.product =
        choice.whyNotInteger.empty()
            ? createIntegerProduct(isa, std::move(*form))
            : createFloatProduct(isa, getLayout(format), precision);
  }

  auto options = remark::RemarkOpts::name("matmul").category("bq");
  StringRef name = choice.product->getName();
  if (choice.whyNotInteger.empty())
    remark::passed(op.getLoc(), options) << remark::add("uses {0}", name);
  else
    remark::missed(op.getLoc(), options)
        << remark::add("uses {0}", name)
        << remark::reason("{0}", choice.whyNotInteger);
  return *choice.product;
}

Value VectorLowering::lower(MatmulOp op) {
  Value input = op.getInput();
  Precision precision = Precision::F32;
  if (auto rounding = input.getDefiningOp<RoundActivationsOp>()) {
    input = rounding.getInput();
    precision = rounding.getPrecision();
  }
  const Product &product = getProduct(op, precision);

  Location location = op.getLoc();
  SmallVector<Value> sizes;
  if (op.getType().isDynamicDim(0))
    sizes.push_back(tensor::DimOp::create(builder, location, input, 0));
  Value results = allocate(location, op.getType(), sizes);
  callKernel(location, "matmul." + stringifyPrecision(precision),
             op.getWeights().getType(),
             {withDynamicRows(toBuffer(input)),
              toBuffer(getBytes(op.getWeights())), withDynamicRows(results)},
             [&](const Kernel &kernel, Emitter &b, ValueRange arguments) {
               emitMatmul(kernel, product, b, arguments);
             });
  return toTensor(results);
}

static WalkResult requirePackedWeights(Operation *op) {
  if (!isa<DequantizeOp, MatmulOp>(op) ||
      cast<QuantizedType>(op->getOperands().back().getType()).getPacked())
    return WalkResult::advance();
  return op->emitOpError("needs packed weights: run --bq-pack-weights first");
}

void BQToVector::runOnOperation() {
  llvm::Expected<CpuTarget> cpu = CpuTarget::get(target);
  if (!cpu) {
    emitError(getOperation().getLoc()) << toString(cpu.takeError());
    return signalPassFailure();
  }
  if (getOperation().walk(requirePackedWeights).wasInterrupted())
    return signalPassFailure();
  VectorLowering(getOperation(), *VectorIsa::get(*cpu)).run();
}
