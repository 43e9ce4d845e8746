//===- ReferenceCacheKernels.cpp - Caches, an element at a time -----------===//

#include "BQToLinalg/ReferenceCacheKernels.h"

#include "Emit/Encoding.h"
#include "Emit/FileBlockReader.h"
#include "Emit/Indexing.h"
#include "Emit/Numbers.h"
#include "Emit/Rounding.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <cmath>

using namespace mlir;
using namespace mlir::bq;

/// Gives `combine` of `initial` and each `term` below `count`, in order.
static Val fold(Val count, Val initial, function_ref<Val(Val, Val)> combine,
                function_ref<Val(Val)> term) {
  Emitter &b = count.getEmitter();
  return b.loop(b.index(0), count, 1, initial,
                [&](Val position, Emitter::Carried soFar) -> Emitter::Carried {
                  return {combine(soFar[0], term(position))};
                })[0];
}

static Val sum(Val count, function_ref<Val(Val)> term) {
  Emitter &b = count.getEmitter();
  return fold(count, b.constant(b.f32, 0), std::plus<>(), term);
}

static Val greatest(Val count, Val initial, function_ref<Val(Val)> term) {
  return fold(count, initial, max, term);
}

/// Runs `body` on each row of the batch, at the builder's insertion point.
static void forEachSpan(ImplicitLocOpBuilder &builder, const CacheAccess &cache,
                        function_ref<void(Val row, const Span &)> body) {
  Emitter b(builder.getLoc(), builder.getBlock());
  b.restoreInsertionPoint(builder.saveInsertionPoint());
  b.repeat(b.emit<memref::DimOp>(cache.spans, 0),
           [&](Val row) { body(row, Span::load(cache.spans, row)); });
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

static int64_t getBlockCount(StorageAttr storage) {
  return llvm::divideCeilSigned(storage.getSize(),
                                storage.getFormat().getElements());
}

static int64_t getCodeBytes(StorageAttr storage) {
  return getBlockCount(storage) * storage.getFormat().getBytes();
}

static int64_t getRowBytes(StorageAttr storage) {
  return getCodeBytes(storage) + (storage.getScaled() ? 4 : 0);
}

static int64_t getTokenBytes(CacheType type) {
  return int64_t(llvm::alignTo(
      getRowBytes(type.getKeys()) + getRowBytes(type.getValues()), 4));
}

int64_t ReferenceCacheKernels::getPanelBytes(CacheType type) {
  return CacheType::kPanelTokens * getTokenBytes(type);
}

namespace {

enum class Side : uint8_t { Keys, Values };

/// The keys or the values of one head of one token.
class Row {
public:
  Row(const CacheAccess &cache, Side side, Val sequence, Val head,
      Val position);

  /// `getElement` gives an f32 for each index below the head's size.
  void write(function_ref<Val(Val)> getElement) const;
  Val read(Val column) const;

private:
  void writeWords(ArrayRef<Val> words, int64_t bytes, Val offset) const;
  Val readScale() const;

  Emitter &b;
  StorageAttr storage;
  Value pool;
  Val first;
};

} // namespace

Row::Row(const CacheAccess &cache, Side side, Val sequence, Val head,
         Val position)
    : b(position.getEmitter()),
      storage(side == Side::Keys ? cache.type.getKeys()
                                 : cache.type.getValues()),
      pool(cache.pool) {
  constexpr int64_t kTokens = CacheType::kPanelTokens;
  Val slot = cache.locate(sequence, head, position / kTokens) * kTokens +
             position % kTokens;
  first = slot * getTokenBytes(cache.type) +
          (side == Side::Keys ? 0 : getRowBytes(cache.type.getKeys()));
}

void Row::writeWords(ArrayRef<Val> words, int64_t bytes, Val offset) const {
  for (int64_t byte : llvm::seq(bytes))
    storeAt((words[byte / 4] >> byte % 4 * 8).to(b.i8), pool,
            first + offset + byte);
}

void Row::write(function_ref<Val(Val)> getElement) const {
  int64_t size = storage.getSize();
  Val scale = b.constant(b.f32, 1);
  if (storage.getScaled()) {
    scale = getTokenScale(
        storage, greatest(b.index(size), b.constant(b.i32, 0), [&](Val column) {
          return getMagnitudeBits(getElement(column));
        }));
    writeWords(scale.as(b.i32), 4, b.index(getCodeBytes(storage)));
  }

  FormatAttr format = storage.getFormat();
  b.repeat(b.index(getBlockCount(storage)), [&](Val block) {
    SmallVector<Val> elements;
    for (int64_t element : llvm::seq(format.getElements())) {
      Val column = block * format.getElements() + element;
      Val x = getElement(min(column, size - 1)) / scale;
      elements.push_back(select(column < size, x, x.like(0)).as(b.i32));
    }
    writeWords(transcodeWords(Transcoding::getQuantizing(format), elements),
               format.getBytes(), block * format.getBytes());
  });
}

Val Row::readScale() const {
  Val bits = b.constant(b.i32, 0);
  for (int64_t byte : llvm::seq(4))
    bits = bits | loadAt(pool, first + getCodeBytes(storage) + byte).to(b.i32)
                      << byte * 8;
  return bits.as(b.f32);
}

Val Row::read(Val column) const {
  Val x = decodeElement(storage.getFormat(), getCodeBytes(storage), column,
                        [&](Val byte) { return loadAt(pool, first + byte); });
  return storage.getScaled() ? x * readScale() : x;
}

//===----------------------------------------------------------------------===//
// Transfers
//===----------------------------------------------------------------------===//

static void encode(const CacheTransfer &transfer, Side side, Val row,
                   const Span &span) {
  Emitter &b = row.getEmitter();
  const CacheAccess &cache = transfer.cache;
  const Tokens &tokens = side == Side::Keys ? transfer.keys : transfer.values;
  b.loop(span.begin, span.end, 1, [&](Val position) {
    Val token = transfer.count ? position : position - span.begin;
    b.repeat(b.index(cache.type.getHeads()), [&](Val head) {
      Row target(cache, side, span.sequence, head, position);
      target.write([&](Val column) {
        Val x = widenToF32(loadAt(tokens.elements, {row, token, head, column}));
        return tokens.scales ? x / loadAt(tokens.scales, head) : x;
      });
    });
  });
}

void ReferenceCacheKernels::store(ImplicitLocOpBuilder &builder,
                                  CacheTransfer transfer) {
  forEachSpan(builder, transfer.cache, [&](Val row, const Span &span) {
    encode(transfer, Side::Keys, row, span);
    encode(transfer, Side::Values, row, span);
  });
}

/// Fills a batch whose row `i` has the tokens of span `firstRow + i`.
static void decode(ImplicitLocOpBuilder &builder, const CacheAccess &cache,
                   Side side, const Tokens &tokens, Value firstRow) {
  linalg::GenericOp::create(
      builder, /*inputs=*/ValueRange(), tokens.elements,
      builder.getMultiDimIdentityMap(4),
      SmallVector<utils::IteratorType>(4, utils::IteratorType::parallel),
      [&](OpBuilder &inner, Location location, ValueRange) {
        Emitter b(location, inner.getInsertionBlock());
        auto index = [&](unsigned dim) {
          return b.wrap(linalg::IndexOp::create(b, dim));
        };
        Val row = index(0), token = index(1), head = index(2);
        Span span = Span::load(cache.spans, b.wrap(firstRow) + row);
        Row source(cache, side, span.sequence, head, span.begin + token);
        Val x = source.read(index(3));
        if (tokens.scales)
          x = x * loadAt(tokens.scales, head);
        linalg::YieldOp::create(b, Value(x));
      });
}

void ReferenceCacheKernels::load(ImplicitLocOpBuilder &builder,
                                 CacheTransfer transfer) {
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  decode(builder, transfer.cache, Side::Keys, transfer.keys, zero);
  decode(builder, transfer.cache, Side::Values, transfer.values, zero);
}

//===----------------------------------------------------------------------===//
// Attention
//===----------------------------------------------------------------------===//

namespace {

/// Attends for one sequence of a batch, as `bq.attention` defines it. Keys are
/// numbered from the span's beginning.
class SequenceAttention {
public:
  SequenceAttention(const Attention &attention, Val row, const Span &span);

  void attend(Val query, Val head) const;

private:
  Value decodeAll(Side side, StorageAttr storage) const;
  Val loadHead(Value tokens, Val key, Val head, Val column) const;
  Val loadPerLogit(Value buffer, Val query, Val head, Val key) const;
  Val getProduct(Val query, Val head, Val key) const;
  Val getLogit(Val query, Val head, Val key) const;

  const Attention &attention;
  Emitter &b;
  Val row;
  Span span;
  Val count, hidden;
  Value keys, values, logits, weights;
};

} // namespace

SequenceAttention::SequenceAttention(const Attention &attention, Val row,
                                     const Span &span)
    : attention(attention), b(row.getEmitter()), row(row), span(span),
      count(span.end - span.begin), hidden(b.constant(b.f32, -INFINITY)),
      keys(decodeAll(Side::Keys, attention.cache.type.getKeys())),
      values(decodeAll(Side::Values, attention.cache.type.getValues())) {
  auto perKey = MemRefType::get(ShapedType::kDynamic, b.f32);
  logits = memref::AllocOp::create(b, perKey, Value(count));
  weights = memref::AllocOp::create(b, perKey, Value(count));
}

Value SequenceAttention::decodeAll(Side side, StorageAttr storage) const {
  auto type =
      MemRefType::get({1, ShapedType::kDynamic, attention.cache.type.getHeads(),
                       storage.getSize()},
                      b.f32);
  Value tokens = memref::AllocOp::create(b, type, Value(count));
  decode(b, attention.cache, side, {tokens, nullptr}, row);
  return tokens;
}

/// Reads the keys or the values that a query head sees.
Val SequenceAttention::loadHead(Value tokens, Val key, Val head,
                                Val column) const {
  int64_t group = cast<ShapedType>(attention.query.getType()).getDimSize(2) /
                  attention.cache.type.getHeads();
  return loadAt(tokens, {b.index(0), key, head / group, column});
}

Val SequenceAttention::loadPerLogit(Value buffer, Val query, Val head,
                                    Val key) const {
  return loadAt(buffer,
                locateLogit(buffer, {row, head, query, span.begin + key}));
}

Val SequenceAttention::getProduct(Val query, Val head, Val key) const {
  int64_t size = attention.cache.type.getKeys().getSize();
  return sum(b.index(size), [&](Val column) {
    Val x = widenToF32(loadAt(attention.query, {row, query, head, column}));
    if (attention.precision == Precision::BF16)
      x = roundToBF16(x);
    return x * loadHead(keys, key, head, column);
  });
}

Val SequenceAttention::getLogit(Val query, Val head, Val key) const {
  Val x = loadAt(attention.scales, head) * getProduct(query, head, key);
  if (attention.softcap != 0) {
    Val cap = x.like(attention.softcap);
    x = cap * b.emit<math::TanhOp>(Value(x / cap));
  }
  Val position =
      span.length - b.emit<memref::DimOp>(attention.query, 1) + query;
  Val age = position - (span.begin + key);
  Val distance = max(age, b.index(0) - age);
  if (attention.bias) {
    Val bias = widenToF32(loadPerLogit(attention.bias, query, head, key));
    x = select(isEqual(bias, hidden), hidden, x + bias);
  }
  if (attention.slopes)
    x = x - loadAt(attention.slopes, head) * distance.to(b.i32).to(b.f32);

  if (attention.causal)
    x = select(age < 0, hidden, x);
  if (attention.window)
    x = select(distance < attention.window, x, hidden);
  if (attention.mask)
    x = select(loadPerLogit(attention.mask, query, head, key), x, hidden);
  return x;
}

void SequenceAttention::attend(Val query, Val head) const {
  b.repeat(count,
           [&](Val key) { storeAt(getLogit(query, head, key), logits, key); });
  Val sink = attention.sinks ? loadAt(attention.sinks, head) : hidden;
  Val peak =
      greatest(count, sink, [&](Val key) { return loadAt(logits, key); });

  Val zero = b.constant(b.f32, 0);
  auto unlessHidden = [&](Val logit, Val x) {
    return select(isEqual(logit, hidden), zero, x);
  };
  auto weigh = [&](Val logit) {
    return unlessHidden(logit, b.emit<math::ExpOp>(Value(logit - peak)));
  };
  b.repeat(count,
           [&](Val key) { storeAt(weigh(loadAt(logits, key)), weights, key); });
  Val total = sum(count, [&](Val key) { return loadAt(weights, key); });
  total = total + weigh(sink);
  if (attention.logSumExp)
    storeAt(peak + b.emit<math::LogOp>(Value(total)), attention.logSumExp,
            {row, query, head});

  b.repeat(b.emit<memref::DimOp>(attention.output, 3), [&](Val column) {
    Val x = sum(count, [&](Val key) {
      Val value = loadHead(values, key, head, column);
      return unlessHidden(loadAt(logits, key), loadAt(weights, key) * value);
    });
    if (attention.valueScales)
      x = x * loadAt(attention.valueScales, head);
    storeAt(select(isEqual(total, zero), zero, x / total), attention.output,
            {row, query, head, column});
  });
}

void ReferenceCacheKernels::attend(ImplicitLocOpBuilder &builder,
                                   Attention attention) {
  forEachSpan(builder, attention.cache, [&](Val row, const Span &span) {
    Emitter &b = row.getEmitter();
    SequenceAttention sequence(attention, row, span);
    b.repeat(b.emit<memref::DimOp>(attention.query, 1), [&](Val query) {
      b.repeat(b.emit<memref::DimOp>(attention.query, 2),
               [&](Val head) { sequence.attend(query, head); });
    });
  });
}
