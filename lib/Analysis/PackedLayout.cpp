//===- PackedLayout.cpp - How the CPU kernels store weights ---------------===//

#include "bq/Analysis/PackedLayout.h"

#include "SlotChoice.h"

using namespace mlir;
using namespace mlir::bq;

/// Splits a slot that has many values into planes of 32, 16, 8, 4, 2 or 1
/// bits, so that they fill containers exactly.
static void splitIntoPlanes(Slot &slot) {
  int64_t position = 0;
  while (position < slot.width) {
    int64_t width = slot.width - position;
    if (width * slot.getCount() > 16)
      width = int64_t(llvm::bit_floor(uint64_t(width)));
    slot.planes.push_back({position, width, {}});
    position += width;
  }
}

/// Gives a plane whole words from `offset` on, and returns their end. Adjacent
/// values go to the adjacent bytes (or halves) of a word, which is how dot
/// product instructions want them: a shift and a mask then yield an operand.
/// Only bf16 has such an instruction, so other 16-bit values stay apart.
static int64_t placeInWords(Plane &plane, int64_t count, int64_t offset,
                            bool isBF16) {
  int64_t unit = std::max<int64_t>(plane.width, 8);
  int64_t bytes = unit == 16 && !isBF16 ? 2 : 4;
  int64_t unitsPerWord = bytes * 8 / unit;
  for (int64_t index = 0; index < count; ++index) {
    int64_t bit = index / unitsPerWord * plane.width;
    plane.places.push_back({{offset + bit / unit * bytes, bytes},
                            index % unitsPerWord * unit + bit % unit});
  }
  return offset + count * plane.width / 8;
}

namespace {
/// A plane too small for a word of its own.
struct SmallPlane {
  int64_t getBits() const { return plane->width * count; }

  Plane *plane;
  int64_t count;
  /// Breaks ties, so that the layout is the same everywhere.
  size_t order;
};
} // namespace

/// Fits small planes into shared containers from `offset` on, largest first,
/// and returns their end.
static int64_t placeTogether(SmallVector<SmallPlane> planes, int64_t offset) {
  llvm::sort(planes, [](SmallPlane lhs, SmallPlane rhs) {
    return std::pair(-lhs.getBits(), lhs.order) <
           std::pair(-rhs.getBits(), rhs.order);
  });
  while (!planes.empty()) {
    SmallVector<SmallPlane> taken, left;
    int64_t bits = 0;
    for (SmallPlane small : planes) {
      bool fits = bits + small.getBits() <= 16;
      (fits ? taken : left).push_back(small);
      bits += fits ? small.getBits() : 0;
    }
    Container container{offset, bits > 8 ? 2 : 1};
    int64_t shift = 0;
    for (auto [plane, count, order] : taken)
      for (int64_t index = 0; index < count; ++index, shift += plane->width)
        plane->places.push_back({container, shift});
    offset += container.bytes;
    planes = std::move(left);
  }
  return offset;
}

/// Places the slots of the header or of a step, and returns its size.
static int64_t place(MutableArrayRef<Slot> slots, bool inHeader, bool isBF16) {
  int64_t offset = 0;
  SmallVector<SmallPlane> smallPlanes;
  for (Slot &slot : slots) {
    if (slot.inHeader != inHeader)
      continue;
    splitIntoPlanes(slot);
    for (Plane &plane : slot.planes) {
      if (plane.width * slot.getCount() >= 32)
        offset = placeInWords(plane, slot.getCount(), offset, isBF16);
      else
        smallPlanes.push_back({&plane, slot.getCount(), smallPlanes.size()});
    }
  }
  return placeTogether(std::move(smallPlanes), offset) * kPanelRows;
}

PackedLayout::PackedLayout(FormatAttr format) : format(format) {
  SlotChoice choice = chooseSlots(format);
  value = choice.value;
  slots = std::move(choice.slots);
  if (format.getElements() % kStepColumns == 0)
    stepsPerBlock = format.getElements() / kStepColumns;
  headerBytes = place(slots, /*inHeader=*/true, isPlainBF16());
  stepBytes = place(slots, /*inHeader=*/false, isPlainBF16());
}

bool PackedLayout::isPlainBF16() const {
  return value.getKind() == ExprKind::FromBits &&
         value.getBitsType().isBF16() && value.getOperand(0).isField();
}

const Slot &PackedLayout::getSlot(ExprAttr field) const {
  return *llvm::find_if(slots,
                        [&](const Slot &slot) { return slot.field == field; });
}
