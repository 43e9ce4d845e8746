//===- Transfers.cpp - Kernels that decode, encode and pack ---------------===//

#include "BQToGPU/Transfers.h"

#include "Emit/Encoding.h"
#include "Emit/FileBlockReader.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <map>

using namespace mlir;
using namespace mlir::bq;

void bq::storeSlots(const PackedLayout &layout, bool inHeader, Bytes place,
                    Val row,
                    function_ref<Val(const Slot &, int64_t)> getSource) {
  Emitter &b = row.getEmitter();
  std::map<std::pair<int64_t, int64_t>, Val> containers;
  for (const Slot &slot : layout.getSlots())
    for (int64_t index = 0;
         slot.inHeader == inHeader && index < slot.getCount(); ++index) {
      Val bits = getSource(slot, index * slot.groupSize).as(b.i32) - slot.bias;
      for (const Plane &plane : slot.planes) {
        auto [container, shift] = plane.places[index];
        Val part =
            (bits >> plane.position & int64_t(llvm::maxUIntN(plane.width)))
            << shift;
        Val &word = containers[{container.offset, container.bytes}];
        word = word ? word | part : part;
      }
    }
  for (auto [container, word] : containers)
    (place + row * container.second + container.first * kPanelRows)
        .storeWords(word, container.second);
}

/// NVIDIA's conversion makes every NaN 0x7FFF, which is not what ggml stores.
static Val encodeF16(Val x) {
  Emitter &b = x.getEmitter();
  Val quietNaN = (x.as(b.i32) >> 16 & 0x8000) + 0x7E00;
  return select(isEqual(x, x), x.to(b.getF16Type()).as(b.i16).to(b.i32),
                quietNaN);
}

Registers bq::transcodeOnGpu(const GpuIsa &isa, const Transcoding &transcoding,
                             ArrayRef<Val> source) {
  return transcodeWords(transcoding, source, [&](Type type, Val x) {
    return type.isF16() ? encodeF16(x) : isa.encodeByteFloat(type, x);
  });
}

void bq::emitDecodeRows(Generator &generator, Emitter &b, QuantizedType type,
                        Value weights, Value indices, Value values) {
  const OctetLayout &layout = generator.getLayout(type.getFormat());
  int64_t steps = PackedLayout::getStepCount(type);
  // A team reads whole sectors of eight rows, and writes a line of each.
  constexpr int64_t kSide = kTeamSize / kQuadSize;
  Val count = b.emit<memref::DimOp>(values, 0);
  launchQuads(
      generator.isa, Generator::getName("decode", type.getFormat()),
      divideCeil(count, kSide) * (kSide * steps), [&](Val index, Val quarter) {
        Digits digits(index);
        Val low = digits.take(kSide), step = digits.take(steps);
        Val target = min(digits.takeRest() * kSide + low, count - 1);
        Val row = target;
        if (indices)
          row = keepBelow(loadAt(indices, target).to(b.getIndexType()),
                          type.getRows());
        Val inMatrix = row % type.getMatrixRows();
        Val panel =
            row / type.getMatrixRows() * PackedLayout::getPanelCount(type) +
            inMatrix / kPanelRows;
        Registers words =
            layout.fetch({weights, panel * layout.packed.getPanelBytes(type)},
                         inMatrix % kPanelRows, 1, step, 1, quarter);
        FloatRow{values, {target}, steps * kStepColumns}.store(
            step * kStepColumns + quarter * kOctetColumns,
            Octets(layout, generator.isa, words, 1, quarter).decode(0));
      });
}

void bq::emitPack(Generator &generator, Emitter &b, QuantizedType type,
                  Value rows, Value packed) {
  FormatAttr format = type.getFormat();
  const PackedLayout &layout = generator.getLayout(format).packed;
  FormatFacts facts(format.getElements());
  int64_t steps = PackedLayout::getStepCount(type);
  int64_t panels = PackedLayout::getPanelCount(type);
  auto pack = [&](Val index) {
    Digits digits(index);
    Val row = digits.take(kPanelRows), step = digits.take(steps);
    Val panel = digits.takeRest();
    Val first =
        (panel / panels * type.getMatrixRows() +
         min(panel % panels * kPanelRows + row, type.getMatrixRows() - 1)) *
        type.getRowBytes();
    auto getSource = [&](const Slot &slot, int64_t inStep) {
      Val column = step * kStepColumns + inStep;
      Val block = min(column / format.getElements(),
                      type.getColumns() / format.getElements() - 1);
      FileBlockReader reader(
          facts, block * format.getBytes(), /*unitBytes=*/1, type.getRowBytes(),
          [&](Val byte) { return loadAt(rows, first + byte); });
      if (kStepColumns % format.getElements() == 0)
        return reader.emit(slot.source, {inStep % format.getElements()});
      return reader.emit(
          slot.source, {.dynamic = (column % format.getElements()).to(b.i32)});
    };
    Val inBlock = step % layout.getStepsPerBlock();
    Bytes header{packed,
                 panel * layout.getPanelBytes(type) +
                     step / layout.getStepsPerBlock() * layout.getBlockBytes()};
    b.when(isEqual(inBlock, b.index(0)), [&] {
      storeSlots(layout, /*inHeader=*/true, header, row, getSource);
    });
    storeSlots(layout, /*inHeader=*/false,
               header + inBlock * layout.getStepBytes() +
                   layout.getHeaderBytes(),
               row, getSource);
  };
  launchEach(generator.isa, Generator::getName("pack", format),
             b.index(type.getMatrices() * panels * steps * kPanelRows), pack);
}

void bq::emitTranscode(Generator &generator, Emitter &b, QuantizedType type,
                       const Transcoding &transcoding, Value source,
                       Value target) {
  int64_t spans = type.getColumns() / transcoding.elements;
  auto read = [&](Val span) {
    if (cast<MemRefType>(source.getType()).getRank() == 1)
      return Bytes{source, span * transcoding.sourceBytes}.loadWords(
          transcoding.sourceBytes);
    return llvm::map_to_vector(
        FloatRow{source, {span / spans}, type.getColumns()}.load(
            span % spans * transcoding.elements, transcoding.elements),
        [&](Val x) { return x.as(b.i32); });
  };
  launchEach(generator.isa, Generator::getName("encode", type.getFormat()),
             b.index(type.getRows() * spans), [&](Val span) {
               Bytes{target, span * transcoding.targetBytes}.storeWords(
                   transcodeOnGpu(generator.isa, transcoding, read(span)),
                   transcoding.targetBytes);
             });
}
