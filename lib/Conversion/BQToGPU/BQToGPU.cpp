//===- BQToGPU.cpp - The GPU lowering -------------------------------------===//

#include "BQToGPU/AttentionTile.h"
#include "BQToGPU/Matmul.h"
#include "BQToGPU/Product.h"
#include "BQToGPU/Transfers.h"
#include "Emit/ByteLowering.h"
#include "Emit/Elementwise.h"
#include "Emit/FileBlockReader.h"
#include "bq/Conversion/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Remarks.h"

namespace mlir::bq {
#define GEN_PASS_DEF_BQTOGPUPASS
#include "bq/Conversion/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

static constexpr int64_t kDynamic = ShapedType::kDynamic;

namespace {

class GpuCacheKernels : public CacheKernels {
public:
  explicit GpuCacheKernels(Generator &generator) : generator(generator) {}

  int64_t getPanelBytes(CacheType type) override {
    return CachePanels(generator, type).getBytes();
  }
  void store(ImplicitLocOpBuilder &builder, CacheTransfer transfer) override {
    call(builder, "cache_store", transfer, emitCacheStore);
  }
  void load(ImplicitLocOpBuilder &builder, CacheTransfer transfer) override {
    call(builder, "cache_load", transfer, emitCacheLoad);
  }
  void attend(ImplicitLocOpBuilder &builder, Attention attention) override;

private:
  void call(ImplicitLocOpBuilder &builder, StringRef name,
            CacheTransfer transfer, decltype(emitCacheStore) emit);

  Generator &generator;
};

class GpuLowering : public ByteLowering {
public:
  GpuLowering(ModuleOp module, const GpuIsa &isa)
      : ByteLowering(module), generator(symbols, isa), cacheKernels(generator) {
  }

private:
  RankedTensorType getByteType(QuantizedType type) override;
  Value lower(PackOp op) override {
    return op.getWeights().getType().getPacked()
               ? getBytes(op.getWeights())
               : toTensor(getPacked(op.getWeights()));
  }
  Value lower(DequantizeOp op) override {
    QuantizedType type = op.getWeights().getType();
    return decodeRows(op.getWeights(), nullptr,
                      op.getType().clone({type.getRows(), type.getColumns()}));
  }
  Value lower(GatherOp op) override {
    return decodeRows(op.getWeights(), op.getIndices(), op.getType());
  }
  Value lower(MatmulOp op) override {
    return multiply(op, op.getInput(), op.getWeights(), nullptr);
  }
  Value lower(ExpertMatmulOp op) override {
    return multiply(op, op.getInput(), op.getWeights(), op.getExperts());
  }
  Value transcode(Operation *op, Value source,
                  const Transcoding &transcoding) override;
  CacheKernels &getCacheKernels() override { return cacheKernels; }
  void requireIndicesBelow(Value indices, int64_t limit,
                           const Twine &message) override;

  ImplicitLocOpBuilder getBuilder() {
    return {builder.getInsertionPoint()->getLoc(), builder};
  }
  /// `rowSource` is a tensor with as many rows, for when that is dynamic.
  Value allocate(ShapedType type, Value rowSource = {});

  Value getPacked(TypedValue<QuantizedType> weights);
  Value decodeRows(TypedValue<QuantizedType> weights, Value indices,
                   ShapedType result);
  Value multiply(Operation *op, Value activations,
                 TypedValue<QuantizedType> weights, Value experts);

  Generator generator;
  GpuCacheKernels cacheKernels;
};

struct BQToGPU : bq::impl::BQToGPUPassBase<BQToGPU> {
  using Base::Base;

  void runOnOperation() override {
    llvm::Expected<GpuTarget> gpu = GpuTarget::get(target);
    if (!gpu) {
      emitError(getOperation().getLoc()) << toString(gpu.takeError());
      return signalPassFailure();
    }
    if (failed(GpuLowering(getOperation(), *GpuIsa::get(*gpu)).run()))
      signalPassFailure();
  }
};

} // namespace

//===----------------------------------------------------------------------===//
// Caches
//===----------------------------------------------------------------------===//

/// The block table is the host's too, and has room for every page in each row.
/// The device gets just what the batch needs of it.
static void selectPages(Emitter &b, CacheAccess &cache) {
  if (!cache.pages)
    return;
  Val batch = b.emit<memref::DimOp>(cache.spans, 0);
  Val count = divideCeil(
      getGreatestOfSpans(cache.spans, b.emit<memref::DimOp>(cache.spans, 0),
                         std::mem_fn(&Span::end)),
      cache.type.getPage());
  Value rows = allocateBuffer(b, {kDynamic, kDynamic}, b.i32, {batch, count});
  b.repeat(batch, [&](Val row) {
    Val sequence = Span::load(cache.spans, row).sequence;
    b.repeat(count, [&](Val column) {
      storeAt(loadAt(cache.pages, {sequence, column}), rows, {row, column});
    });
  });
  cache.pages = rows;
}

void GpuCacheKernels::call(ImplicitLocOpBuilder &builder, StringRef name,
                           CacheTransfer transfer,
                           decltype(emitCacheStore) emit) {
  Emitter caller(builder.getLoc(), builder.getBlock());
  caller.restoreInsertionPoint(builder.saveInsertionPoint());
  selectPages(caller, transfer.cache);
  Spans spans(caller, std::exchange(transfer.cache.spans, nullptr));
  SmallVector<Value *> operands = transfer.getOperands();
  operands.append(spans.getOperands());
  generator.call(caller, name, TypeAttr::get(transfer.cache.type), operands,
                 [&](Emitter &b) { emit(generator, b, transfer, spans); });
}

void GpuCacheKernels::attend(ImplicitLocOpBuilder &builder,
                             Attention attention) {
  Emitter caller(builder.getLoc(), builder.getBlock());
  caller.restoreInsertionPoint(builder.saveInsertionPoint());
  selectPages(caller, attention.cache);
  Value longest =
      getGreatestOfSpans(attention.cache.spans,
                         caller.emit<memref::DimOp>(attention.cache.spans, 0),
                         std::mem_fn(&Span::getCount));
  Spans spans(caller, std::exchange(attention.cache.spans, nullptr));
  SmallVector<Value *> operands = attention.getOperands();
  operands.append(spans.getOperands());
  operands.push_back(&longest);
  Attribute variant = caller.getArrayAttr(
      {TypeAttr::get(attention.cache.type),
       caller.getBoolAttr(attention.causal),
       caller.getI64IntegerAttr(attention.window),
       caller.getF32FloatAttr(attention.softcap),
       PrecisionAttr::get(caller.getContext(), attention.precision)});
  generator.call(caller, "attention", variant, operands, [&](Emitter &b) {
    emitAttention(generator, b, attention, spans, b.wrap(longest));
  });
}

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

RankedTensorType GpuLowering::getByteType(QuantizedType type) {
  if (!type.getPacked())
    return ByteLowering::getByteType(type);
  return RankedTensorType::get(
      generator.getLayout(type.getFormat()).packed.getTotalBytes(type),
      builder.getI8Type());
}

Value GpuLowering::allocate(ShapedType type, Value rowSource) {
  ImplicitLocOpBuilder b = getBuilder();
  SmallVector<Value> sizes;
  if (type.isDynamicDim(0))
    sizes.push_back(tensor::DimOp::create(b, rowSource, 0));
  return memref::AllocOp::create(b, getBufferType(type), sizes);
}

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

/// Reading the indices on the host would wait for the device. So a kernel
/// checks them, and those that use them stay in bounds regardless.
void GpuLowering::requireIndicesBelow(Value indices, int64_t limit,
                                      const Twine &message) {
  ImplicitLocOpBuilder caller = getBuilder();
  StringAttr text = caller.getStringAttr(message);
  Value buffer = withDynamicRows(toBuffer(indices));
  generator.call(caller, "check_indices", text, &buffer, [&](Emitter &b) {
    launchEach(generator.isa, "check_indices", b.emit<memref::DimOp>(buffer, 0),
               [&](Val position) {
                 Val index = loadAt(buffer, position).to(b.getIndexType());
                 cf::AssertOp::create(b, isBelow(index, b.index(limit)), text);
               });
  });
}

Value GpuLowering::getPacked(TypedValue<QuantizedType> weights) {
  QuantizedType type = weights.getType();
  Value bytes = toBuffer(getBytes(weights));
  if (type.getPacked())
    return bytes;
  ImplicitLocOpBuilder caller = getBuilder();
  Value rows = flattenMatrix(builder, bytes);
  Value packed = allocate(getByteType(type.withPacking(true)));
  generator.call(caller, Generator::getName("pack", type.getFormat()),
                 TypeAttr::get(type), {&rows, &packed}, [&](Emitter &b) {
                   emitPack(generator, b, type, rows, packed);
                 });
  return packed;
}

Value GpuLowering::decodeRows(TypedValue<QuantizedType> weights, Value indices,
                              ShapedType result) {
  QuantizedType type = weights.getType();
  ImplicitLocOpBuilder caller = getBuilder();
  // Packing first would read every row.
  if (!type.getPacked()) {
    Value bytes = getBytes(weights);
    return emitMatrix(
        builder, caller.getLoc(),
        tensor::getMixedSize(builder, caller.getLoc(),
                             indices ? indices : bytes, 0),
        type.getColumns(),
        [&](Emitter &b, Val row, Val column) {
          if (indices)
            row = keepBelow(emitExtractIndex(indices, row), type.getRows());
          return decodeElement(
              type.getFormat(), type.getRowBytes(), column,
              [&](Val byte) { return emitExtract(bytes, row, byte); });
        },
        result.getElementType());
  }

  Value packed = getPacked(weights), results = allocate(result, indices);
  Value list = indices ? withDynamicRows(toBuffer(indices)) : nullptr;
  Value values = withDynamicRows(results);
  generator.call(caller, Generator::getName("decode", type.getFormat()),
                 TypeAttr::get(type), {&packed, &list, &values},
                 [&](Emitter &b) {
                   emitDecodeRows(generator, b, type, packed, list, values);
                 });
  return toTensor(results);
}

Value GpuLowering::transcode(Operation *op, Value source,
                             const Transcoding &transcoding) {
  auto type = cast<QuantizedType>(op->getResult(0).getType());
  ImplicitLocOpBuilder caller = getBuilder();
  Value bytes = allocate(getByteType(type)),
        target = flattenMatrix(builder, bytes);
  Value input = isa<QuantizeOp>(op) ? toBuffer(source)
                                    : flattenMatrix(builder, toBuffer(source));
  generator.call(
      caller,
      Generator::getName(op->getName().stripDialect(), type.getFormat()),
      caller.getTypeArrayAttr({op->getOperand(0).getType(), type}),
      {&input, &target}, [&](Emitter &b) {
        emitTranscode(generator, b, type, transcoding, input, target);
      });
  return toTensor(bytes);
}

static void remarkOnProduct(Generator &generator, Location location,
                            const Matmul &matmul) {
  const OctetLayout &layout = generator.getLayout(matmul.type.getFormat());
  std::string reason =
      explainFloatProduct(generator.isa, layout, matmul.precision);
  auto options = remark::RemarkOpts::name("matmul").category("bq");
  if (reason.empty())
    remark::passed(location, options) << remark::add(
        "uses {0} matrix instructions", stringifyPrecision(matmul.precision));
  else
    remark::missed(location, options)
        << remark::add("uses f32 products") << remark::reason("{0}", reason);
}

Value GpuLowering::multiply(Operation *op, Value activations,
                            TypedValue<QuantizedType> weights, Value experts) {
  auto [input, precision] = absorbRounding(activations);
  Value results = allocate(cast<ShapedType>(op->getResult(0).getType()), input);
  Matmul matmul{weights.getType().withPacking(true),
                precision,
                getPacked(weights),
                withDynamicRows(toBuffer(input)),
                withDynamicRows(results),
                experts ? withDynamicRows(toBuffer(experts)) : nullptr};
  remarkOnProduct(generator, op->getLoc(), matmul);
  ImplicitLocOpBuilder caller = getBuilder();
  generator.call(
      caller,
      Generator::getName("matmul_" + stringifyPrecision(precision),
                         matmul.type.getFormat()),
      TypeAttr::get(matmul.type),
      {&matmul.weights, &matmul.input, &matmul.results, &matmul.experts},
      [&](Emitter &b) { emitMatmul(generator, b, matmul); });
  return toTensor(results);
}
