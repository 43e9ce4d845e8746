//===- CacheTransferKernel.cpp - Stores and reads tokens ------------------===//
//
// A task has one panel of each head. To store, it quantizes and packs rows as
// it would weights, on the stack, and then copies the lanes of the new tokens.
//
//===----------------------------------------------------------------------===//

#include "BQToVector/CachePanel.h"
#include "BQToVector/StepReader.h"
#include "BQToVector/Transpose.h"
#include "Emit/Numbers.h"
#include "Emit/Rounding.h"
#include "bq/Dialect/BQ/IR/Transcoding.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <map>

using namespace mlir;
using namespace mlir::bq;

constexpr int64_t kStepBytes = kStepColumns * 4;

namespace {

/// The keys, or the values, of one head in one panel.
struct Slice {
  Val getRow(Val lane) const { return firstRow + lane * heads + head; }
  /// Goes through the rows of the next panel in order, as this one's are read.
  Val getRowAhead(Val lane) const {
    return firstRow + (head + heads) * kPanelRows + lane;
  }

  const PanelPart &part;
  Address panel;
  /// The lanes that the op touches.
  Val begin, end;
  Matrix rows;
  /// The row of the first head of lane zero.
  Val firstRow;
  Val head;
  int64_t heads;
  /// May be null.
  Val staticScale;
};

/// Stack memory for each stage of a store.
class SliceWriter {
public:
  SliceWriter(const CachePanel &panel, Emitter &b);

  void operator()(const Slice &slice) const;

private:
  void scaleRow(const Slice &slice, Val lane) const;
  void encode(const Slice &slice) const;
  void copyLanes(const Slice &slice) const;

  Emitter &b;
  Address floats, encoded, packed;
};

} // namespace

SliceWriter::SliceWriter(const CachePanel &panel, Emitter &b) : b(b) {
  QuantizedType keys = panel.keys.kernel.type,
                values = panel.values.kernel.type;
  floats = Address::allocateOnStack(
      b, kPanelRows * 4 * std::max(keys.getColumns(), values.getColumns()));
  encoded = Address::allocateOnStack(
      b, keys.getRows() * std::max(keys.getRowBytes(), values.getRowBytes()));
  packed = Address::allocateOnStack(
      b, std::max(panel.keys.getBlocksBytes(), panel.values.getBlocksBytes()));
}

/// Leaves in `floats` a token's padded row, divided by its scales.
void SliceWriter::scaleRow(const Slice &slice, Val lane) const {
  StorageAttr storage = slice.part.storage;
  Address row = floats + lane * (storage.getPaddedSize() * 4);
  Val steps = b.index(slice.part.getSteps());
  Val zeros = b.constant(b.i32, 0).broadcast(kStepColumns);
  Val greatest = b.loop(
      b.index(0), steps, 1, zeros,
      [&](Val step, Emitter::Carried soFar) -> Emitter::Carried {
        Val column = step * kStepColumns;
        slice.rows.prefetch(slice.getRowAhead(lane), column, kStepColumns);
        Val x = widenToF32(
            slice.rows.load(slice.getRow(lane), column, kStepColumns));
        if (slice.staticScale)
          x = x / slice.staticScale;
        (row + step * kStepBytes).store(x);
        return {max(soFar[0], getMagnitudeBits(x))};
      })[0];
  b.loop(steps, b.index(storage.getPaddedSize() / kStepColumns), 1,
         [&](Val step) { (row + step * kStepBytes).store(zeros); });
  if (!storage.getScaled())
    return;

  Val scale = getTokenScale(
      storage,
      b.emit<vector::ReductionOp>(vector::CombiningKind::MAXSI, greatest));
  (slice.panel + slice.part.offset + lane * 4).store(scale);
  b.repeat(steps, [&](Val step) {
    Address at = row + step * kStepBytes;
    at.store(at.load(b.f32, kStepColumns) / scale);
  });
}

void SliceWriter::encode(const Slice &slice) const {
  const Kernel &kernel = slice.part.kernel;
  auto transcoding = Transcoding::getQuantizing(kernel.type.getFormat());
  int64_t lanes = kernel.isa.getLanes();
  int64_t spansPerRow = kernel.type.getColumns() / transcoding.elements;
  b.loop(slice.begin * spansPerRow / lanes * lanes, slice.end * spansPerRow,
         lanes, [&](Val span) {
           transcodeStrip(transcoding, floats.buffer, encoded.buffer, span,
                          lanes, lanes);
         });
}

void SliceWriter::copyLanes(const Slice &slice) const {
  const PanelPart &part = slice.part;
  std::map<std::pair<bool, int64_t>, Container> containers;
  for (const Slot &slot : part.kernel.layout.getSlots())
    for (const Plane &plane : slot.planes)
      for (const Plane::Place &place : plane.places)
        containers[{slot.inHeader, place.container.offset}] = place.container;

  Val zero = b.index(0);
  Val isNew = isWithin(countFrom(zero, kPanelRows), slice.begin, slice.end);
  b.repeat(b.index(part.getSteps()), [&](Val step) {
    StepAddress source(part.kernel.layout, packed, zero,
                       StepIndex::get(part.kernel.layout, step));
    StepAddress target = part.getStep(slice.panel, zero, step);
    for (auto [key, container] : containers) {
      Type unit = b.getIntegerType(container.bytes * 8);
      Address to = target.get(key.first, container);
      Val fresh = source.get(key.first, container).load(unit, kPanelRows);
      to.store(select(isNew, fresh, to.load(unit, kPanelRows)));
    }
  });
}

void SliceWriter::operator()(const Slice &slice) const {
  const Kernel &kernel = slice.part.kernel;
  b.loop(slice.begin, slice.end, 1, [&](Val lane) { scaleRow(slice, lane); });
  encode(slice);
  Val zero = b.index(0);
  packBlocks(kernel, encoded.buffer, zero, zero, zero,
             b.index(PackedLayout::getStepCount(kernel.type) /
                     kernel.layout.getStepsPerBlock()),
             packed);
  copyLanes(slice);
}

/// Decodes one step of a strip of tokens into the rows of `decoded`.
static void decodeRows(const Slice &slice, Val firstLane, Val step,
                       Address decoded) {
  const Kernel &kernel = slice.part.kernel;
  int64_t lanes = kernel.isa.getLanes();
  StepReader reader(kernel, slice.part.getStep(slice.panel, firstLane, step));
  Val tokenScales = slice.part.loadScales(slice.panel, firstLane);
  for (int64_t first = 0; first < kStepColumns; first += lanes) {
    auto square = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t column) {
      Val x = reader.evaluate(kernel.layout.getValue(), first + column);
      for (Val scale : {tokenScales, slice.staticScale})
        x = scale ? x * scale : x;
      return x;
    });
    transpose(square);
    for (int64_t lane : llvm::seq(lanes))
      (decoded + lane * kStepBytes + first * 4).store(square[lane]);
  }
}

static void readSlice(const Slice &slice, Address decoded) {
  Emitter &b = slice.begin.getEmitter();
  int64_t lanes = slice.part.kernel.isa.getLanes();
  b.loop(slice.begin / lanes * lanes, slice.end, lanes, [&](Val first) {
    b.repeat(b.index(slice.part.getSteps()), [&](Val step) {
      decodeRows(slice, first, step, decoded);
      b.loop(max(first, slice.begin), min(first + lanes, slice.end), 1,
             [&](Val lane) {
               slice.rows.store(slice.getRow(lane), step * kStepColumns,
                                (decoded + (lane - first) * kStepBytes)
                                    .load(b.f32, kStepColumns));
             });
    });
  });
}

/// Splits a transfer into tasks. Each calls `start`, and then what that returns
/// on each of its slices.
static void
forEachSlice(const CachePanel &layout, const CacheTransfer &transfer,
             Emitter &b,
             function_ref<std::function<void(const Slice &)>()> start) {
  const CacheAccess &cache = transfer.cache;
  int64_t heads = cache.type.getHeads();
  Val batch = b.emit<memref::DimOp>(transfer.keys.elements, 0);
  Val tokens = b.emit<memref::DimOp>(transfer.keys.elements, 1);
  Val count = transfer.count ? b.wrap(transfer.count) : tokens;
  // The tokens may start at the last lane of a panel.
  Val panels = divideCeil(count + (kPanelRows - 1), b.index(kPanelRows));

  layout.keys.kernel.parallel("panel", batch * panels, [&](Val task) {
    std::function<void(const Slice &)> visit = start();
    Span span = Span::load(cache.spans, task / panels);
    Val panel = span.begin / kPanelRows + task % panels;
    Val first = panel * kPanelRows;
    Val begin = max(span.begin, first) - first;
    Val end = min(span.end - first, kPanelRows);
    Val token = transfer.count ? first : first - span.begin;
    Val firstRow = (task / panels * tokens + token) * heads;

    for (auto side : {std::pair(&layout.keys, transfer.keys),
                      std::pair(&layout.values, transfer.values)}) {
      Tokens outside = side.second;
      Matrix rows = getHeadRows(b, outside.elements);
      b.repeat(select(begin < end, b.index(heads), b.index(0)), [&](Val head) {
        visit({*side.first, layout.locate(cache, span.sequence, head, panel),
               begin, end, rows, firstRow, head, heads,
               outside.scales
                   ? b.emit<memref::LoadOp>(outside.scales, Value(head))
                   : Val()});
      });
    }
  });
}

void bq::emitCacheStore(const CachePanel &panel, const CacheTransfer &transfer,
                        Emitter &b) {
  forEachSlice(panel, transfer, b, [&] { return SliceWriter(panel, b); });
}

void bq::emitCacheLoad(const CachePanel &panel, const CacheTransfer &transfer,
                       Emitter &b) {
  forEachSlice(panel, transfer, b, [&] {
    Address decoded = Address::allocateOnStack(b, kPanelRows * kStepBytes);
    return [decoded](const Slice &slice) { readSlice(slice, decoded); };
  });
}
