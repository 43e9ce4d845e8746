//===- ByteLowering.cpp - Turns quantized tensors into bytes --------------===//

#include "Emit/ByteLowering.h"

#include "Emit/CacheLowering.h"
#include "Emit/Elementwise.h"
#include "Emit/Encoding.h"
#include "Emit/FileBlockReader.h"
#include "Emit/Indexing.h"
#include "Emit/Interleave.h"
#include "Emit/Numbers.h"
#include "Emit/Rounding.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::bq;

RankedTensorType ByteLowering::getByteType(QuantizedType type) {
  return RankedTensorType::get({type.getRows(), type.getRowBytes()},
                               builder.getI8Type());
}

Value ByteLowering::getBytes(TypedValue<QuantizedType> value) {
  return UnrealizedConversionCastOp::create(builder, value.getLoc(),
                                            getByteType(value.getType()), value)
      .getResult(0);
}

Value ByteLowering::withDynamicRows(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  auto shape = llvm::to_vector(type.getShape());
  shape.front() = ShapedType::kDynamic;
  return builder.createOrFold<memref::CastOp>(buffer.getLoc(),
                                              type.clone(shape), buffer);
}

std::pair<Value, Precision> ByteLowering::absorbRounding(Value input) {
  if (auto rounding = input.getDefiningOp<RoundActivationsOp>())
    return {rounding.getInput(), rounding.getPrecision()};
  return {input, getElementTypeOrSelf(input).isBF16() ? Precision::BF16
                                                      : Precision::F32};
}

Value ByteLowering::getArenaView(Operation *op, Type type, int64_t offset) {
  if (auto quantized = dyn_cast<QuantizedType>(type))
    type = getByteType(quantized);
  return ArenaViewOp::create(builder, op->getLoc(), getBufferType(type),
                             offset);
}

/// Gives text as a `memref<?xi8>`.
Value ByteLowering::getString(Location location, StringRef text) {
  Type i8 = builder.getI8Type();
  auto bytes =
      DenseElementsAttr::get(RankedTensorType::get(int64_t(text.size()), i8),
                             ArrayRef(text.data(), text.size()));
  Value buffer = toBuffer(arith::ConstantOp::create(builder, location, bytes));
  return memref::CastOp::create(
      builder, location, MemRefType::get(ShapedType::kDynamic, i8), buffer);
}

Value ByteLowering::lower(WeightOp op) {
  Location location = op.getLoc();
  MemRefType type = getBufferType(getByteType(op.getType()));
  Value buffer = memref::AllocOp::create(builder, location, type);
  SmallVector<Value> arguments{
      getString(location, op.getName()), getString(location, op.getFile()),
      arith::ConstantOp::create(builder, location, op.getOffsetAttr()),
      memref::CastOp::create(
          builder, location,
          type.clone({ShapedType::kDynamic, ShapedType::kDynamic}), buffer)};
  callRuntime(builder, location, symbols, "bqrt_read_weight", arguments);
  return toTensor(buffer);
}

/// Returns the int8 scale of each block of `input`.
static Value emitInt8Scales(OpBuilder &builder, Location location, Value input,
                            OpFoldResult rows, int64_t columns) {
  constexpr int64_t kBlockSize = RoundActivationsOp::kBlockSize;
  return emitMatrix(
      builder, location, rows, llvm::divideCeilSigned(columns, kBlockSize),
      [&](Emitter &b, Val row, Val block) {
        Val begin = block * kBlockSize;
        Emitter::Carried greatest = b.loop(
            begin, min(begin + kBlockSize, columns), 1, b.constant(b.i32, 0),
            [&](Val column, Emitter::Carried soFar) -> Emitter::Carried {
              return {max(soFar[0], getMagnitudeBits(widenToF32(
                                        emitExtract(input, row, column))))};
            });
        return getInt8Scale(greatest[0]);
      });
}

Value ByteLowering::lower(RoundActivationsOp op) {
  Value input = op.getInput();
  if (op->use_empty())
    return nullptr;
  Location location = op.getLoc();
  OpFoldResult rows = tensor::getMixedSize(builder, location, input, 0);
  int64_t columns = op.getType().getDimSize(1);
  Value scales = op.getPrecision() == Precision::Int8
                     ? emitInt8Scales(builder, location, input, rows, columns)
                     : nullptr;
  return emitMatrix(
      builder, location, rows, columns, [&](Emitter &, Val row, Val column) {
        Val x = widenToF32(emitExtract(input, row, column));
        if (!scales)
          return op.getPrecision() == Precision::BF16 ? roundToBF16(x) : x;
        Val scale =
            emitExtract(scales, row, column / RoundActivationsOp::kBlockSize);
        return scale * getInt8Code(x, scale);
      });
}

Value ByteLowering::lower(FakeQuantizeOp op) {
  if (op->use_empty())
    return nullptr;
  FormatAttr format = op.getFormat();
  FormatFacts facts(format.getElements());
  return emitMatrix(
      builder, op.getLoc(),
      tensor::getMixedSize(builder, op.getLoc(), op.getInput(), 0),
      op.getType().getDimSize(1), [&](Emitter &b, Val row, Val column) {
        Val scale = b.wrap(op.getScale());
        Val x = emitExtract(op.getInput(), row, column) / scale;
        SmallVector<Val> words =
            transcodeWords(Transcoding::getQuantizing(format), x.as(b.i32));
        FileBlockReader reader(facts, words);
        return reader.emit(format.getValue(), {}) * scale;
      });
}

Value ByteLowering::lower(InterleaveOp op) {
  SmallVector<Value> buffers{toBuffer(getBytes(op.getCodes()))};
  for (Value grid : op.getGrids())
    buffers.push_back(toBuffer(grid));
  buffers.push_back(memref::AllocOp::create(
      builder, op.getLoc(), getBufferType(getByteType(op.getType()))));

  StringAttr &callee =
      interleavers[{builder.getFunctionType(op.getOperandTypes(), op.getType()),
                    op->getAttrDictionary()}];
  if (!callee)
    callee =
        symbols.insert(createInterleaver(op, ValueRange(buffers).getTypes()));
  func::CallOp::create(builder, op.getLoc(), callee, TypeRange(), buffers);
  return toTensor(buffers.back());
}

void ByteLowering::requireSameRows(Value lhs, Value rhs, const Twine &message) {
  Location location = builder.getInsertionPoint()->getLoc();
  auto getRows = [&](Value tensor) {
    // Asking a rounding op would keep it alive.
    return builder.createOrFold<tensor::DimOp>(location,
                                               absorbRounding(tensor).first, 0);
  };
  Value rows = getRows(lhs);
  cf::AssertOp::create(
      builder, location,
      builder.createOrFold<arith::CmpIOp>(location, arith::CmpIPredicate::eq,
                                          rows, getRows(rhs)),
      builder.getStringAttr(message));
}

void ByteLowering::checkIndices(Value indices, int64_t limit,
                                const Twine &what) {
  requireIndicesBelow(indices, limit,
                      what + " is outside 0 to " + Twine(limit - 1));
}

void ByteLowering::requireIndicesBelow(Value indices, int64_t limit,
                                       const Twine &message) {
  Location location = builder.getInsertionPoint()->getLoc();
  auto scope = scf::ExecuteRegionOp::create(builder, location, TypeRange());
  Emitter b(location, &scope.getRegion().emplaceBlock());
  b.repeat(b.emit<tensor::DimOp>(indices, 0), [&](Val position) {
    Val inRange = isBelow(emitExtractIndex(indices, position), b.index(limit));
    cf::AssertOp::create(b, inRange, b.getStringAttr(message));
  });
  scf::YieldOp::create(b);
}

Value ByteLowering::mergeExperts(TypedValue<RankedTensorType> tensor) {
  if (tensor.getType().getRank() == 2)
    return tensor;
  return tensor::CollapseShapeOp::create(
      builder, tensor.getLoc(), tensor,
      ArrayRef<ReassociationIndices>{{0, 1}, {2}});
}

Value ByteLowering::restoreExperts(Value matrix, RankedTensorType type) {
  if (type.getRank() == 2)
    return matrix;
  return tensor::ExpandShapeOp::create(
      builder, matrix.getLoc(), type, matrix,
      ArrayRef<ReassociationIndices>{{0, 1}, {2}});
}

Value ByteLowering::lowerAny(Operation *op) {
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case<WeightOp, PackOp, MatmulOp, RoundActivationsOp, FakeQuantizeOp,
            InterleaveOp>([&](auto typed) { return lower(typed); })
      .Case([&](DequantizeOp dequantize) {
        return restoreExperts(lower(dequantize), dequantize.getType());
      })
      .Case([&](GatherOp gather) {
        checkIndices(gather.getIndices(),
                     gather.getWeights().getType().getRows(),
                     "bq.gather: a row index");
        return lower(gather);
      })
      .Case([&](ExpertMatmulOp matmul) {
        requireSameRows(
            matmul.getInput(), matmul.getExperts(),
            "bq.expert_matmul: there must be one expert for each row");
        checkIndices(matmul.getExperts(),
                     matmul.getWeights().getType().getExperts(),
                     "bq.expert_matmul: an expert");
        return lower(matmul);
      })
      .Case([&](QuantizeOp quantize) {
        return transcode(op, mergeExperts(quantize.getInput()),
                         quantize.getTranscoding());
      })
      .Case([&](ConvertOp convert) {
        return transcode(op, getBytes(convert.getInput()),
                         convert.getTranscoding());
      })
      .Case([](FromBytesOp fromBytes) { return fromBytes.getBytes(); })
      .Case([&](ToBytesOp toBytes) { return getBytes(toBytes.getInput()); })
      .Case([&](ArenaLoadOp load) {
        return toTensor(
            getArenaView(op, load.getType(), load.getOffsetAttr().getInt()));
      })
      .Case([&](ArenaStoreOp store) {
        auto weights = dyn_cast<TypedValue<QuantizedType>>(store.getValue());
        Value source = toBuffer(weights ? getBytes(weights) : store.getValue());
        memref::CopyOp::create(builder, op->getLoc(), source,
                               getArenaView(op, store.getValue().getType(),
                                            store.getOffsetAttr().getInt()));
        return nullptr;
      })
      .Case([](DeclareOp) { return nullptr; });
}

/// Other dialects' ops only pass quantized tensors and caches along, so they
/// just need their types changed.
void ByteLowering::retypeValues() {
  AttrTypeReplacer replacer;
  replacer.addReplacement(
      [&](QuantizedType type) { return getByteType(type); });
  replacer.addReplacement(getHandleType);
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  module.walk([](UnrealizedConversionCastOp cast) {
    if (cast.getOperandTypes() != cast.getResultTypes())
      return;
    cast.replaceAllUsesWith(cast.getInputs());
    cast.erase();
  });
}

/// Ops become calls to symbols of `module`, which another table would hide.
static LogicalResult verifyNotNested(ModuleOp module) {
  WalkResult result = module.walk([&](Operation *op) -> WalkResult {
    if (!isa_and_present<BQDialect>(op->getDialect()) ||
        isa<ArenaViewOp, ParallelOp>(op) ||
        op->getParentWithTrait<OpTrait::SymbolTable>() == module)
      return WalkResult::advance();
    return op->emitOpError(
        "is in a nested module; lower that module on its own");
  });
  return failure(result.wasInterrupted());
}

LogicalResult ByteLowering::run() {
  if (failed(verifyNotNested(module)) || failed(lowerScales(module)))
    return failure();
  lowerCacheOps(symbols, getCacheKernels());

  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa_and_present<BQDialect>(op->getDialect()) &&
        !isa<ArenaViewOp, ParallelOp>(op))
      ops.push_back(op);
  });

  // Going backward lets a matmul see its rounding op, and absorb it.
  for (Operation *op : llvm::reverse(ops)) {
    builder.setInsertionPoint(op);
    if (Value replacement = lowerAny(op)) {
      Value result = op->getResult(0);
      if (replacement.getType() != result.getType())
        replacement = UnrealizedConversionCastOp::create(
                          builder, op->getLoc(), result.getType(), replacement)
                          .getResult(0);
      result.replaceAllUsesWith(replacement);
    }
    op->erase();
  }
  retypeValues();
  return success();
}
