//===- Caches.cpp - KV caches on a GPU ------------------------------------===//

#include "BQToGPU/Caches.h"

#include "BQToGPU/Transfers.h"
#include "Emit/FileBlockReader.h"
#include "Emit/Rounding.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numeric>

using namespace mlir;
using namespace mlir::bq;

static Val getSize(Emitter &b, Value buffer, int64_t dim) {
  return b.emit<memref::DimOp>(buffer, dim);
}

//===----------------------------------------------------------------------===//
// Panels of caches
//===----------------------------------------------------------------------===//

Spans::Spans(Emitter &b, Value spans) {
  Val count = getSize(b, spans, 0) - 1;
  others = allocateBuffer(b, {ShapedType::kDynamic, Span::kFields},
                          b.getIndexType(), count);
  for (int64_t number : llvm::seq(Span::kFields)) {
    Val field = b.index(number);
    first[number] = loadAt(spans, {b.index(0), field});
    b.repeat(count, [&](Val row) {
      storeAt(loadAt(spans, {row + 1, field}), others, {row, field});
    });
  }
}

SmallVector<Value *> Spans::getOperands() {
  return {&first[0], &first[1], &first[2], &first[3], &others};
}

Span Spans::get(Val row) const {
  Emitter &b = row.getEmitter();
  auto loadOther = [&] {
    Span span = Span::load(others, row - 1);
    return Registers{span.sequence, span.begin, span.end, span.length};
  };
  auto getFirst = [&] {
    return llvm::map_to_vector(first,
                               [&](Value field) { return b.wrap(field); });
  };
  Registers fields = b.choose(b.index(0) < row, loadOther, getFirst);
  return {fields[0], fields[1], fields[2], fields[3]};
}

static CacheSide getSide(Generator &generator, StorageAttr storage,
                         int64_t offset) {
  const OctetLayout &layout = generator.getLayout(storage.getFormat());
  int64_t steps = storage.getPaddedSize() / kStepColumns;
  return {storage, layout, steps, offset,
          offset + steps / layout.packed.getStepsPerBlock() *
                       layout.packed.getBlockBytes()};
}

CachePanels::CachePanels(Generator &generator, CacheType type)
    : keys(getSide(generator, type.getKeys(), 0)),
      values(getSide(generator, type.getValues(), keys.getEnd())) {}

Bytes CachePanels::locate(const CacheAccess &cache, Val row, const Span &span,
                          Val head, Val panel) const {
  return {cache.pool,
          cache.locate(cache.pages ? row : span.sequence, head, panel) *
              getBytes()};
}

Registers CacheSide::fetch(Bytes panel, Val token, int64_t tokens, Val step,
                           Val quarter) const {
  Registers words =
      layout.fetch(panel + codes, token, tokens, step, 1, quarter);
  if (storage.getScaled())
    words.append(
        (panel + token * 4 + scales).load(token.getEmitter().f32, tokens));
  return words;
}

SmallVector<Registers, kThreadRows>
CacheSide::decode(const GpuIsa &isa, ArrayRef<Val> words, Val quarter) const {
  Octets octets(layout, isa, words, kThreadRows, quarter);
  SmallVector<Registers, kThreadRows> tokens;
  for (int64_t token : llvm::seq(kThreadRows)) {
    tokens.push_back(octets.decodeForProduct(token));
    if (storage.getScaled())
      for (Val &x : tokens.back())
        x = x * words.take_back(kThreadRows)[token];
  }
  return tokens;
}

Registers CacheSide::decodeToken(const GpuIsa &isa, Bytes panel, Val token,
                                 Val step, Val quarter) const {
  Registers words = fetch(panel, token, 1, step, quarter);
  Registers values = Octets(layout, isa, words, 1, quarter).decode(0);
  for (Val &x : values)
    x = storage.getScaled() ? x * words.back() : x;
  return values;
}

//===----------------------------------------------------------------------===//
// Into and out of caches
//===----------------------------------------------------------------------===//

namespace {

/// A thread's part of one head of one token.
struct HeadPart {
  const CacheSide &side;
  /// The head outside the cache, and its static scale or null.
  FloatRow elements;
  Val staticScale;
  Bytes panel;
  Val token, part;
};

} // namespace

/// Launches a thread for each part of each head of the keys and the values.
static void transfer(Generator &generator, Emitter &b, StringRef operation,
                     const CacheTransfer &transfer, const Spans &spans,
                     function_ref<int64_t(const CacheSide &)> countParts,
                     function_ref<void(const HeadPart &)> body) {
  const CacheAccess &cache = transfer.cache;
  CachePanels panels(generator, cache.type);
  Val tokens = transfer.count ? b.wrap(transfer.count)
                              : getSize(b, transfer.keys.elements, 1);
  Val heads =
      getSize(b, transfer.keys.elements, 0) * tokens * cache.type.getHeads();
  auto visit = [&](const CacheSide &side, const Tokens &outside, Val index) {
    Digits digits(index);
    Val part = digits.take(countParts(side)), token = digits.take(tokens);
    Val head = digits.take(cache.type.getHeads()), row = digits.takeRest();
    Span span = spans.get(row);
    Val position = min(span.begin + token, span.end - 1);
    token = transfer.count ? position : token;
    body({side,
          {outside.elements, {row, token, head}, side.steps * kStepColumns},
          outside.scales ? loadAt(outside.scales, head) : Val(),
          panels.locate(cache, row, span, head, position / kPanelRows),
          position % kPanelRows,
          part});
  };
  Val keyThreads = heads * countParts(panels.keys);
  launchEach(
      generator.isa,
      Generator::getName(operation, cache.type.getKeys().getFormat()),
      keyThreads + heads * countParts(panels.values), [&](Val index) {
        b.when(
            index < keyThreads,
            [&] { visit(panels.keys, transfer.keys, index); },
            [&] { visit(panels.values, transfer.values, index - keyThreads); });
      });
}

/// A thread stores the shortest run of whole blocks and whole steps.
static int64_t getRunColumns(const CacheSide &side) {
  return std::lcm(side.storage.getFormat().getElements(), kStepColumns);
}

static Registers loadUnscaled(const HeadPart &head, Val column, int64_t count) {
  Registers values = head.elements.load(column, count);
  if (!head.staticScale)
    return values;
  // The padding stays zero, whatever the scale is.
  int64_t size = head.side.storage.getSize();
  for (auto [offset, x] : llvm::enumerate(values))
    x = size == head.elements.reach
            ? x / head.staticScale
            : select(column + int64_t(offset) < size, x / head.staticScale, x);
  return values;
}

static Val storeDynamicScale(const HeadPart &head) {
  Emitter &b = head.token.getEmitter();
  Val greatest =
      b.loop(b.index(0), b.index(head.elements.reach), kOctetColumns,
             b.constant(b.i32, 0), [&](Val column, Registers soFar) {
               for (Val x : loadUnscaled(head, column, kOctetColumns))
                 soFar[0] = max(soFar[0], getMagnitudeBits(x));
               return soFar;
             })[0];
  Val scale = getTokenScale(head.side.storage, greatest);
  (head.panel + head.token * 4 + head.side.scales).store(scale);
  return scale;
}

static void storeRun(const GpuIsa &isa, const HeadPart &head) {
  Emitter &b = head.token.getEmitter();
  const PackedLayout &layout = head.side.layout.packed;
  FormatAttr format = layout.getFormat();
  int64_t columns = getRunColumns(head.side), elements = format.getElements();
  Val scale = head.side.storage.getScaled() ? storeDynamicScale(head) : Val();
  Registers bits = llvm::map_to_vector(
      loadUnscaled(head, head.part * columns, columns),
      [&](Val x) { return (scale ? x / scale : x).as(b.i32); });

  FormatFacts facts(elements);
  Transcoding quantizing = Transcoding::getQuantizing(format);
  SmallVector<std::unique_ptr<FileBlockReader>> blocks;
  for (int64_t first = 0; first < columns; first += elements) {
    Registers words =
        transcodeOnGpu(isa, quantizing, ArrayRef(bits).slice(first, elements));
    blocks.push_back(std::make_unique<FileBlockReader>(facts, words));
  }

  int64_t steps = columns / kStepColumns,
          blockSteps = layout.getStepsPerBlock();
  Bytes place = head.panel + head.side.codes +
                head.part * (steps / blockSteps * layout.getBlockBytes());
  for (int64_t step : llvm::seq(steps)) {
    auto getSource = [&](const Slot &slot, int64_t inStep) {
      int64_t column = step * kStepColumns + inStep;
      return blocks[column / elements]->emit(slot.source, {column % elements});
    };
    if (step % blockSteps == 0) {
      storeSlots(layout, /*inHeader=*/true, place, head.token, getSource);
      place = place + layout.getHeaderBytes();
    }
    storeSlots(layout, /*inHeader=*/false, place, head.token, getSource);
    place = place + layout.getStepBytes();
  }
}

void bq::emitCacheStore(Generator &generator, Emitter &b,
                        const CacheTransfer &tokens, const Spans &spans) {
  transfer(
      generator, b, "store", tokens, spans,
      [](const CacheSide &side) {
        return side.steps * kStepColumns / getRunColumns(side);
      },
      [&](const HeadPart &head) { storeRun(generator.isa, head); });
}

void bq::emitCacheLoad(Generator &generator, Emitter &b,
                       const CacheTransfer &tokens, const Spans &spans) {
  transfer(
      generator, b, "load", tokens, spans,
      [](const CacheSide &side) { return side.steps * kQuadSize; },
      [&](const HeadPart &head) {
        Registers values =
            head.side.decodeToken(generator.isa, head.panel, head.token,
                                  head.part / kQuadSize, head.part % kQuadSize);
        for (Val &x : values)
          x = head.staticScale ? x * head.staticScale : x;
        head.elements.store(head.part * kOctetColumns, values);
      });
}
