//===- PackKernel.cpp - Packs weights -------------------------------------===//
//
// A block's rows are first transposed, so that one vector holds the same 32
// bits of each. Most slots only rearrange those bits, and a container is then a
// few shifts and masks. The others are evaluated.
//
//===----------------------------------------------------------------------===//

#include "BQToVector/Panels.h"
#include "BQToVector/Transpose.h"
#include "Emit/FileBlockReader.h"
#include "bq/Analysis/BitMap.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <map>

using namespace mlir;
using namespace mlir::bq;

namespace {

/// What a container holds.
struct Contents {
  int64_t bytes = 0;
  /// Masks of the bits that move from a word of the file by some distance.
  std::map<std::pair<int64_t, int64_t>, int64_t> moves;
  int64_t inverted = 0;
  Val evaluated;
};

/// Packs one strip of a panel. Shapes are run-time values, so that all the
/// kernels of a format share this code.
class StripPacker {
public:
  StripPacker(const Kernel &kernel, Emitter &b);

  /// `row` is the strip's first, and `rows` how many of its rows exist.
  void packBlock(Address row, Val rowBytes, Val rows, Val block,
                 Address destination, Val rowInPanel);

private:
  Emitter::Carried loadRows(Address first, Val stride);
  Emitter::Carried loadRowsAtEdge(Address first, Val rowBytes, Val rows,
                                  Val bytesLeft);
  Val getWord(Val index) {
    return (words + index * (lanes * 4)).load(b.i32, lanes);
  }

  /// `column` counts from the first of the file's blocks that are loaded.
  void packSlots(bool inHeader, Val column, StepAddress destination);
  void addValue(const Slot &slot, int64_t index, Val column,
                std::map<int64_t, Contents> &containers);

  const PackedLayout &layout;
  FormatAttr format;
  FormatFacts facts;
  Emitter &b;
  int64_t lanes;
  /// Whether a file's blocks lie across the packed ones.
  bool straddles;
  /// The bytes of the file that a packed block may need, rounded up to vectors.
  int64_t spanBytes;
  Address words, edge;
  /// One for each of the file's blocks in a step.
  std::map<int64_t, FileBlockReader> readers;
};

} // namespace

StripPacker::StripPacker(const Kernel &kernel, Emitter &b)
    : layout(kernel.layout), format(layout.getFormat()),
      facts(format.getElements()), b(b), lanes(kernel.isa.getLanes()),
      straddles(format.getElements() % kStepColumns != 0 &&
                kStepColumns % format.getElements() != 0) {
  int64_t blocks =
      llvm::divideCeilSigned(kStepColumns, format.getElements()) + straddles;
  spanBytes = int64_t(llvm::alignTo(blocks * format.getBytes(), lanes * 4));
  words = Address::allocateOnStack(b, spanBytes * lanes);
  edge = Address::allocateOnStack(b, lanes * lanes * 4);
}

Emitter::Carried StripPacker::loadRows(Address first, Val stride) {
  return llvm::map_to_vector(llvm::seq(lanes), [&](int64_t row) {
    return (first + stride * row).load(b.i32, lanes);
  });
}

/// Copies what exists, repeating the last row and each row's last block. A
/// block of zero bytes might not decode to finite values.
Emitter::Carried StripPacker::loadRowsAtEdge(Address first, Val rowBytes,
                                             Val rows, Val bytesLeft) {
  b.repeat(b.index(lanes), [&](Val lane) {
    Address from = first + min(lane, rows - 1) * rowBytes,
            to = edge + lane * (lanes * 4);
    b.repeat(b.index(lanes * 4), [&](Val byte) {
      Val repeated = bytesLeft - format.getBytes() +
                     (byte - bytesLeft) % format.getBytes();
      (to + byte).store(
          (from + select(byte < bytesLeft, byte, repeated)).loadScalar(b.i8));
    });
  });
  return loadRows(edge, b.index(lanes * 4));
}

void StripPacker::addValue(const Slot &slot, int64_t index, Val column,
                           std::map<int64_t, Contents> &containers) {
  int64_t elements = format.getElements();
  std::optional<int64_t> known = getConstantIntValue(Value(column));
  std::optional<BitMap> map =
      known ? BitMap::get(slot, *known % elements, facts) : std::nullopt;

  Val bits;
  if (!map) {
    int64_t key = known ? *known / elements : -1;
    readers.erase(-1);
    FileBlockReader &reader =
        readers
            .try_emplace(key, facts, column / elements * format.getBytes(),
                         /*unitBytes=*/4, spanBytes / 4,
                         [this](Val word) { return getWord(word); })
            .first->second;
    ExprEmitter::Element element{known.value_or(0) % elements,
                                 known ? Val() : (column % elements).to(b.i32)};
    bits = reader.emit(slot.source, element).broadcast(lanes).as(b.i32) -
           slot.bias;
  }

  for (const Plane &plane : slot.planes) {
    auto [container, shift] = plane.places[index];
    Contents &contents = containers[container.offset];
    contents.bytes = container.bytes;
    int64_t mask = int64_t(llvm::maxUIntN(plane.width)) << shift;
    if (!map || !known) {
      Val part = moveBits(bits, plane.position, shift, mask);
      contents.evaluated =
          contents.evaluated ? contents.evaluated | part : part;
      continue;
    }
    contents.inverted |=
        int64_t(map->inverted) >> plane.position << shift & mask;
    for (int64_t bit : llvm::seq(plane.width)) {
      int64_t source = map->sources[plane.position + bit], to = shift + bit;
      if (source == BitMap::kZero)
        continue;
      source += *known / elements * format.getBytes() * 8;
      contents.moves[{source / 32, source % 32 - to}] |= int64_t(1) << to;
    }
  }
}

void StripPacker::packSlots(bool inHeader, Val column,
                            StepAddress destination) {
  std::map<int64_t, Contents> containers;
  for (const Slot &slot : layout.getSlots())
    if (slot.inHeader == inHeader)
      for (int64_t index : llvm::seq(slot.getCount()))
        addValue(slot, index, column + index * slot.groupSize, containers);

  for (auto &[offset, contents] : containers) {
    Val word = contents.evaluated ? contents.evaluated
                                  : b.constant(b.i32, 0).broadcast(lanes);
    for (auto [move, mask] : contents.moves)
      word =
          word | moveBits(getWord(b.index(move.first)), move.second, 0, mask);
    word = word ^ word.like(double(contents.inverted));
    destination.get(inHeader, {offset, contents.bytes})
        .store(word.to(b.getIntegerType(contents.bytes * 8)));
  }
}

void StripPacker::packBlock(Address row, Val rowBytes, Val rows, Val block,
                            Address destination, Val rowInPanel) {
  int64_t steps = layout.getStepsPerBlock(), elements = format.getElements();
  Val firstColumn = block * (steps * kStepColumns);
  Val firstByte = firstColumn / elements * format.getBytes();

  // Reading past a row is harmless where another follows, unless the row ends
  // within this block, whose rest must then be padded.
  Val bytesNeeded =
      ((firstColumn + (steps * kStepColumns - 1)) / elements + 1) *
      format.getBytes();
  Val bytesPresent = select(b.index(lanes) < rows, rowBytes * 2,
                            select(rows < lanes, b.index(0), rowBytes));
  Val atEdge =
      (rowBytes < bytesNeeded) | (bytesPresent < firstByte + spanBytes);
  b.loop(b.index(0), b.index(spanBytes), lanes * 4, [&](Val byte) {
    Address first = row + firstByte + byte;
    Emitter::Carried square = b.choose(
        atEdge,
        [&] {
          return loadRowsAtEdge(first, rowBytes, rows,
                                rowBytes - firstByte - byte);
        },
        [&] { return loadRows(first, rowBytes); });
    transpose(square);
    int64_t used = spanBytes == lanes * 4 && elements % kStepColumns == 0
                       ? llvm::divideCeilSigned(format.getBytes(), 4)
                       : lanes;
    for (int64_t word : llvm::seq(used))
      (words + byte * lanes + word * lanes * 4).store(square[word]);
  });

  Val skipped = straddles ? firstColumn % elements : b.index(0);
  auto packStep = [&](Val step) {
    packSlots(/*inHeader=*/false, skipped + step * kStepColumns,
              {layout, destination, rowInPanel, {b.index(0), step}});
  };
  packSlots(/*inHeader=*/true, skipped,
            {layout, destination, rowInPanel, {b.index(0), b.index(0)}});
  // Unrolling makes the bit maps constants, but long blocks would take long to
  // compile.
  constexpr int64_t kMaxUnrolledSteps = 8;
  if (steps > kMaxUnrolledSteps)
    return b.repeat(b.index(steps), packStep);
  for (int64_t step : llvm::seq(steps))
    packStep(b.index(step));
}

/// (weights, first byte of the panel, bytes in a row, rows from there to the
/// end of the matrix, first block, block count, destination, its offset)
static void emitPacker(const Kernel &kernel, Emitter &b, ValueRange arguments) {
  auto get = [&](unsigned index) { return b.wrap(arguments[index]); };
  Val rowBytes = get(2), rows = get(3), firstBlock = get(4);
  StripPacker packer(kernel, b);
  b.loop(b.index(0), b.index(kPanelRows), kernel.isa.getLanes(),
         [&](Val rowInPanel) {
           Val row = min(rowInPanel, rows - 1);
           b.repeat(get(5), [&](Val block) {
             packer.packBlock(
                 {get(0), get(1) + row * rowBytes}, rowBytes, rows - row,
                 firstBlock + block,
                 {get(6), get(7) + block * kernel.layout.getBlockBytes()},
                 rowInPanel);
           });
         });
}

void bq::packBlocks(const Kernel &kernel, Value weights, Val matrix, Val panel,
                    Val firstBlock, Val count, Address destination) {
  Emitter &b = panel.getEmitter();
  int64_t rows = kernel.type.getMatrixRows(),
          rowBytes = kernel.type.getRowBytes();
  auto anySize = MemRefType::get(ShapedType::kDynamic, b.i8);
  SmallVector<Value> arguments{
      b.emit<memref::CastOp>(anySize, weights),
      (matrix * rows + panel * kPanelRows) * rowBytes,
      b.index(rowBytes),
      b.index(rows) - panel * kPanelRows,
      firstBlock,
      count,
      b.emit<memref::CastOp>(anySize, destination.buffer),
      destination.offset};
  if (!kernel.packer)
    kernel.packer =
        kernel.addFunction(".blocks", ValueRange(arguments).getTypes(),
                           [&](Emitter &inner, ValueRange own) {
                             emitPacker(kernel, inner, own);
                           });
  func::CallOp::create(b, kernel.packer, TypeRange(), arguments);
}

void bq::emitPack(const Kernel &kernel, Emitter &b, ValueRange arguments) {
  int64_t panels = PackedLayout::getPanelCount(kernel.type);
  int64_t blocks = PackedLayout::getStepCount(kernel.type) /
                   kernel.layout.getStepsPerBlock();
  kernel.parallel(
      "panel", b.index(kernel.type.getMatrices() * panels), [&](Val task) {
        packBlocks(
            kernel, arguments[0], task / panels, task % panels, b.index(0),
            b.index(blocks),
            {arguments[1], task * kernel.layout.getPanelBytes(kernel.type)});
      });
}
