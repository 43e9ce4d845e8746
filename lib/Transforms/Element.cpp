//===- Element.cpp - A tensor's element, traced to its sources ------------===//

#include "Element.h"

#include "Rearrange.h"
#include "WeightView.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::bq;

using Dims = SmallVector<Axes, 4>;
using MaybeDims = std::optional<Dims>;
using MaybeElement = std::optional<Element>;

//===----------------------------------------------------------------------===//
// Axes
//===----------------------------------------------------------------------===//

Axes bq::makeAxes(unsigned id, int64_t size) {
  return size == 1 ? Axes() : Axes{{id, size}};
}

static bool isDynamic(Axis axis) { return ShapedType::isDynamic(axis.size); }

int64_t bq::getSize(ArrayRef<Axis> axes) {
  if (llvm::any_of(axes, isDynamic))
    return ShapedType::kDynamic;
  int64_t size = 1;
  for (Axis axis : axes)
    size *= axis.size;
  return size;
}

bool bq::isSeparable(ArrayRef<Axis> axes) {
  return llvm::count_if(axes, isDynamic) <= 1;
}

static Axes join(ArrayRef<Axes> dims) {
  Axes axes;
  for (const Axes &dim : dims)
    axes.append(dim);
  return axes;
}

/// Appends dimensions of the given shape that share out `axes`, if none of
/// those needs to be cut. A dynamic one takes what the others leave.
static bool distribute(ArrayRef<Axis> axes, ArrayRef<int64_t> shape, Dims &to) {
  if (!isSeparable(axes))
    return false;
  if (shape.empty())
    return axes.empty();
  for (size_t count = 0; count <= axes.size(); ++count) {
    ArrayRef<Axis> taken = axes.take_front(count);
    bool fits = ShapedType::isStatic(shape.front())
                    ? getSize(taken) == shape.front()
                    : ShapedType::isStaticShape(shape.drop_front());
    if (!fits)
      continue;
    to.emplace_back(taken);
    if (distribute(axes.drop_front(count), shape.drop_front(), to))
      return true;
    to.pop_back();
  }
  return false;
}

/// Given the `dims` on one side of a cast or a reshape, returns those of
/// `other`, which is on its other side.
static MaybeDims crossReshape(Operation *op, ArrayRef<Axes> dims, Value other) {
  auto type = dyn_cast<RankedTensorType>(other.getType());
  if (!type)
    return std::nullopt;
  ArrayRef<int64_t> shape = type.getShape();
  if (isa<tensor::CastOp>(op))
    return shape.size() == dims.size() ? MaybeDims(dims) : std::nullopt;
  using Groups = SmallVector<ReassociationIndices, 4>;
  Groups groups = llvm::TypeSwitch<Operation *, Groups>(op)
                      .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
                          [](auto op) { return op.getReassociationIndices(); })
                      .Default(Groups());
  Dims result;
  if (groups.empty() && !distribute(join(dims), shape, result))
    return std::nullopt;
  bool splits = shape.size() > dims.size();
  for (auto [index, group] : llvm::enumerate(groups))
    if (!(splits ? distribute(dims[index],
                              shape.slice(group.front(), group.size()), result)
                 : distribute(join(dims.slice(group.front(), group.size())),
                              shape[index], result)))
      return std::nullopt;
  return result;
}

static bool isReshape(Operation *op) {
  return isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp, tensor::ReshapeOp>(op);
}

/// The axes of each loop of `op`, given the `dims` of one of its operands.
static MaybeDims getLoops(linalg::LinalgOp op, OpOperand &operand,
                          ArrayRef<Axes> dims) {
  AffineMap map = op.getMatchingIndexingMap(&operand);
  if (!op.hasPureTensorSemantics() || !isMemoryEffectFree(op) ||
      !map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return std::nullopt;
  Dims loops(op.getNumLoops());
  for (auto [index, dim] : llvm::zip_equal(map.getResults(), dims)) {
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      loops[loop.getPosition()] = dim;
    else if (!dim.empty())
      return std::nullopt;
  }
  return loops;
}

/// The inverse of `getLoops`.
static MaybeDims getDims(linalg::LinalgOp op, OpOperand &operand,
                         ArrayRef<Axes> loops) {
  AffineMap map = op.getMatchingIndexingMap(&operand);
  if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return std::nullopt;
  Dims dims;
  for (auto [index, size] :
       llvm::zip_equal(map.getResults(), op.getShape(&operand))) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (!loop && size != 1)
      return std::nullopt;
    dims.push_back(loop ? loops[loop.getPosition()] : Axes());
  }
  return dims;
}

//===----------------------------------------------------------------------===//
// Tracing
//===----------------------------------------------------------------------===//

static MaybeElement makeElement(Value value, MaybeDims dims) {
  return dims ? MaybeElement({value, std::move(*dims)}) : std::nullopt;
}

/// A scalar that is defined outside `body` is the same for all its loops.
static Element makeScalar(Value scalar, Block *body, const Dims &loops) {
  return {scalar, scalar.getParentBlock() == body ? loops : Dims()};
}

Element Element::get(Value tensor) {
  Element element{tensor, {}};
  for (auto [id, size] :
       llvm::enumerate(cast<ShapedType>(tensor.getType()).getShape()))
    element.dims.push_back(makeAxes(id, size));
  return element;
}

Axes Element::getAxes() const { return join(dims); }

Element Element::getOperand(unsigned index) const {
  Value operand = value.getDefiningOp()->getOperand(index);
  if (isa<TensorType>(operand.getType()))
    return {operand, dims};
  if (isa<TensorType>(value.getType()))
    return {operand, {}};
  return makeScalar(operand, value.getDefiningOp()->getBlock(), dims);
}

static MaybeElement getSource(const Element &element) {
  const auto &[value, dims] = element;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto op = dyn_cast<linalg::LinalgOp>(argument.getOwner()->getParentOp());
    if (!op || dims.size() != op.getNumLoops())
      return std::nullopt;
    OpOperand *operand = op.getMatchingOpOperand(argument);
    if (op.isDpsInit(operand) && op.getNumReductionLoops() != 0)
      return std::nullopt;
    return makeElement(operand->get(), getDims(op, *operand, dims));
  }
  Operation *definition = value.getDefiningOp();
  if (isa<arith::ExtFOp>(definition))
    return element.getOperand(0);
  if (isa<tensor::SplatOp>(definition))
    return Element{definition->getOperand(0), {}};
  if (isReshape(definition)) {
    Value source = definition->getOperand(0);
    return makeElement(source, crossReshape(definition, dims, source));
  }
  auto op = dyn_cast<linalg::LinalgOp>(definition);
  if (!op || op->getNumResults() != 1 ||
      !op.getIndexingMapsArray().back().isPermutation() ||
      op.getNumReductionLoops() != 0)
    return std::nullopt;
  MaybeDims loops = getLoops(op, *op.getDpsInitOperand(0), dims);
  if (!loops)
    return std::nullopt;
  return makeScalar(getYielded(op), op.getBlock(), *loops);
}

std::vector<Element> Element::getSources() const {
  std::vector<Element> sources{*this};
  while (MaybeElement source = getSource(sources.back()))
    sources.push_back(std::move(*source));
  return sources;
}

Element Element::getUnrounded() const {
  Element origin = getOrigin();
  auto cast = origin.value.getDefiningOp<arith::TruncFOp>();
  if (!cast || cast.getRoundingmode() ||
      getElementTypeOrSelf(cast.getIn()).getIntOrFloatBitWidth() > 32 ||
      getElementTypeOrSelf(cast).getIntOrFloatBitWidth() < 16)
    return origin;
  return origin.getOperand(0).getUnrounded();
}

MaybeElement
Element::findTensor(function_ref<bool(const Element &)> accept) const {
  std::vector<Element> sources = getSources();
  for (const Element &source : llvm::reverse(sources)) {
    auto type = dyn_cast<RankedTensorType>(source.value.getType());
    // These are the types that our ops take.
    if (type &&
        (isa<Float32Type, Float16Type, BFloat16Type>(type.getElementType()) ||
         type.getElementType().isSignlessInteger(1)) &&
        accept(source))
      return source;
  }
  return std::nullopt;
}

MaybeElement Element::findWholeTensor() const {
  return findTensor([count = getAxes().size()](const Element &source) {
    return source.getAxes().size() == count;
  });
}

std::optional<double> Element::getConstant() const {
  Element origin = getOrigin();
  APFloat real(0.0);
  APInt integer;
  if (matchPattern(origin.value, m_ConstantFloat(&real)))
    return real.getSizeInBits(real.getSemantics()) <= 64
               ? std::optional(real.convertToDouble())
               : std::nullopt;
  if (matchPattern(origin.value, m_ConstantInt(&integer)))
    return integer.roundToDouble(/*isSigned=*/integer.getBitWidth() > 1);
  if (!origin.isResultOf<arith::TruncFOp>())
    return std::nullopt;
  std::optional<double> wide = origin.getOperand(0).getConstant();
  if (!wide)
    return std::nullopt;
  bool losesInfo = false;
  real = APFloat(*wide);
  real.convert(
      cast<FloatType>(getElementTypeOrSelf(origin.value)).getFloatSemantics(),
      APFloat::rmNearestTiesToEven, &losesInfo);
  return real.convertToDouble();
}

std::optional<Sum> Element::matchSum() const {
  auto op = value.getDefiningOp<linalg::LinalgOp>();
  if (!op || op->getNumResults() != 1 || op.getNumReductionLoops() != 1)
    return std::nullopt;
  OpOperand *init = op.getDpsInitOperand(0);
  Value total = op.getMatchingBlockArgument(init);
  auto sum = getYielded(op).getDefiningOp<arith::AddFOp>();
  MaybeDims loops = getLoops(op, *init, dims);
  if (!sum || !loops || !llvm::is_contained(sum->getOperands(), total) ||
      Element{init->get(), dims}.getConstant() != 0)
    return std::nullopt;
  SmallVector<unsigned> summed;
  op.getReductionDims(summed);
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  for (auto [loop, size] : llvm::enumerate(sizes))
    if (size != 1 && op.getMatchingIndexingMap(init).isFunctionOfDim(loop) ==
                         (loop == summed.front()))
      return std::nullopt;
  Value term = sum.getLhs() == total ? sum.getRhs() : sum.getLhs();
  if (term.getParentBlock() != op.getBlock())
    return std::nullopt;
  return Sum{{term, *loops}, summed.front(), sizes[summed.front()]};
}

Element Sum::getTerm(const Axes &summed) const {
  Element result = term;
  result.dims[loop] = summed;
  return result;
}

MaybeElement Element::follow(OpOperand &use, unsigned newId) const {
  Operation *user = use.getOwner();
  if (user->getNumResults() != 1)
    return std::nullopt;
  Value result = user->getResult(0);
  if (isa<arith::ExtFOp, arith::TruncFOp>(user))
    return Element{result, dims};
  if (isReshape(user))
    return makeElement(result, crossReshape(user, dims, result));
  auto op = dyn_cast<linalg::LinalgOp>(user);
  MaybeDims loops =
      op && op.isDpsInput(&use) ? getLoops(op, use, dims) : std::nullopt;
  if (!loops)
    return std::nullopt;
  size_t added = 0;
  for (auto [loop, size] : llvm::enumerate(op.getStaticLoopRanges())) {
    if (!op.getMatchingIndexingMap(&use).isFunctionOfDim(loop)) {
      (*loops)[loop] = makeAxes(newId, size);
      added += size != 1;
    }
  }
  if (added > op.getNumReductionLoops())
    return std::nullopt;
  return makeElement(result, getDims(op, *op.getDpsInitOperand(0), *loops));
}

//===----------------------------------------------------------------------===//
// Building
//===----------------------------------------------------------------------===//

static RankedTensorType getTypeWithDims(Value tensor, ArrayRef<Axes> dims) {
  return RankedTensorType::get(llvm::map_to_vector(dims, getSize),
                               getElementTypeOrSelf(tensor));
}

/// Groups `fine` dimensions into the `coarse` ones that they make up, none of
/// which has size 1.
static SmallVector<ReassociationIndices> getGroups(ArrayRef<Axes> fine,
                                                   ArrayRef<Axes> coarse) {
  SmallVector<ReassociationIndices> groups(coarse.size());
  size_t group = 0;
  for (auto [index, dim] : llvm::enumerate(coarse.empty() ? coarse : fine)) {
    if (!dim.empty() && !llvm::is_contained(coarse[group], dim.front()))
      ++group;
    groups[group].push_back(int64_t(index));
  }
  return groups;
}

/// Only splits dimensions, or only merges them.
static void reshape(ImplicitLocOpBuilder &b, Element &tensor,
                    ArrayRef<Axes> dims) {
  Type type = getTypeWithDims(tensor.value, dims);
  if (dims.size() > tensor.dims.size())
    tensor.value = tensor::ExpandShapeOp::create(b, type, tensor.value,
                                                 getGroups(dims, tensor.dims));
  else if (dims.size() < tensor.dims.size())
    tensor.value = tensor::CollapseShapeOp::create(
        b, type, tensor.value, getGroups(tensor.dims, dims));
  tensor.dims = Dims(dims);
}

static Dims dropUnits(ArrayRef<Axes> dims) {
  return llvm::filter_to_vector<4>(
      dims, [](const Axes &dim) { return !dim.empty(); });
}

static Dims separate(ArrayRef<Axis> axes) {
  return llvm::map_to_vector<4>(axes, [](Axis axis) { return Axes{axis}; });
}

static void transpose(ImplicitLocOpBuilder &b, Element &tensor,
                      ArrayRef<Axis> order) {
  Axes axes = tensor.getAxes();
  reshape(b, tensor, separate(axes));
  if (ArrayRef(axes) == order)
    return;
  auto permutation = llvm::map_to_vector(order, [&](Axis axis) -> int64_t {
    return llvm::find(axes, axis) - axes.begin();
  });
  auto sizes = llvm::map_to_vector(permutation, [&](int64_t dim) {
    return tensor::getMixedSize(b, b.getLoc(), tensor.value, dim);
  });
  Value empty =
      tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(tensor.value));
  tensor = {linalg::TransposeOp::create(b, tensor.value, empty, permutation)
                ->getResult(0),
            separate(order)};
}

Value Element::arrange(ImplicitLocOpBuilder &b, ArrayRef<Axes> order) const {
  Element tensor{
      b.createOrFold<tensor::CastOp>(getTypeWithDims(value, dims), value),
      dims};
  if (ArrayRef(dims) == order)
    return tensor.value;
  reshape(b, tensor, dropUnits(dims));
  transpose(b, tensor, join(order));
  reshape(b, tensor, dropUnits(order));
  reshape(b, tensor, order);
  return tensor.value;
}

Value bq::mapElements(
    ImplicitLocOpBuilder &b, ValueRange inputs, Type resultElement,
    function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> compute) {
  if (!isa<TensorType>(inputs.front().getType()))
    return compute(b, inputs);
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), inputs.front());
  AffineMap identity = b.getMultiDimIdentityMap(sizes.size());
  auto maps = llvm::map_to_vector(inputs, [&](Value input) {
    auto type = dyn_cast<TensorType>(input.getType());
    return identity.getSliceMap(0, type ? type.getRank() : 0);
  });
  Value empty = tensor::EmptyOp::create(b, sizes, resultElement);
  Value result = createElementwise(
      b, inputs, maps, empty, [&](ValueRange in) { return compute(b, in); });
  return b.createOrFold<tensor::CastOp>(
      cast<ShapedType>(inputs.front().getType()).clone(resultElement), result);
}
