//===- BQToVector.cpp - The CPU lowering ----------------------------------===//

#include "BQToVector/CachePanel.h"
#include "BQToVector/Epilogue.h"
#include "BQToVector/FloatProduct.h"
#include "Emit/ByteLowering.h"
#include "bq/Conversion/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Remarks.h"
#include "mlir/Support/DebugStringHelper.h"

namespace mlir::bq {
#define GEN_PASS_DEF_BQTOVECTORPASS
#include "bq/Conversion/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

namespace {

class VectorLowering : public ByteLowering {
public:
  VectorLowering(ModuleOp module, const VectorIsa &isa)
      : ByteLowering(module), isa(isa), library(symbols, isa),
        cacheKernels(createCacheKernels(library)) {}

private:
  using KernelBody = function_ref<void(const Kernel &, Emitter &, ValueRange)>;

  struct ProductChoice {
    std::unique_ptr<Product> product;
    std::string whyNotInteger;
  };

  RankedTensorType getByteType(QuantizedType type) override;
  Value lower(PackOp op) override;
  Value lower(DequantizeOp op) override;
  Value transcode(Operation *op, Value source,
                  const Transcoding &transcoding) override;
  Value lower(GatherOp op) override;
  CacheKernels &getCacheKernels() override { return *cacheKernels; }
  Value lower(MatmulOp op) override {
    return lowerMatmul(op, op.getInput(), op.getWeights(), {});
  }
  Value lower(ExpertMatmulOp op) override {
    return lowerMatmul(op, op.getInput(), op.getWeights(), op.getExperts());
  }
  Value lowerMatmul(Operation *op, Value activations,
                    TypedValue<QuantizedType> weights, Value experts);

  const Product &getProduct(Location location, FormatAttr format,
                            Precision precision);

  Value getFlatBuffer(TypedValue<QuantizedType> weights);
  /// `rowSource` is a tensor with as many rows, for when that is dynamic.
  Value allocate(Location location, Type tensorType, Value rowSource = {});

  void callKernel(Location location, const Twine &operation, QuantizedType type,
                  ValueRange buffers, KernelBody body, StringRef variant = "");

  const VectorIsa &isa;
  KernelLibrary library;
  std::unique_ptr<CacheKernels> cacheKernels;
  DenseMap<std::pair<FormatAttr, Precision>, ProductChoice> products;
};

struct BQToVector : bq::impl::BQToVectorPassBase<BQToVector> {
  using Base::Base;
  void runOnOperation() override;
};

} // namespace

RankedTensorType VectorLowering::getByteType(QuantizedType type) {
  if (!type.getPacked())
    return ByteLowering::getByteType(type);
  return RankedTensorType::get(
      library.getLayout(type.getFormat()).getTotalBytes(type),
      builder.getI8Type());
}

Value VectorLowering::getFlatBuffer(TypedValue<QuantizedType> weights) {
  Value buffer = toBuffer(getBytes(weights));
  return weights.getType().getPacked() ? buffer
                                       : flattenMatrix(builder, buffer);
}

Value VectorLowering::allocate(Location location, Type tensorType,
                               Value rowSource) {
  auto type = cast<ShapedType>(tensorType);
  SmallVector<Value> sizes;
  if (type.isDynamicDim(0))
    sizes.push_back(tensor::DimOp::create(builder, location, rowSource, 0));
  return memref::AllocOp::create(builder, location, getBufferType(type), sizes,
                                 builder.getI64IntegerAttr(kCacheLine));
}

void VectorLowering::callKernel(Location location, const Twine &operation,
                                QuantizedType type, ValueRange buffers,
                                KernelBody body, StringRef variant) {
  Kernel kernel = library.describe(location, operation, type);
  library.call(
      builder, kernel, buffers,
      [&](Emitter &b, ValueRange arguments) { body(kernel, b, arguments); },
      variant);
}

Value VectorLowering::lower(PackOp op) {
  QuantizedType type = op.getWeights().getType();
  if (type.getPacked())
    return getBytes(op.getWeights());
  Value packed = allocate(op.getLoc(), getByteType(op.getType()));
  callKernel(op.getLoc(), "pack", type,
             {getFlatBuffer(op.getWeights()), packed}, emitPack);
  return toTensor(packed);
}

Value VectorLowering::lower(DequantizeOp op) {
  QuantizedType type = op.getWeights().getType();
  Value values = allocate(
      op.getLoc(), op.getType().clone({type.getRows(), type.getColumns()}));
  callKernel(op.getLoc(), "dequantize", type,
             {getFlatBuffer(op.getWeights()), values}, emitDequantize);
  return toTensor(values);
}

Value VectorLowering::lower(GatherOp op) {
  Value values = allocate(op.getLoc(), op.getType(), op.getIndices());
  callKernel(op.getLoc(), "gather", op.getWeights().getType(),
             {getFlatBuffer(op.getWeights()),
              withDynamicRows(toBuffer(op.getIndices())),
              withDynamicRows(values)},
             emitGather);
  return toTensor(values);
}

Value VectorLowering::transcode(Operation *op, Value source,
                                const Transcoding &transcoding) {
  auto type = cast<QuantizedType>(op->getResult(0).getType());
  Value bytes = allocate(op->getLoc(), getByteType(type));
  callKernel(
      op->getLoc(), op->getName().stripDialect(), type,
      {toBuffer(source), bytes},
      [&](const Kernel &kernel, Emitter &b, ValueRange arguments) {
        emitTranscode(kernel, transcoding, b, arguments);
      },
      debugString(op->getOperand(0).getType()));
  return toTensor(bytes);
}

const Product &VectorLowering::getProduct(Location location, FormatAttr format,
                                          Precision precision) {
  ProductChoice &choice = products[{format, precision}];
  if (!choice.product) {
    const PackedLayout &layout = library.getLayout(format);
    llvm::Expected<IntegerForm> form = IntegerForm::get(layout);
    if (!form)
      choice.whyNotInteger =
          "the format has no integer form: " + toString(form.takeError());
    else if (precision != Precision::Int8)
      choice.whyNotInteger = "the input is not rounded to int8";
    choice.product =
        choice.whyNotInteger.empty()
            ? createIntegerProduct(isa, std::move(*form))
            : std::make_unique<FloatProduct>(isa, layout, precision);
  }

  auto options = remark::RemarkOpts::name("matmul").category("bq");
  StringRef name = choice.product->getName();
  if (choice.whyNotInteger.empty())
    remark::passed(location, options) << remark::add("uses {0}", name);
  else
    remark::missed(location, options)
        << remark::add("uses {0}", name)
        << remark::reason("{0}", choice.whyNotInteger);
  return *choice.product;
}

Value VectorLowering::lowerMatmul(Operation *op, Value activations,
                                  TypedValue<QuantizedType> weights,
                                  Value experts) {
  Location location = op->getLoc();
  auto [input, precision] = absorbRounding(activations);
  const Product &product =
      getProduct(location, weights.getType().getFormat(), precision);

  // The kernel runs where the epilogue ended, since its operands exist there.
  Epilogue epilogue(op->getResult(0));
  Value result = epilogue.getResult();
  builder.setInsertionPoint(result.getDefiningOp());
  for (Value operand : epilogue.getTensorsWithRows())
    requireSameRows(
        input, operand,
        "a matmul's result meets a tensor with another number of rows");

  SmallVector<Value> buffers{getFlatBuffer(weights),
                             withDynamicRows(toBuffer(input))};
  if (experts)
    buffers.push_back(withDynamicRows(toBuffer(experts)));
  for (Value operand : epilogue.getOperands())
    buffers.push_back(toBuffer(operand));
  Value results = allocate(location, result.getType(), input);
  buffers.push_back(withDynamicRows(results));
  callKernel(
      location, "matmul." + stringifyPrecision(precision), weights.getType(),
      buffers,
      [&](const Kernel &kernel, Emitter &b, ValueRange arguments) {
        emitMatmul(kernel, product, epilogue, b, arguments);
      },
      epilogue.getSignature());

  epilogue.replaceWith(toTensor(results), input);
  return nullptr;
}

void BQToVector::runOnOperation() {
  llvm::Expected<CpuTarget> cpu = CpuTarget::get(target);
  if (!cpu) {
    emitError(getOperation().getLoc()) << toString(cpu.takeError());
    return signalPassFailure();
  }
  if (failed(VectorLowering(getOperation(), *VectorIsa::get(*cpu)).run()))
    signalPassFailure();
}
