//===- PackKernel.cpp - Packs weights -------------------------------------===//
//
// Each block of a panel is first transposed, so that one vector holds the same
// byte of all 16 rows. Slots are then evaluated on such vectors. The loops stay
// rolled, since packing runs once and should compile quickly.
//
//===----------------------------------------------------------------------===//

#include "BQToVector/StepReader.h"

#include "Emit/FileBlockReader.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

class PanelPacker {
public:
  PanelPacker(const Kernel &kernel, Emitter &b, Val panel, ValueRange buffers);

  void packBlock(Val block);

private:
  void transposeSource(Val firstFileBlock);
  void packSlot(const Slot &slot, Val step, Val firstFileBlock);

  const Kernel &kernel;
  const PackedLayout &layout;
  FormatAttr format;
  FormatFacts facts;
  Emitter &b;
  Value source, packed;
  Val firstRow;
  /// The bytes of all the file's blocks that one packed block may touch.
  int64_t spanBytes;
  Address transposed;
};

} // namespace

PanelPacker::PanelPacker(const Kernel &kernel, Emitter &b, Val panel,
                         ValueRange buffers)
    : kernel(kernel), layout(kernel.layout), format(layout.getFormat()),
      facts(format.getElements()), b(b), source(buffers[0]), packed(buffers[1]),
      firstRow(panel * kPanelRows) {
  int64_t elements = format.getElements();
  bool straddles = elements % kStepColumns != 0 && kStepColumns % elements != 0;
  spanBytes = (llvm::divideCeilSigned(kStepColumns, elements) + straddles) *
              format.getBytes();
  transposed = Address::allocateOnStack(b, spanBytes * kPanelRows);
}

void PanelPacker::transposeSource(Val firstFileBlock) {
  Val first = firstFileBlock * format.getBytes();
  Val present = min(b.index(kernel.type.getRowBytes()) - first, spanBytes);
  b.repeat(b.index(kPanelRows), [&](Val lane) {
    Val row = min(firstRow + lane, kernel.type.getRows() - 1);
    b.repeat(present, [&](Val byte) {
      (transposed + byte * kPanelRows + lane)
          .store(b.emit<memref::LoadOp>(source, ValueRange{row, first + byte}));
    });
  });
  b.loop(present, b.index(spanBytes), 1, [&](Val byte) {
    (transposed + byte * kPanelRows)
        .store(b.constant(b.i8, 0).broadcast(kPanelRows));
  });
}

void PanelPacker::packSlot(const Slot &slot, Val step, Val firstFileBlock) {
  StepAddress address(kernel, packed, firstRow, step);
  b.repeat(b.index(slot.getCount()), [&](Val index) {
    Val column = step * kStepColumns + index * slot.groupSize;
    Address block =
        transposed + (column / format.getElements() - firstFileBlock) *
                         (format.getBytes() * kPanelRows);
    FileBlockReader reader(
        facts, b.index(0), 1, format.getBytes(), [&](Val byte) {
          return (block + byte * kPanelRows).load(b.i8, kPanelRows);
        });
    Val element = (column % format.getElements()).to(b.i32);
    Val bits = reader.emit(slot.source, {.dynamic = element})
                   .broadcast(kPanelRows)
                   .as(b.i32) -
               slot.bias;

    for (const Plane &plane : slot.planes) {
      SmallVector<int32_t> offsets, shifts;
      for (Plane::Place place : plane.places) {
        offsets.push_back(int32_t(place.container.offset));
        shifts.push_back(int32_t(place.shift));
      }
      int64_t bytes = plane.places.front().container.bytes;
      Address container = address.get(
          slot,
          b.lookup(b.getI32TensorAttr(offsets), index).to(b.getIndexType()),
          bytes);
      Val part = moveBits(bits, plane.position, 0,
                          int64_t(llvm::maxUIntN(plane.width)))
                 << b.lookup(b.getI32TensorAttr(shifts), index);
      Type type = b.getIntegerType(bytes * 8);
      container.store(container.load(type, kPanelRows) | part.to(type));
    }
  });
}

void PanelPacker::packBlock(Val block) {
  Val firstStep = block * layout.getStepsPerBlock();
  Val firstFileBlock = firstStep * kStepColumns / format.getElements();
  transposeSource(firstFileBlock);

  Address header = StepAddress(kernel, packed, firstRow, firstStep).header;
  b.loop(b.index(0), b.index(layout.getBlockBytes()), kPanelRows,
         [&](Val byte) {
           (header + byte).store(b.constant(b.i8, 0).broadcast(kPanelRows));
         });
  for (const Slot &slot : layout.getSlots())
    b.loop(firstStep,
           firstStep + (slot.inHeader ? 1 : layout.getStepsPerBlock()), 1,
           [&](Val step) { packSlot(slot, step, firstFileBlock); });
}

void bq::emitPack(const Kernel &kernel, Emitter &outer, ValueRange arguments) {
  int64_t blocks = PackedLayout::getStepCount(kernel.type) /
                   kernel.layout.getStepsPerBlock();
  kernel.parallel(
      "panel", outer.index(PackedLayout::getPanelCount(kernel.type)), arguments,
      [&](Emitter &b, Val panel, ValueRange buffers) {
        PanelPacker packer(kernel, b, panel, buffers);
        b.repeat(b.index(blocks), [&](Val block) { packer.packBlock(block); });
      });
}
