//===- LoopNest.cpp - A row of a linalg op, on vectors --------------------===//

#include "BQToVector/LoopNest.h"

#include "BQToVector/VectorBody.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::bq;

//===----------------------------------------------------------------------===//
// Analysis
//===----------------------------------------------------------------------===//

/// Whether a vector of its elements lies in memory as an array of them does.
static bool hasPlainElements(Value value) {
  Type type = getElementTypeOrSelf(value);
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type, IndexType>(
             type) ||
         llvm::any_of(ArrayRef{8U, 16U, 32U, 64U}, [&](unsigned width) {
           return type.isSignlessInteger(width);
         });
}

static bool hasVectorRows(Value buffer) {
  return hasPlainElements(buffer) &&
         cast<MemRefType>(buffer.getType()).isLastDimUnitStride();
}

static AffineMap getResultMap(linalg::LinalgOp op) {
  return op.getMatchingIndexingMap(op.getDpsInitOperand(0));
}

static bool isIndexOf(Value value, unsigned loop) {
  auto index = value.getDefiningOp<linalg::IndexOp>();
  return index && index.getDim() == loop;
}

bool LoopNest::isContiguous(unsigned loop) const {
  linalg::LinalgOp op = this->op;
  return op.getStaticLoopRanges()[loop] > 0 &&
         llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
           AffineMap map = op.getMatchingIndexingMap(&operand);
           return !map.isFunctionOfDim(loop) ||
                  (map.getResults().back().isFunctionOfDim(loop) &&
                   hasVectorRows(operand.get()));
         });
}

/// Lanes that hold different results need no sum across them, so those come
/// first.
bool LoopNest::chooseVectorLoop() {
  AffineMap result = getResultMap(op);
  vectorLoop = result.getDimPosition(result.getNumResults() - 1);
  if (op.getNumLoops() == 1 || (vectorLoop != 0 && isContiguous(vectorLoop)))
    return true;
  vectorLoop = op.getNumLoops() - 1;
  SmallVector<Operation *> combiners;
  if (result.isFunctionOfDim(vectorLoop) || !isContiguous(vectorLoop) ||
      !matchReduction(op.getRegionOutputArgs(), 0, combiners) ||
      combiners.size() != 1)
    return false;
  combiner = combiners.front();
  // Upstream crashes if asked for the least or greatest index.
  return !combiner->getResult(0).getType().isIndex() &&
         linalg::getCombinerOpKind(combiner) &&
         arith::getNeutralElement(combiner);
}

bool LoopNest::analyzeBody() {
  DenseSet<Value> varying;
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
    if (vectorLoop &&
        op.getMatchingIndexingMap(operand).isFunctionOfDim(vectorLoop))
      varying.insert(op.getMatchingBlockArgument(operand));
  auto varies = [&](Value value) { return varying.contains(value); };

  for (Operation &inner : op.getBlock()->without_terminator()) {
    auto load = dyn_cast<memref::LoadOp>(inner);
    if (!load && !isa<linalg::IndexOp>(inner) && !isVectorizable(inner))
      return false;
    Value result = inner.getResult(0);
    if (llvm::any_of(inner.getOperands(), varies) ||
        (vectorLoop && isIndexOf(result, vectorLoop)))
      varying.insert(result);
    if (!load || !varies(result))
      continue;
    if (llvm::any_of(load.getIndices().drop_back(), varies) ||
        !hasVectorRows(load.getMemRef()))
      return false;
    gathers |= !isIndexOf(load.getIndices().back(), vectorLoop);
  }
  return true;
}

std::optional<LoopNest> LoopNest::get(linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics() || op.getNumDpsInits() != 1 ||
      !op.hasOnlyProjectedPermutations() ||
      !llvm::all_of(op->getOperands(), hasPlainElements))
    return std::nullopt;
  AffineMap result = getResultMap(op);
  if (op.getNumLoops() == 0 || !result.isFunctionOfDim(0))
    return std::nullopt;
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray()))
    if ((kind == utils::IteratorType::parallel) != result.isFunctionOfDim(loop))
      return std::nullopt;
  LoopNest nest;
  nest.op = op;
  if (!nest.chooseVectorLoop() || !nest.analyzeBody())
    return std::nullopt;
  return nest;
}

int64_t LoopNest::getRowWork() const {
  SmallVector<int64_t> sizes = linalg::LinalgOp(op).getStaticLoopRanges();
  uint32_t work = 1;
  for (int64_t size : llvm::drop_begin(sizes))
    work = llvm::SaturatingMultiply<uint32_t>(
        work, std::clamp<int64_t>(size, 1, UINT32_MAX));
  return work;
}

Val LoopNest::getSize(Emitter &b, const Values &outside, unsigned loop) const {
  Value buffer;
  unsigned dim = 0;
  (void)linalg::LinalgOp(op).mapIterationSpaceDimToOperandDim(loop, buffer,
                                                              dim);
  return b.emit<memref::DimOp>(Value(outside.at(buffer)), dim);
}

//===----------------------------------------------------------------------===//
// Emission
//===----------------------------------------------------------------------===//

class LoopNest::RowEmitter {
public:
  RowEmitter(const LoopNest &nest, Val row, const Values &outside,
             int64_t vectorBytes);

  void emit() { emitParallelLoops(1); }

private:
  /// Takes and returns the running result of a reduction, or null.
  using Step = function_ref<Val(Val)>;

  void emitParallelLoops(unsigned loop);
  void emitResult();
  Val emitReductionLoops(unsigned loop, Val running);
  Val emitLoop(unsigned loop, Val running, Step step);
  Val emitBody(Val running);

  Val get(Value value) const;
  Val getMask() const;
  Val getLaneNumbers() const;
  SmallVector<Value> getPlace(OpOperand *operand) const;
  Val loadVector(Value buffer, ValueRange place) const;
  Val load(OpOperand *operand) const;
  Val load(memref::LoadOp source) const;
  Val loadNearby(Value buffer, SmallVector<Value> place, Val columns) const;

  const LoopNest &nest;
  linalg::LinalgOp op;
  Emitter &b;
  Values values;
  SmallVector<Val> position;
  int64_t lanes;
  /// The lanes that are inside the vector loop's range.
  int64_t active = 0;
};

LoopNest::RowEmitter::RowEmitter(const LoopNest &nest, Val row,
                                 const Values &outside, int64_t vectorBytes)
    : nest(nest), op(nest.op), b(row.getEmitter()), values(outside),
      position(op.getNumLoops(), row) {
  int64_t bits = 8;
  for (Value operand : op->getOperands()) {
    Type type = getElementTypeOrSelf(operand);
    bits = std::max<int64_t>(
        bits, type.isIndex() ? 64 : type.getIntOrFloatBitWidth());
  }
  lanes = vectorBytes * 8 / bits;
}

Val LoopNest::RowEmitter::get(Value value) const {
  TypedAttr constant = getConstant(value);
  return constant ? b.constant(constant) : values.at(value);
}

Val LoopNest::RowEmitter::getMask() const {
  SmallVector<bool> bits(active, true);
  bits.resize(lanes, false);
  return b.constant(b.getBoolVectorAttr(bits));
}

Val LoopNest::RowEmitter::getLaneNumbers() const {
  return b.constant(b.getIndexVectorAttr(llvm::to_vector(llvm::seq(lanes))));
}

SmallVector<Value> LoopNest::RowEmitter::getPlace(OpOperand *operand) const {
  AffineMap map = linalg::LinalgOp(op).getMatchingIndexingMap(operand);
  return llvm::map_to_vector(llvm::seq(map.getNumResults()),
                             [&](unsigned result) -> Value {
                               return position[map.getDimPosition(result)];
                             });
}

Val LoopNest::RowEmitter::loadVector(Value buffer, ValueRange place) const {
  auto type = VectorType::get(lanes, getElementTypeOrSelf(buffer));
  if (active == lanes)
    return b.emit<vector::LoadOp>(type, buffer, place);
  return b.emit<vector::MaskedLoadOp>(type, buffer, place, getMask(),
                                      b.constant(type, 0));
}

Val LoopNest::RowEmitter::load(OpOperand *operand) const {
  Val source = get(operand->get());
  if (!isa<MemRefType>(source.getType()))
    return source;
  AffineMap map = linalg::LinalgOp(op).getMatchingIndexingMap(operand);
  if (nest.vectorLoop && map.isFunctionOfDim(nest.vectorLoop))
    return loadVector(source, getPlace(operand));
  return b.emit<memref::LoadOp>(source, getPlace(operand));
}

/// Reads known columns with a load and a shuffle, or returns null if one vector
/// does not hold them all.
Val LoopNest::RowEmitter::loadNearby(Value buffer, SmallVector<Value> place,
                                     Val columns) const {
  auto known = dyn_cast_if_present<DenseIntElementsAttr>(getConstant(columns));
  int64_t size = cast<MemRefType>(buffer.getType()).getShape().back();
  if (!known || size < lanes)
    return {};
  auto picks = llvm::to_vector(known.getValues<int64_t>());
  picks.truncate(active);
  auto [least, greatest] = std::ranges::minmax(picks);
  if (least < 0 || greatest >= size || greatest - least >= lanes)
    return {};
  int64_t first = std::min(least, size - lanes);
  for (int64_t &pick : picks)
    pick -= first;
  picks.resize(lanes, 0);
  place.back() = b.index(first);
  Val window = b.emit<vector::LoadOp>(
      VectorType::get(lanes, getElementTypeOrSelf(buffer)), buffer, place);
  return b.emit<vector::ShuffleOp>(window, window, picks);
}

Val LoopNest::RowEmitter::load(memref::LoadOp source) const {
  Value buffer = get(source.getMemRef());
  auto place = llvm::map_to_vector(
      source.getIndices(), [&](Value index) -> Value { return get(index); });
  if (place.empty() || !isa<VectorType>(place.back().getType()))
    return b.emit<memref::LoadOp>(buffer, place);
  if (isIndexOf(source.getIndices().back(), nest.vectorLoop)) {
    place.back() = position[nest.vectorLoop];
    return loadVector(buffer, place);
  }
  Val columns = b.wrap(std::exchange(place.back(), b.index(0)));
  if (Val nearby = loadNearby(buffer, place, columns))
    return nearby;
  auto type = VectorType::get(lanes, source.getType());
  return b.emit<vector::GatherOp>(type, buffer, place, columns, getMask(),
                                  b.constant(type, 0));
}

Val LoopNest::RowEmitter::emitBody(Val running) {
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
    values[op.getMatchingBlockArgument(operand)] =
        op.isDpsInit(operand) ? running : load(operand);
  for (Operation &inner : op.getBlock()->without_terminator()) {
    Val result;
    if (auto index = dyn_cast<linalg::IndexOp>(inner)) {
      result = position[index.getDim()];
      if (nest.vectorLoop && index.getDim() == nest.vectorLoop)
        result = result + getLaneNumbers();
    } else if (auto source = dyn_cast<memref::LoadOp>(inner)) {
      result = load(source);
    } else {
      result = emitVectorized(
          b, inner, llvm::map_to_vector(inner.getOperands(), [&](Value value) {
            return get(value);
          }));
    }
    values[inner.getResult(0)] = result;
  }
  Val result = get(op.getBlock()->getTerminator()->getOperand(0));
  if (nest.combiner && active < lanes)
    return select(getMask(), result, running);
  return nest.vectorLoop ? result.broadcast(lanes) : result;
}

Val LoopNest::RowEmitter::emitLoop(unsigned loop, Val running, Step step) {
  auto iterate = [&](Val end, int64_t stride) {
    Emitter::Carried last = b.loop(
        b.index(0), end, stride, Emitter::Carried(bool(running), running),
        [&](Val index, const Emitter::Carried &soFar) {
          position[loop] = index;
          Val next = step(running ? soFar[0] : Val());
          return Emitter::Carried(bool(running), next);
        });
    return running ? last[0] : Val();
  };
  if (loop != nest.vectorLoop)
    return iterate(nest.getSize(b, values, loop), 1);

  // Unrolling makes the columns of a gather known, if they follow from indices.
  constexpr int64_t kLongestUnrolled = 256;
  int64_t size = op.getStaticLoopRanges()[loop];
  int64_t rolled =
      nest.gathers && size <= kLongestUnrolled ? 0 : size / lanes * lanes;
  active = lanes;
  if (rolled > 0)
    running = iterate(b.index(rolled), lanes);
  for (int64_t first = rolled; first < size; first += lanes) {
    position[loop] = b.index(first);
    active = std::min(lanes, size - first);
    running = step(running);
  }
  return running;
}

Val LoopNest::RowEmitter::emitReductionLoops(unsigned loop, Val running) {
  if (loop == op.getNumLoops())
    return emitBody(running);
  auto inner = [&](Val soFar) { return emitReductionLoops(loop + 1, soFar); };
  return getResultMap(op).isFunctionOfDim(loop)
             ? inner(running)
             : emitLoop(loop, running, inner);
}

void LoopNest::RowEmitter::emitResult() {
  OpOperand *output = op.getDpsInitOperand(0);
  Val result;
  if (op.payloadUsesValueFromOperand(output) || op.getNumReductionLoops() > 0)
    result = load(output);
  if (nest.combiner) {
    Val neutral = b.constant(*arith::getNeutralElement(nest.combiner));
    result = b.emit<vector::ReductionOp>(
        *linalg::getCombinerOpKind(nest.combiner),
        emitReductionLoops(1, neutral.broadcast(lanes)), result,
        arith::FastMathFlags::reassoc);
  } else {
    result = emitReductionLoops(1, result);
  }

  Value buffer = get(output->get());
  if (!isa<VectorType>(result.getType()))
    memref::StoreOp::create(b, result, buffer, getPlace(output));
  else if (active == lanes)
    vector::StoreOp::create(b, result, buffer, getPlace(output));
  else
    vector::MaskedStoreOp::create(b, buffer, getPlace(output), getMask(),
                                  result);
}

void LoopNest::RowEmitter::emitParallelLoops(unsigned loop) {
  if (loop == op.getNumLoops())
    return emitResult();
  if (!getResultMap(op).isFunctionOfDim(loop))
    return emitParallelLoops(loop + 1);
  emitLoop(loop, Val(), [&](Val) {
    emitParallelLoops(loop + 1);
    return Val();
  });
}

void LoopNest::emitRow(Val row, const Values &outside,
                       int64_t vectorBytes) const {
  RowEmitter(*this, row, outside, vectorBytes).emit();
}
