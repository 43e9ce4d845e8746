//===- Interleave.cpp - Makes blocks of codes and factors -----------------===//

#include "Emit/Interleave.h"

#include "bq/Conversion/Emitter.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numeric>

using namespace mlir;
using namespace mlir::bq;

using StoreByte = function_ref<void(Val offset, Val byte)>;

static void copyCodes(QuantizedType type, Value codes, Val row, Val block,
                      int64_t count, StoreByte store) {
  Emitter &b = row.getEmitter();
  int64_t blockBytes = type.getFormat().getBytes();
  auto copy = [&](Val offset, Val from) {
    store(offset, b.emit<memref::LoadOp>(codes, ValueRange{row, from}));
  };
  Val first = block * count;
  Val present =
      max(min(b.index(type.getRowBytes()) - first, count), b.index(0));
  b.repeat(present, [&](Val offset) { copy(offset, first + offset); });
  b.loop(present, b.index(count), 1, [&](Val offset) {
    copy(offset, offset % blockBytes + (type.getRowBytes() - blockBytes));
  });
}

/// Returns the number of bytes.
static int64_t copyFactors(Value grid, Val gridRow, int64_t width, Val block,
                           int64_t elements, StoreByte store) {
  Emitter &b = block.getEmitter();
  auto type = cast<MemRefType>(grid.getType());
  int64_t bits = type.getElementTypeBitWidth();
  int64_t group = std::gcd(elements, width);
  b.repeat(b.index(elements / group), [&](Val entry) {
    Val column =
        min((block * elements + entry * group) / width, type.getDimSize(1) - 1);
    Val factor = b.emit<memref::LoadOp>(grid, ValueRange{gridRow, column})
                     .as(b.getIntegerType(bits));
    for (int64_t byte : llvm::seq(bits / 8))
      store(entry * (bits / 8) + byte, (factor >> 8 * byte).to(b.i8));
  });
  return elements / group * bits / 8;
}

func::FuncOp bq::createInterleaver(InterleaveOp op, TypeRange buffers) {
  auto function =
      func::FuncOp::create(op.getLoc(), "bq.interleave",
                           FunctionType::get(op.getContext(), buffers, {}));
  function.setPrivate();
  function.setNoInline(true);
  Emitter b(op.getLoc(), function.addEntryBlock());
  ValueRange arguments = function.getArguments();

  QuantizedType codes = op.getCodes().getType(), type = op.getType();
  int64_t elements = type.getFormat().getElements();
  b.repeat(b.index(type.getRows()), [&](Val row) {
    b.repeat(b.index(type.getColumns() / elements), [&](Val block) {
      Val start = block * type.getFormat().getBytes();
      auto store = [&](Val offset, Val byte) {
        memref::StoreOp::create(b, byte, arguments.back(),
                                ValueRange{row, start + offset});
      };
      int64_t codeBytes = elements / codes.getFormat().getElements() *
                          codes.getFormat().getBytes();
      copyCodes(codes, arguments.front(), row, block, codeBytes, store);
      start = start + codeBytes;
      for (auto [grid, height, width] :
           llvm::zip(arguments.drop_front(), op.getHeights(), op.getWidths()))
        start = start +
                copyFactors(grid, row / height, width, block, elements, store);
    });
  });
  func::ReturnOp::create(b);
  return function;
}
