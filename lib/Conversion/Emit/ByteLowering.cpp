//===- ByteLowering.cpp - Turns quantized tensors into bytes --------------===//

#include "Emit/ByteLowering.h"

#include "Emit/Elementwise.h"
#include "Emit/Numbers.h"
#include "Emit/Rounding.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::bq;

static MemRefType getBufferType(Type tensorType) {
  auto type = cast<RankedTensorType>(tensorType);
  return MemRefType::get(type.getShape(), type.getElementType());
}

RankedTensorType ByteLowering::getByteType(QuantizedType type) {
  return RankedTensorType::get({type.getRows(), type.getRowBytes()},
                               builder.getI8Type());
}

Value ByteLowering::getBytes(TypedValue<QuantizedType> value) {
  return UnrealizedConversionCastOp::create(builder, value.getLoc(),
                                            getByteType(value.getType()), value)
      .getResult(0);
}

Value ByteLowering::toBuffer(Value tensor) {
  return bufferization::ToBufferOp::create(builder, tensor.getLoc(),
                                           getBufferType(tensor.getType()),
                                           tensor, /*read_only=*/true);
}

Value ByteLowering::toTensor(Value buffer) {
  // The arena is shared by every call, so only a new buffer may be reused.
  return bufferization::ToTensorOp::create(
      builder, buffer.getLoc(),
      memref::getTensorTypeFromMemRefType(buffer.getType()), buffer,
      /*restrict=*/true,
      /*writable=*/!isa<ArenaViewOp>(buffer.getDefiningOp()));
}

Value ByteLowering::getArenaView(Operation *op, QuantizedType type,
                                 int64_t offset) {
  return ArenaViewOp::create(builder, op->getLoc(),
                             getBufferType(getByteType(type)), offset);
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

  constexpr StringLiteral kReaderName = "bqrt_read_weight";
  auto reader = symbols.lookup<func::FuncOp>(kReaderName);
  if (!reader) {
    reader = func::FuncOp::create(
        module.getLoc(), kReaderName,
        builder.getFunctionType(ValueRange(arguments).getTypes(), {}));
    reader.setPrivate();
    reader->setAttr("llvm.emit_c_interface", builder.getUnitAttr());
    symbols.insert(reader);
  }
  func::CallOp::create(builder, location, reader, arguments);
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
              return {max(soFar[0],
                          getMagnitudeBits(emitExtract(input, row, column)))};
            });
        return getInt8Scale(greatest[0]);
      });
}

Value ByteLowering::lower(RoundActivationsOp op) {
  Value input = op.getInput();
  if (op.getPrecision() == Precision::F32 || op->use_empty())
    return input;
  Location location = op.getLoc();
  OpFoldResult rows = tensor::getMixedSize(builder, location, input, 0);
  int64_t columns = op.getType().getDimSize(1);
  Value scales = op.getPrecision() == Precision::Int8
                     ? emitInt8Scales(builder, location, input, rows, columns)
                     : nullptr;
  return emitMatrix(
      builder, location, rows, columns, [&](Emitter &, Val row, Val column) {
        Val x = emitExtract(input, row, column);
        if (!scales)
          return roundToBF16(x);
        Val scale =
            emitExtract(scales, row, column / RoundActivationsOp::kBlockSize);
        return scale * getInt8Code(x, scale);
      });
}

Value ByteLowering::lowerAny(Operation *op) {
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case<WeightOp, PackOp, DequantizeOp, MatmulOp, RoundActivationsOp>(
          [&](auto typed) { return lower(typed); })
      .Case([](FromBytesOp fromBytes) { return fromBytes.getBytes(); })
      .Case([&](ArenaLoadOp load) {
        return toTensor(
            getArenaView(op, load.getType(), load.getOffsetAttr().getInt()));
      })
      .Case([&](ArenaStoreOp store) {
        Value source = toBuffer(getBytes(store.getValue()));
        memref::CopyOp::create(builder, op->getLoc(), source,
                               getArenaView(op, store.getValue().getType(),
                                            store.getOffsetAttr().getInt()));
        return nullptr;
      })
      .Case([](DeclareOp) { return nullptr; });
}

/// Other dialects' ops only pass quantized tensors along, so they just need
/// their types changed.
void ByteLowering::retypeQuantizedValues() {
  AttrTypeReplacer replacer;
  replacer.addReplacement(
      [&](QuantizedType type) { return getByteType(type); });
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

void ByteLowering::run() {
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
  retypeQuantizedValues();
}
