//===- TranscodeKernel.cpp - Quantizes and converts -----------------------===//
//
// A tensor in file layout is one run of spans, whatever its rows. A strip of
// them is transposed so that each has a lane: reductions then need no shuffle,
// a scale's divisions serve a whole strip, and every bit has a fixed place.
//
//===----------------------------------------------------------------------===//

#include "BQToVector/Kernels.h"

#include "BQToVector/Transpose.h"
#include "Emit/Buffers.h"
#include "Emit/Encoding.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::bq;

/// Enough work for a task to hide the cost of starting it.
constexpr int64_t kTaskElements = 1 << 14;

static bool isWholeInteger(int64_t bytes) { return bytes <= 4 && bytes != 3; }

namespace {

/// Moves a strip between a flat buffer and words that have a lane for each
/// span. It touches no byte outside the strip.
struct Strip {
  SmallVector<Val> load() const;
  void store(ArrayRef<Val> words) const;

  /// Whether spans are integers that lie in memory as they do in a vector.
  bool isVector() const { return spans == lanes && isWholeInteger(spanBytes); }
  Value locate(int64_t byte) const {
    return first * (spanBytes / getUnitBytes()) + byte / getUnitBytes();
  }
  Val loadBytes(int64_t byte, int64_t count) const;
  Type getUnit() const {
    return cast<MemRefType>(buffer.getType()).getElementType();
  }
  int64_t getUnitBytes() const { return getUnit().getIntOrFloatBitWidth() / 8; }

  Emitter &b;
  Value buffer;
  int64_t spanBytes;
  Val first;
  /// Only a tensor that is shorter than a strip has fewer spans than lanes.
  int64_t spans, lanes;
};

} // namespace

/// Cuts a vector short, or extends it with zeros.
static Val resize(Val vector, int64_t length) {
  int64_t size = cast<VectorType>(vector.getType()).getNumElements();
  auto mask = llvm::map_to_vector(
      llvm::seq(length), [&](int64_t index) { return std::min(index, size); });
  return vector.getEmitter().emit<vector::ShuffleOp>(vector, vector.like(0),
                                                     mask);
}

Val Strip::loadBytes(int64_t byte, int64_t count) const {
  return b.emit<vector::LoadOp>(
      VectorType::get(count / getUnitBytes(), getUnit()), buffer, locate(byte));
}

SmallVector<Val> Strip::load() const {
  if (isVector())
    return {loadBytes(0, lanes * spanBytes)
                .as(b.getIntegerType(spanBytes * 8))
                .to(b.i32)};
  SmallVector<Val> words;
  for (int64_t byte = 0; byte < spanBytes; byte += lanes * 4) {
    int64_t count = std::min(spanBytes - byte, lanes * 4);
    // Floats stay floats, or LLVM misses the instructions for their min and
    // max.
    SmallVector<Val> square;
    for (int64_t lane : llvm::seq(lanes)) {
      Val part = loadBytes(std::min(lane, spans - 1) * spanBytes + byte, count);
      square.push_back(resize(part, lanes * 4 / getUnitBytes()).as(b.f32));
    }
    transpose(square);
    for (Val word : square)
      words.push_back(word.as(b.i32));
  }
  return words;
}

void Strip::store(ArrayRef<Val> words) const {
  if (isVector()) {
    Val bytes = words[0].to(b.getIntegerType(spanBytes * 8)).as(b.i8);
    vector::StoreOp::create(b, bytes, buffer, locate(0));
    return;
  }
  for (int64_t byte = 0; byte < spanBytes; byte += lanes * 4) {
    SmallVector<Val> square(words.drop_front(byte / 4).take_front(lanes));
    square.resize(lanes, words[0].like(0));
    transpose(square);
    int64_t count = std::min(spanBytes - byte, lanes * 4);
    for (int64_t lane : llvm::seq(spans))
      vector::StoreOp::create(b, resize(square[lane].as(b.i8), count), buffer,
                              locate(lane * spanBytes + byte));
  }
}

void bq::transcodeStrip(const Transcoding &transcoding, Value source,
                        Value target, Val first, int64_t spans, int64_t lanes) {
  Emitter &b = first.getEmitter();
  Strip from{b, source, transcoding.sourceBytes, first, spans, lanes};
  Strip to{b, target, transcoding.targetBytes, first, spans, lanes};
  to.store(transcodeWords(transcoding, from.load()));
}

void bq::emitTranscode(const Kernel &kernel, const Transcoding &transcoding,
                       Emitter &b, ValueRange arguments) {
  int64_t total = cast<MemRefType>(arguments[1].getType()).getNumElements() /
                  transcoding.targetBytes;
  // Single elements are so little work that the loop around them would count.
  bool isElementwise =
      transcoding.elements == 1 && total >= kTaskElements &&
      llvm::all_of(ArrayRef{transcoding.sourceBytes, transcoding.targetBytes},
                   isWholeInteger);
  int64_t lanes = kernel.isa.getLanes() * (isElementwise ? 4 : 1);
  int64_t spans = std::min(lanes, total);
  auto perTask =
      int64_t(llvm::alignTo(kTaskElements / transcoding.elements, lanes));
  // The last strip steps back to end with the tensor. The last task takes the
  // remainder, so that the spans which this repeats are its own.
  int64_t tasks = std::max<int64_t>(total / perTask, 1);
  Value source = flattenMatrix(b, arguments[0]),
        target = flattenMatrix(b, arguments[1]);
  kernel.parallel("task", b.index(tasks), [&](Val task) {
    Val begin = task * perTask;
    Val end = select(task < tasks - 1, begin + perTask, b.index(total));
    b.loop(begin, end, lanes, [&](Val span) {
      Val first = total % lanes ? min(span, total - spans) : span;
      transcodeStrip(transcoding, source, target, first, spans, lanes);
    });
  });
}
