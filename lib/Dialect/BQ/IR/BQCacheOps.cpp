//===- BQCacheOps.cpp - Caches and attention ------------------------------===//

#include "bq/Dialect/BQ/IR/BQOps.h"

#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

/// The sizes of `[B, L, heads, size]`. A tensor without B is a batch of one.
struct TokenShape {
  explicit TokenShape(Value tokens) {
    ArrayRef<int64_t> shape = cast<ShapedType>(tokens.getType()).getShape();
    rank = shape.size();
    batch = rank == 4 ? shape.front() : 1;
    shape = shape.take_back(3);
    length = shape[0];
    heads = shape[1];
    size = shape[2];
  }

  bool hasBatchOf(const TokenShape &other) const {
    return rank == other.rank &&
           succeeded(verifyCompatibleDims({batch, other.batch}));
  }

  size_t rank;
  int64_t batch, length, heads, size;
};

} // namespace

/// Checks an optional operand that is a scalar or has `count` entries.
static LogicalResult verifyEntries(Operation *op, StringRef name, Value list,
                                   int64_t count, StringRef each) {
  auto type = list ? dyn_cast<ShapedType>(list.getType()) : nullptr;
  if (!type || succeeded(verifyCompatibleDims({type.getDimSize(0), count})))
    return success();
  return op->emitOpError() << "needs '" << name << "' to be a scalar or have "
                           << count << " entries, one for each " << each
                           << ", but was given " << type;
}

template <typename Op>
static LogicalResult verifyScales(Op op, int64_t heads) {
  return success(succeeded(verifyEntries(op, "key_scale", op.getKeyScale(),
                                         heads, "head of keys")) &&
                 succeeded(verifyEntries(op, "value_scale", op.getValueScale(),
                                         heads, "head of values")));
}

static LogicalResult verifyKeysMatchValues(Operation *op, Value keys,
                                           Value values) {
  TokenShape key(keys), value(values);
  if (key.hasBatchOf(value) && key.heads == value.heads &&
      succeeded(verifyCompatibleDims({key.length, value.length})))
    return success();
  return op->emitOpError()
         << "needs keys and values that differ only in the size of a head, "
            "but was given "
         << keys.getType() << " and " << values.getType();
}

//===----------------------------------------------------------------------===//
// Cache ops
//===----------------------------------------------------------------------===//

static LogicalResult verifyPaged(Operation *op, CacheType type) {
  if (!type.getPage()) // (C1)
    return op->emitOpError() << "needs a paged cache, but was given " << type;
  return success();
}

LogicalResult CacheForkOp::verify() {
  return verifyPaged(*this, getCache().getType());
}

LogicalResult CacheSetPagesOp::verify() {
  return verifyPaged(*this, getCache().getType());
}

LogicalResult CachePagesOp::verify() {
  return verifyPaged(*this, getCache().getType());
}

LogicalResult
CachePagesOp::reifyResultShapes(OpBuilder &builder,
                                ReifiedRankedShapedTypeDims &shapes) {
  ShapedType type = getType();
  shapes.push_back({type.isDynamicDim(0)
                        ? OpFoldResult(getCount())
                        : builder.getIndexAttr(type.getDimSize(0))});
  return success();
}

template <typename Op>
static LogicalResult verifyStore(Op op) {
  CacheType type = op.getCache().getType();
  for (auto [name, tokens, storage] :
       {std::tuple("keys", op.getKeys(), type.getKeys()),
        std::tuple("values", op.getValues(), type.getValues())}) {
    TokenShape shape(tokens);
    if (shape.heads != type.getHeads() || shape.size != storage.getSize())
      return op.emitOpError() // (C1)
             << "needs " << name << " with " << type.getHeads() << " heads of "
             << storage.getSize() << ", but was given " << tokens.getType();
  }
  return success(
      succeeded(verifyKeysMatchValues(op, op.getKeys(), op.getValues())) &&
      succeeded(verifyEntries(op, "sequences", op.getSequences(), // (C2)
                              TokenShape(op.getKeys()).batch, "sequence")) &&
      succeeded(verifyScales(op, type.getHeads()))); // (C3)
}

LogicalResult CacheAppendOp::verify() { return verifyStore(*this); }

LogicalResult CacheWriteOp::verify() {
  if (failed(verifyStore(*this)))
    return failure();
  return verifyEntries(*this, "at", getPositions(), // (C2)
                       TokenShape(getKeys()).batch, "sequence");
}

LogicalResult CacheReadOp::inferReturnTypes(MLIRContext *context,
                                            std::optional<Location> location,
                                            ValueRange operands, DictionaryAttr,
                                            OpaqueProperties, RegionRange,
                                            SmallVectorImpl<Type> &types) {
  auto cache = dyn_cast<CacheType>(operands[0].getType());
  if (!cache)
    return emitOptionalError(location,
                             "'bq.cache.read' op needs a cache, but was given ",
                             operands[0].getType());
  for (StorageAttr storage : {cache.getKeys(), cache.getValues()})
    types.push_back(RankedTensorType::get(
        {ShapedType::kDynamic, cache.getHeads(), storage.getSize()},
        Float32Type::get(context)));
  return success();
}

LogicalResult CacheReadOp::verify() {
  if (bool(getStart()) != bool(getCount())) // (C2)
    return emitOpError("needs both a start and a count, or neither");
  return verifyScales(*this, getCache().getType().getHeads()); // (C1)
}

LogicalResult
CacheReadOp::reifyResultShapes(OpBuilder &builder,
                               ReifiedRankedShapedTypeDims &shapes) {
  // The cache's length may have changed by the time that a size is asked for.
  if (!getCount())
    return failure();
  for (ShapedType type : {getKeys().getType(), getValues().getType()})
    shapes.push_back({getCount(), builder.getIndexAttr(type.getDimSize(1)),
                      builder.getIndexAttr(type.getDimSize(2))});
  return success();
}

//===----------------------------------------------------------------------===//
// AttentionOp
//===----------------------------------------------------------------------===//

static int64_t getValueSize(ValueRange source) {
  auto cache = dyn_cast<CacheType>(source.back().getType());
  return cache ? cache.getValues().getSize() : TokenShape(source.back()).size;
}

/// The types of the output and of the log-sum-exp.
static SmallVector<Type, 2> getAttentionTypes(Value query, ValueRange source) {
  Type f32 = Float32Type::get(query.getContext());
  auto shape = llvm::to_vector(cast<ShapedType>(query.getType()).getShape());
  shape.back() = getValueSize(source);
  return {RankedTensorType::get(shape, f32),
          RankedTensorType::get(ArrayRef(shape).drop_back(), f32)};
}

void AttentionOp::build(OpBuilder &builder, OperationState &state, Value query,
                        ValueRange source, bool withLogSumExp) {
  SmallVector<Type, 2> types = getAttentionTypes(query, source);
  state.addTypes(ArrayRef(types).take_front(withLogSumExp ? 2 : 1));
  state.addOperands(query);
  state.addOperands(source);
  state.getOrAddProperties<Properties>().operandSegmentSizes = {
      1, int32_t(source.size())};
}

TypedValue<CacheType> AttentionOp::getCache() {
  return dyn_cast<TypedValue<CacheType>>(getSource().front());
}

int64_t AttentionOp::getQueryHeads() { return TokenShape(getQuery()).heads; }

int64_t AttentionOp::getSourceHeads() {
  return getCache() ? getCache().getType().getHeads()
                    : TokenShape(getSource().front()).heads;
}

void AttentionOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getCache())
    effects.emplace_back(MemoryEffects::Read::get(), &getSourceMutable()[0]);
}

LogicalResult
AttentionOp::reifyResultShapes(OpBuilder &builder,
                               ReifiedRankedShapedTypeDims &shapes) {
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(builder, getLoc(), getQuery());
  sizes.back() = builder.getIndexAttr(getValueSize(getSource()));
  shapes.push_back(sizes);
  if (getLogSumExp())
    shapes.emplace_back(ArrayRef(sizes).drop_back());
  return success();
}

/// Checks tensors of keys and values as the cache that would hold them.
static LogicalResult verifyTensorSource(AttentionOp op) {
  Value keys = op.getSource()[0], values = op.getSource()[1];
  TokenShape key(keys), value(values);
  if (failed(verifyKeysMatchValues(op, keys, values))) // (C1)
    return failure();
  if (!key.hasBatchOf(TokenShape(op.getQuery())) || op.getSequences()) // (C1)
    return op.emitOpError()
           << "needs keys for just the sequences of " << op.getQuery().getType()
           << ", but was given " << keys.getType()
           << (op.getSequences() ? " and a choice" : "");
  if (ShapedType::isDynamicShape({key.heads, key.size, value.size})) // (C2)
    return op.emitOpError() << "needs static heads and sizes, but was given "
                            << keys.getType() << " and " << values.getType();
  MLIRContext *context = op.getContext();
  FormatAttr plain =
      FormatRegistry::getBuiltin(context).getPlain(Float32Type::get(context));
  return CacheType::verify([&] { return op.emitOpError(); }, key.heads, // (C2)
                           StorageAttr::get(context, key.size, plain, false),
                           StorageAttr::get(context, value.size, plain, false),
                           /*page=*/0, /*window=*/0);
}

static LogicalResult verifySource(AttentionOp op) {
  ValueRange source = op.getSource();
  auto caches = llvm::count_if(source.getTypes(), llvm::IsaPred<CacheType>);
  if (source.size() != (caches ? 1 : 2)) // (C1)
    return op.emitOpError() << "needs a cache, or keys and values, but was "
                               "given ("
                            << source.getTypes() << ")";
  if (!caches && failed(verifyTensorSource(op)))
    return failure();

  TokenShape query(op.getQuery());
  int64_t size = caches ? op.getCache().getType().getKeys().getSize()
                        : TokenShape(source.front()).size;
  if (query.size != size || query.heads < 1 ||
      query.heads % op.getSourceHeads() != 0) // (C2)
    return op.emitOpError() << "needs a query whose heads are a multiple of "
                            << op.getSourceHeads() << " and have size " << size
                            << ", but was given " << op.getQuery().getType();

  int64_t held = caches ? op.getCache().getType().getWindow() : 0;
  if (held && op.getWindow().value_or(INT32_MAX) > held) // (C6)
    return op.emitOpError()
           << "needs a window of at most " << held << ", like the cache's";
  return success();
}

/// Checks an optional mask or bias.
static LogicalResult verifyPerLogit(AttentionOp op, StringRef name,
                                    Value tensor) {
  if (!tensor)
    return success();
  TokenShape query(op.getQuery());
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  int64_t expected[] = {query.batch, query.heads, query.length};
  auto fits = [](int64_t size, int64_t wanted) {
    return size == 1 || succeeded(verifyCompatibleDims({size, wanted}));
  };
  if (shape.size() == query.rank &&
      llvm::all_of_zip(shape.drop_back(),
                       ArrayRef(expected).take_back(query.rank - 1), fits))
    return success();
  return op.emitOpError() << "needs a " << name << " of "
                          << (query.rank == 4 ? "[sequences, " : "[")
                          << "heads, queries, keys] for "
                          << op.getQuery().getType() << ", but was given "
                          << tensor.getType();
}

LogicalResult AttentionOp::verify() {
  if (failed(verifySource(*this)) ||
      failed(verifyScales(*this, getSourceHeads())) ||    // (C3)
      failed(verifyPerLogit(*this, "mask", getMask())) || // (C4)
      failed(verifyPerLogit(*this, "bias", getBias())) ||
      failed(verifyEntries(*this, "sequences", getSequences(), // (C8)
                           TokenShape(getQuery()).batch, "sequence")))
    return failure();
  for (auto [name, list] :
       {std::pair("scale", getScale()), std::pair("slopes", getSlopes()),
        std::pair("sinks", getSinks())})
    if (failed(verifyEntries(*this, name, list, getQueryHeads(), // (C3)
                             "query head")))
      return failure();

  std::optional<APFloat> softcap = getSoftcap();
  if (softcap && (!softcap->isNormal() || softcap->isNegative())) // (C5)
    return emitOpError() << "needs a positive, finite softcap, not "
                         << getSoftcapAttr();
  if (getProducts() == Precision::Int8) // (C5)
    return emitOpError("multiplies in f32 or bf16, not int8");
  if (bool(getRangeBegin()) != bool(getRangeEnd())) // (C8)
    return emitOpError("needs both ends of its range, or neither");
  for (auto [found, expected] :
       llvm::zip(getResultTypes(), getAttentionTypes(getQuery(), getSource())))
    if (found != expected) // (C7)
      return emitOpError() << "gives " << expected << ", not " << found;
  return success();
}
