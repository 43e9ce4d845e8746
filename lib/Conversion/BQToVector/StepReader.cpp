//===- StepReader.cpp - Reads packed weights ------------------------------===//

#include "BQToVector/StepReader.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::bq;

StepReader::StepReader(const Kernel &kernel, StepAddress address)
    : WordEmitter(kernel, address.rowInPanel.getEmitter()), address(address) {}

Val StepReader::readIndices(ArrayRef<CodeInput> inputs,
                            ArrayRef<int64_t> columns) {
  Val indices = b.constant(b.i32, 0);
  for (const CodeInput &input : inputs) {
    if (!input.isGrid()) {
      indices = indices | readUnits(input.expr, columns, input.position);
      continue;
    }
    auto entries = llvm::map_to_vector(
        columns, [&](int64_t column) { return grids.read(input, column); });
    indices = indices | gatherUnits(entries, input.width, input.position);
  }
  return indices;
}

Val StepReader::load(const Slot &slot, Container container) {
  Val &word = containers[{slot.inHeader, container.offset}];
  if (!word)
    word = address.get(slot.inHeader, container)
               .load(b.getIntegerType(container.bytes * 8), getIsa().getLanes())
               .to(b.i32);
  return word;
}

Val StepReader::readUnits(ExprAttr field, ArrayRef<int64_t> columns,
                          int64_t position, int64_t firstBit) {
  const Slot &slot = kernel.layout.getSlot(field);
  int64_t endBit = firstBit + 32 / int64_t(columns.size());
  Val result = b.constant(b.i32, 0);
  for (const Plane &plane : slot.planes) {
    int64_t begin = std::max(plane.position, firstBit);
    int64_t end = std::min(plane.position + plane.width, endBit);
    if (begin >= end)
      continue;
    SmallVector<Bits, 4> sources;
    for (int64_t column : columns) {
      Plane::Place place = plane.places[column / slot.groupSize];
      sources.push_back(
          {load(slot, place.container), place.shift + begin - plane.position});
    }
    result =
        result | gatherUnits(sources, end - begin, position + begin - firstBit);
  }
  return result.broadcast(getIsa().getLanes());
}

SmallVector<Val> StepReader::readByteOfEachRow(ExprAttr field,
                                               int64_t column) const {
  const Slot &slot = kernel.layout.getSlot(field);
  auto [container, shift] = slot.planes.front().places[column / slot.groupSize];
  if (slot.width != 8 || shift % 8 != 0)
    return {};
  Address first = address.get(slot.inHeader, container) + shift / 8;
  return llvm::map_to_vector(llvm::seq(getIsa().getLanes()), [&](int64_t row) {
    return (first + row * container.bytes).loadScalar(b.i8).to(b.i32);
  });
}

Val StepReader::gatherUnits(ArrayRef<Bits> sources, int64_t width,
                            int64_t position) {
  int64_t unitBits = 32 / int64_t(sources.size());

  // Units that move the same distance from the same word move together.
  struct Move {
    Val word;
    int64_t distance;
    int64_t mask;
  };
  SmallVector<Move, 4> moves;
  for (auto [unit, source] : llvm::enumerate(sources)) {
    int64_t to = int64_t(unit) * unitBits + position;
    if (moves.empty() || Value(moves.back().word) != source.word ||
        moves.back().distance != source.shift - to)
      moves.push_back({source.word, source.shift - to, 0});
    moves.back().mask |= int64_t(llvm::maxUIntN(width)) << to;
  }

  Val result = b.constant(b.i32, 0);
  if (moves.size() <= 2) {
    for (const Move &move : moves)
      result = result | moveBits(move.word, move.distance, 0, move.mask);
    return result;
  }

  // Scattered bytes: spread each word once, and keep the bytes that it gives.
  std::array<int64_t, 4> shifts;
  llvm::transform(sources, shifts.begin(), std::mem_fn(&Bits::shift));
  llvm::SmallMapVector<Value, int64_t, 4> masks;
  for (const Move &move : moves)
    masks[move.word] |= move.mask;
  for (auto [word, mask] : masks)
    result =
        result |
        (getIsa().spreadBits(b.wrap(word), shifts, width, position) & mask);
  return result;
}
