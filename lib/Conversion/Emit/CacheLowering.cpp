//===- CacheLowering.cpp - Lowers KV caches and attention -----------------===//
//
// The runtime (lib/Runtime/Cache.c) checks what depends on a cache's state, and
// assertions check the rest. Calls have unknown effects, so ops on a handle
// keep their order.
//
//===----------------------------------------------------------------------===//

#include "Emit/CacheLowering.h"

#include "Emit/Buffers.h"
#include "bq/Conversion/CacheIdentity.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::bq;

static constexpr int64_t kDynamic = ShapedType::kDynamic;

namespace {

/// Lowers one op.
class CacheLowering {
public:
  using Results = SmallVector<Value, 2>;

  CacheLowering(Operation *op, SymbolTable &symbols, CacheKernels &kernels)
      : op(op), symbols(symbols), kernels(kernels), b(op) {}

  Results lower(CacheCreateOp create);
  Results lower(CacheReserveOp reserve);
  Results lower(CacheCapacityOp capacity);
  Results lower(CacheLengthOp length);
  Results lower(CacheTruncateOp truncate);
  Results lower(CacheForkOp fork);
  Results lower(CacheSetPagesOp setPages);
  Results lower(CachePagesOp pages);
  Results lower(CacheAppendOp append) { return lowerStore(append, nullptr); }
  Results lower(CacheWriteOp write) {
    return lowerStore(write, write.getPositions());
  }
  Results lower(CacheReadOp read);
  Results lower(AttentionOp source);

private:
  /// Gives the entry of a list, or of what stands for one, at an index.
  using List = std::function<Val(Val)>;

  // The runtime.
  Value call(StringRef name, Value cache, ArrayRef<Value> arguments = {},
             Type result = {});
  Val query(StringRef name, Value cache, ArrayRef<Value> arguments = {}) {
    return b.wrap(call(name, cache, arguments, b.getIndexType()));
  }
  Value getView(StringRef name, Value cache, MemRefType type);
  CacheAccess open(TypedValue<CacheType> cache, Value spans);

  // Operands.
  void require(Val condition, const Twine &message);
  void requireCount(Val count, const Twine &what);
  Val getSize(Value buffer, int64_t dim) {
    return b.emit<memref::DimOp>(buffer, dim);
  }
  Val orIndex(Value value, int64_t absent) {
    return value ? b.wrap(value) : b.index(absent);
  }
  Value allocate(ArrayRef<int64_t> shape, Type element, ValueRange sizes = {});
  Value withDynamicSizes(Value buffer, ArrayRef<int64_t> dims);
  Value withBatch(Value buffer, int64_t rank);
  Value asTokens(Value buffer, int64_t rank = 4) {
    return withDynamicSizes(withBatch(buffer, rank), {0, 1});
  }
  Value getTokens(Value tensor) { return asTokens(toBuffer(b, tensor)); }
  void requireSameTokens(Value keys, Value values);
  List getList(Value operand, Val count, const Twine &name, StringRef each);
  List getSequences(Value operand, Val batch);
  Value tabulate(int64_t count, const List &list);
  Value getPerHead(Value operand, int64_t heads, StringRef name);
  Value getSpans(Val batch, function_ref<Span(Val row)> getSpan);
  void unlessEmpty(Value tokens, function_ref<void()> body);

  template <typename Op>
  Results lowerStore(Op store, Value positions);

  // Attention.
  Span getVisibleSpan(AttentionOp source, Val sequence, Val length,
                      Val queries);
  CacheAccess accessCache(AttentionOp source, Value queries);
  CacheAccess accessTensors(AttentionOp source, Value queries);
  void addScales(AttentionOp source, Attention &attention);
  Value getPerLogit(Value tensor, StringRef name, const Attention &attention);

  Operation *op;
  SymbolTable &symbols;
  CacheKernels &kernels;
  Emitter b;
};

} // namespace

Type bq::getHandleType(CacheType type) {
  return IntegerType::get(type.getContext(), 64);
}

//===----------------------------------------------------------------------===//
// The runtime
//===----------------------------------------------------------------------===//

Value CacheLowering::call(StringRef name, Value cache,
                          ArrayRef<Value> arguments, Type result) {
  Type handleType = getHandleType(cast<CacheType>(cache.getType()));
  SmallVector<Value> all{
      UnrealizedConversionCastOp::create(b, handleType, cache).getResult(0)};
  all.append(arguments.begin(), arguments.end());
  return callRuntime(b, b.getLoc(), symbols, ("bqrt_cache_" + name).str(), all,
                     result);
}

/// The runtime leaves the buffer in a slot. One that it returned would be ours
/// to free.
Value CacheLowering::getView(StringRef name, Value cache, MemRefType type) {
  // The slot is at the function's entry, so that loops do not grow the stack.
  Region *body = op->getParentRegion();
  while (!body->getParentOp()->hasTrait<OpTrait::IsIsolatedFromAbove>())
    body = body->getParentRegion();
  auto entry = OpBuilder::atBlockBegin(&body->front());
  Value slot =
      memref::AllocaOp::create(entry, b.getLoc(), MemRefType::get(1, type));
  call(name, cache, slot);
  return memref::LoadOp::create(b, slot, Value(b.index(0)));
}

CacheAccess CacheLowering::open(TypedValue<CacheType> cache, Value spans) {
  CacheAccess access;
  access.type = cache.getType();
  access.pool = getView("pool", cache, MemRefType::get(kDynamic, b.i8));
  access.headPanels = query("head_panels", cache);
  if (access.type.getPage())
    access.pages =
        getView("table", cache, MemRefType::get({kDynamic, kDynamic}, b.i32));
  else
    access.sequencePanels = query("sequence_panels", cache);
  access.spans = spans;
  return access;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

void CacheLowering::require(Val condition, const Twine &message) {
  if (!matchPattern(Value(condition), m_One()))
    cf::AssertOp::create(
        b, condition,
        b.getStringAttr(op->getName().getStringRef() + ": " + message));
}

/// Keeps the size of an allocation from overflowing.
void CacheLowering::requireCount(Val count, const Twine &what) {
  require(b.emit<arith::CmpIOp>(arith::CmpIPredicate::ule, count,
                                b.index(CacheType::kMaxTokens)),
          "there must be 0 to 2^30 " + what);
}

Value CacheLowering::allocate(ArrayRef<int64_t> shape, Type element,
                              ValueRange sizes) {
  return memref::AllocOp::create(b, MemRefType::get(shape, element), sizes,
                                 /*alignment=*/b.getI64IntegerAttr(64));
}

Value CacheLowering::withDynamicSizes(Value buffer, ArrayRef<int64_t> dims) {
  auto type = cast<MemRefType>(buffer.getType());
  auto shape = llvm::to_vector(type.getShape());
  for (int64_t dim : dims)
    shape[dim] = kDynamic;
  return b.emit<memref::CastOp>(type.clone(shape), buffer);
}

/// Adds a leading size of 1 to a buffer that is short of `rank`.
Value CacheLowering::withBatch(Value buffer, int64_t rank) {
  auto type = cast<MemRefType>(buffer.getType());
  if (type.getRank() == rank)
    return buffer;
  SmallVector<int64_t> shape{1};
  llvm::append_range(shape, type.getShape());
  SmallVector<OpFoldResult> sizes{b.getIndexAttr(1)};
  sizes.append(memref::getMixedSizes(b, b.getLoc(), buffer));
  SmallVector<ReassociationIndices> groups{{0, 1}};
  for (int64_t dim : llvm::seq<int64_t>(2, rank))
    groups.push_back({dim});
  return memref::ExpandShapeOp::create(
      b, MemRefType::get(shape, type.getElementType()), buffer, groups, sizes);
}

void CacheLowering::requireSameTokens(Value keys, Value values) {
  require(isEqual(getSize(keys, 0), getSize(values, 0)) &
              isEqual(getSize(keys, 1), getSize(values, 1)),
          "keys and values must agree on their sequences and tokens");
}

/// `operand` is a scalar that serves for every entry, or has `count` of them.
CacheLowering::List CacheLowering::getList(Value operand, Val count,
                                           const Twine &name, StringRef each) {
  if (!isa<ShapedType>(operand.getType()))
    return [this, operand](Val) { return b.wrap(operand); };
  Value buffer = toBuffer(b, operand);
  require(isEqual(getSize(buffer, 0), count),
          "'" + name + "' must have an entry for each " + each);
  return [this, buffer](Val position) {
    Val entry = b.emit<memref::LoadOp>(buffer, Value(position));
    return entry.getType().isFloat()
               ? entry
               : b.emit<arith::IndexCastOp>(b.getIndexType(), entry);
  };
}

CacheLowering::List CacheLowering::getSequences(Value operand, Val batch) {
  if (operand && isa<ShapedType>(operand.getType()))
    return getList(operand, batch, "sequences", "sequence");
  return [first = orIndex(operand, 0)](Val row) { return first + row; };
}

Value CacheLowering::tabulate(int64_t count, const List &list) {
  Value buffer = allocate(count, b.f32);
  b.repeat(b.index(count), [&](Val position) {
    memref::StoreOp::create(b, list(position), buffer, Value(position));
  });
  return buffer;
}

Value CacheLowering::getPerHead(Value operand, int64_t heads, StringRef name) {
  if (!operand)
    return nullptr;
  return tabulate(heads, getList(operand, b.index(heads), name, "head"));
}

Value CacheLowering::getSpans(Val batch, function_ref<Span(Val)> getSpan) {
  requireCount(batch, "sequences");
  Value spans =
      allocate({kDynamic, Span::kFields}, b.getIndexType(), Value(batch));
  b.repeat(batch, [&](Val row) {
    Span span = getSpan(row);
    Val fields[] = {span.sequence, span.begin, span.end, span.length};
    for (int64_t column : llvm::seq(Span::kFields))
      memref::StoreOp::create(b, fields[column], spans,
                              ValueRange{row, b.index(column)});
  });
  return spans;
}

void CacheLowering::unlessEmpty(Value tokens, function_ref<void()> body) {
  b.when(b.index(0) < min(getSize(tokens, 0), getSize(tokens, 1)), body);
}

//===----------------------------------------------------------------------===//
// Cache ops
//===----------------------------------------------------------------------===//

/// Returns the last op of its block that uses a new cache, or null if the cache
/// may live on under another name.
static Operation *findLastUse(CacheCreateOp create) {
  Operation *last = create;
  for (Operation *user : create->getUsers()) {
    Operation *ancestor = create->getBlock()->findAncestorOpInBlock(*user);
    if (!ancestor || user->getDialect() != create->getDialect())
      return nullptr;
    if (last->isBeforeInBlock(ancestor))
      last = ancestor;
  }
  return last;
}

CacheLowering::Results CacheLowering::lower(CacheCreateOp create) {
  CacheType type = create.getType();
  Operation *lastUse = findLastUse(create);
  Value handle = callRuntime(
      b, b.getLoc(), symbols, "bqrt_cache_create",
      {b.index(getCacheIdentity(type)), b.index(type.getHeads()),
       b.index(kernels.getPanelBytes(type)), b.index(type.getPage()),
       b.index(type.getWindow()), b.index(lastUse != nullptr),
       create.getCapacity(), orIndex(create.getSequences(), 1)},
      getHandleType(type));
  Value cache =
      UnrealizedConversionCastOp::create(b, type, handle).getResult(0);
  if (lastUse) {
    b.setInsertionPointAfter(lastUse);
    call("free", cache);
  }
  return {cache};
}

CacheLowering::Results CacheLowering::lower(CacheReserveOp reserve) {
  IntegerAttr headroom = reserve.getHeadroomAttr();
  call("reserve", reserve.getCache(),
       {reserve.getCapacity(), b.index(headroom ? headroom.getInt() : -1)});
  return {};
}

CacheLowering::Results CacheLowering::lower(CacheCapacityOp capacity) {
  return {query("capacity", capacity.getCache())};
}

CacheLowering::Results CacheLowering::lower(CacheLengthOp length) {
  return {
      query("length", length.getCache(), {orIndex(length.getSequence(), 0)})};
}

CacheLowering::Results CacheLowering::lower(CacheTruncateOp truncate) {
  call("truncate", truncate.getCache(),
       {orIndex(truncate.getSequence(), 0), truncate.getLength()});
  return {};
}

CacheLowering::Results CacheLowering::lower(CacheForkOp fork) {
  call("fork", fork.getCache(), {fork.getSource(), fork.getTarget()});
  return {};
}

CacheLowering::Results CacheLowering::lower(CacheSetPagesOp setPages) {
  call("set_pages", setPages.getCache(),
       {orIndex(setPages.getSequence(), 0),
        withDynamicSizes(toBuffer(b, setPages.getPages()), 0),
        setPages.getLength()});
  return {};
}

CacheLowering::Results CacheLowering::lower(CachePagesOp pages) {
  Val count = b.wrap(pages.getCount());
  requireCount(count, "entries");
  MemRefType type = getBufferType(pages.getResult().getType());
  Value row = type.hasStaticShape() ? allocate(type.getShape(), b.i32)
                                    : allocate(kDynamic, b.i32, Value(count));
  require(isEqual(getSize(row, 0), count), "'count' must be the result's size");
  call("pages", pages.getCache(),
       {orIndex(pages.getSequence(), 0), withDynamicSizes(row, 0)});
  return {toTensor(b, row)};
}

/// Without `positions`, this appends.
template <typename Op>
CacheLowering::Results CacheLowering::lowerStore(Op store, Value positions) {
  TypedValue<CacheType> cache = store.getCache();
  int64_t heads = cache.getType().getHeads();
  Tokens keys{getTokens(store.getKeys()),
              getPerHead(store.getKeyScale(), heads, "key_scale")};
  Tokens values{getTokens(store.getValues()),
                getPerHead(store.getValueScale(), heads, "value_scale")};
  requireSameTokens(keys.elements, values.elements);

  Val batch = getSize(keys.elements, 0), count = getSize(keys.elements, 1);
  List sequences = getSequences(store.getSequences(), batch);
  List begins =
      positions ? getList(positions, batch, "at", "sequence") : List();
  Value spans = getSpans(batch, [&](Val row) -> Span {
    Val sequence = sequences(row);
    Val length = query("length", cache, {sequence});
    Val begin = begins ? begins(row) : length, end = begin + count;
    call("claim", cache, {row, sequence, begin, count});
    return {sequence, begin, end, max(length, end)};
  });
  unlessEmpty(keys.elements,
              [&] { kernels.store(b, {open(cache, spans), keys, values}); });
  return {};
}

CacheLowering::Results CacheLowering::lower(CacheReadOp read) {
  TypedValue<CacheType> cache = read.getCache();
  Val sequence = orIndex(read.getSequence(), 0);
  Val length = query("length", cache, {sequence});
  Val begin = orIndex(read.getStart(), 0);
  Val count = read.getCount() ? b.wrap(read.getCount()) : length;
  call("require", cache, {sequence, begin, count});
  Value spans = getSpans(b.index(1), [&](Val) -> Span {
    return {sequence, begin, begin + count, length};
  });

  int64_t heads = cache.getType().getHeads();
  Value keyBuffer =
      allocate(read.getKeys().getType().getShape(), b.f32, Value(count));
  Value valueBuffer =
      allocate(read.getValues().getType().getShape(), b.f32, Value(count));
  Tokens keys{asTokens(keyBuffer),
              getPerHead(read.getKeyScale(), heads, "key_scale")};
  Tokens values{asTokens(valueBuffer),
                getPerHead(read.getValueScale(), heads, "value_scale")};
  unlessEmpty(keys.elements,
              [&] { kernels.load(b, {open(cache, spans), keys, values}); });
  return {toTensor(b, keyBuffer), toTensor(b, valueBuffer)};
}

//===----------------------------------------------------------------------===//
// Attention
//===----------------------------------------------------------------------===//

Span CacheLowering::getVisibleSpan(AttentionOp source, Val sequence, Val length,
                                   Val queries) {
  Val zero = b.index(0), begin = zero;
  Val end = select(zero < queries, length, zero);
  if (std::optional<uint32_t> window = source.getWindow())
    begin = max(begin, length - queries - (int64_t(*window) - 1));
  if (source.getRangeBegin()) {
    begin = max(begin, b.wrap(source.getRangeBegin()));
    end = min(end, max(zero, b.wrap(source.getRangeEnd())));
  }
  return {sequence, min(begin, end), end, length};
}

CacheAccess CacheLowering::accessCache(AttentionOp source, Value queries) {
  TypedValue<CacheType> cache = source.getCache();
  Val batch = getSize(queries, 0);
  List sequences = getSequences(source.getSequences(), batch);
  Value spans = getSpans(batch, [&](Val row) {
    Val sequence = sequences(row);
    Span span =
        getVisibleSpan(source, sequence, query("length", cache, {sequence}),
                       getSize(queries, 1));
    call("require", cache, {sequence, span.begin, span.end - span.begin});
    return span;
  });
  return open(cache, spans);
}

/// The storage that loses nothing of `tokens` that attention must keep.
static StorageAttr getPlainStorage(AttentionOp source, Value tokens) {
  MLIRContext *context = source.getContext();
  auto type = cast<ShapedType>(tokens.getType());
  Type element = source.getProducts() == Precision::BF16
                     ? BFloat16Type::get(context)
                     : type.getElementType();
  return StorageAttr::get(context, type.getShape().back(),
                          FormatRegistry::getBuiltin(context).getPlain(element),
                          /*scaled=*/false);
}

/// Stores the keys and values that any query may see in a pool of their own.
CacheAccess CacheLowering::accessTensors(AttentionOp source, Value queries) {
  Value keys = getTokens(source.getSource()[0]);
  Value values = getTokens(source.getSource()[1]);
  requireSameTokens(keys, values);
  Val batch = getSize(keys, 0), length = getSize(keys, 1);
  require(isEqual(batch, getSize(queries, 0)),
          "queries and keys must agree on their sequences");
  requireCount(length, "keys");

  Span visible = getVisibleSpan(source, {}, length, getSize(queries, 1));
  Val count = visible.end - visible.begin;

  // Keys that may start anywhere keep their positions in a window's ring.
  bool isRing = source.getRangeBegin() || source.getWindow();
  CacheAccess access;
  access.type = CacheType::get(b.getContext(), source.getSourceHeads(),
                               getPlainStorage(source, keys),
                               getPlainStorage(source, values), /*page=*/0,
                               /*window=*/isRing ? CacheType::kMaxTokens : 0);
  access.spans = getSpans(batch, [&](Val row) -> Span {
    return {row, visible.begin, visible.end, length};
  });
  Val sequencePanels =
      divideCeil(count, b.index(CacheType::kPanelTokens)) + isRing;
  Val headPanels = batch * sequencePanels;
  access.sequencePanels = sequencePanels;
  access.headPanels = headPanels;
  access.pool = allocate(kDynamic, b.i8,
                         Value(headPanels * access.type.getHeads() *
                               kernels.getPanelBytes(access.type)));
  b.when(b.index(0) < min(batch, count), [&] {
    kernels.store(b, {access, {keys, nullptr}, {values, nullptr}, count});
  });
  return access;
}

void CacheLowering::addScales(AttentionOp source, Attention &attention) {
  int64_t heads = source.getQueryHeads(), sourceHeads = source.getSourceHeads();
  auto perSourceHead = [&](Value operand, StringRef name) -> List {
    List list = getList(operand, b.index(sourceHeads), name, "source head");
    return [=](Val head) { return list(head / (heads / sourceHeads)); };
  };
  Value scale = source.getScale(), keyScale = source.getKeyScale();
  if (!scale)
    scale = b.constant(b.f32,
                       1 / std::sqrt(attention.cache.type.getKeys().getSize()));
  List scales = getList(scale, b.index(heads), "scale", "head");
  List keyScales =
      perSourceHead(keyScale ? keyScale : b.constant(b.f32, 1), "key_scale");
  attention.scales =
      tabulate(heads, [&](Val head) { return scales(head) * keyScales(head); });
  if (Value valueScale = source.getValueScale())
    attention.valueScales =
        tabulate(heads, perSourceHead(valueScale, "value_scale"));
}

/// Checks a mask or a bias, and leaves static only the sizes that are shared.
Value CacheLowering::getPerLogit(Value tensor, StringRef name,
                                 const Attention &attention) {
  if (!tensor)
    return nullptr;
  Value buffer = withBatch(toBuffer(b, tensor), 4);
  constexpr int64_t kKeysDim = 3;
  SmallVector<int64_t> unshared{kKeysDim};
  for (auto [dim, queryDim, what] :
       {std::tuple(0, 0, "sequences"), std::tuple(1, 2, "heads"),
        std::tuple(2, 1, "queries")}) {
    if (cast<ShapedType>(buffer.getType()).getDimSize(dim) == 1)
      continue;
    require(isEqual(getSize(buffer, dim), getSize(attention.query, queryDim)),
            "the " + name + " must have as many " + what + " as the query");
    unshared.push_back(dim);
  }
  b.repeat(getSize(attention.query, 0), [&](Val row) {
    Val end = Span::load(attention.cache.spans, row).end;
    require(end - 1 < getSize(buffer, kKeysDim),
            "the " + name + " has fewer keys than a sequence");
  });
  return withDynamicSizes(buffer, unshared);
}

CacheLowering::Results CacheLowering::lower(AttentionOp source) {
  Attention attention;
  Value queries = toBuffer(b, source.getQuery());
  attention.query = asTokens(queries);
  requireCount(getSize(attention.query, 1), "queries");
  attention.cache = source.getCache() ? accessCache(source, attention.query)
                                      : accessTensors(source, attention.query);
  addScales(source, attention);
  int64_t heads = source.getQueryHeads();
  attention.slopes = getPerHead(source.getSlopes(), heads, "slopes");
  attention.sinks = getPerHead(source.getSinks(), heads, "sinks");
  attention.mask = getPerLogit(source.getMask(), "mask", attention);
  attention.bias = getPerLogit(source.getBias(), "bias", attention);
  attention.causal = source.getCausal();
  attention.window = source.getWindow().value_or(0);
  if (std::optional<APFloat> softcap = source.getSoftcap())
    attention.softcap = softcap->convertToFloat();
  attention.precision = source.getProducts().value_or(Precision::F32);

  SmallVector<Value> sizes;
  for (auto [dim, size] :
       llvm::enumerate(source.getQuery().getType().getShape()))
    if (size == kDynamic)
      sizes.push_back(getSize(queries, int64_t(dim)));
  Results buffers;
  for (Type type : source.getResultTypes())
    buffers.push_back(
        allocate(cast<ShapedType>(type).getShape(), b.f32, sizes));
  attention.output = asTokens(buffers.front());
  if (source.getLogSumExp())
    attention.logSumExp = asTokens(buffers.back(), 3);
  unlessEmpty(attention.query, [&] { kernels.attend(b, attention); });
  return llvm::map_to_vector<2>(
      buffers, [&](Value buffer) { return toTensor(b, buffer); });
}

void bq::lowerCacheOps(SymbolTable &symbols, CacheKernels &kernels) {
  SmallVector<Operation *> ops;
  symbols.getOp()->walk([&](Operation *op) {
    if (isa_and_present<BQDialect>(op->getDialect()))
      ops.push_back(op);
  });
  // Going forward lets a cache's creation see its users.
  for (Operation *op : ops)
    llvm::TypeSwitch<Operation *>(op)
        .Case<CacheCreateOp, CacheReserveOp, CacheCapacityOp, CacheLengthOp,
              CacheTruncateOp, CacheForkOp, CacheSetPagesOp, CachePagesOp,
              CacheAppendOp, CacheWriteOp, CacheReadOp, AttentionOp>(
            [&](auto typed) {
              op->replaceAllUsesWith(
                  CacheLowering(op, symbols, kernels).lower(typed));
              op->erase();
            });
}
