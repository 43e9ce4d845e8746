//===- ScaleChain.cpp - Scales apart from their spelling ------------------===//

#include "ScaleChain.h"

#include "Rearrange.h"

#include <numeric>

using namespace mlir;
using namespace mlir::bq;
using llvm::divideCeilSigned;

static SmallVector<int32_t> getDistinct(ArrayRef<int32_t> lines) {
  SmallVector<int32_t> distinct(lines);
  llvm::sort(distinct);
  distinct.erase(llvm::unique(distinct), distinct.end());
  return distinct;
}

Scale::Scale(ScaleKind kind, Value factors, Block shape, Block block,
             ArrayRef<int32_t> groups)
    : kind(kind), factors(factors), constant(getDenseConstant(factors)),
      mayGroup(!groups.empty()) {
  for (unsigned axis : {0, 1}) {
    grid[axis] = divideCeilSigned(shape[axis], block[axis]);
    for (int64_t line : llvm::seq(shape[axis]))
      lines[axis].push_back(int32_t(line / block[axis]));
  }
  if (mayGroup)
    lines[1].assign(groups);
}

Scale::Scale(ScaleOp op)
    : Scale(op.getKind(), op.getFactors(),
            {op.getType().getRows(), op.getType().getColumns()},
            op.getBlockShape(), op.getGroups().value_or(ArrayRef<int32_t>())) {
  transposed = op.getTransposed();
}

int64_t Scale::locate(int64_t row, int64_t column) const {
  return transposed ? column * grid[0] + row : row * grid[1] + column;
}

double Scale::getFactor(int64_t row, int64_t column) const {
  return constant.getValues<APFloat>()[locate(lines[0][row], lines[1][column])]
      .convertToDouble();
}

//===----------------------------------------------------------------------===//
// The canonical form
//===----------------------------------------------------------------------===//

int64_t Scale::getRun(unsigned axis) const {
  ArrayRef<int32_t> along = lines[axis];
  if (constant && constant.isSplat())
    return std::ssize(along);

  SmallVector<int32_t> across = getDistinct(lines[1 - axis]);
  auto getBits = [&](int32_t line, int32_t other) {
    int64_t index = axis == 0 ? locate(line, other) : locate(other, line);
    return constant.getValues<APFloat>()[index].bitcastToAPInt();
  };
  auto isSame = [&](int32_t lhs, int32_t rhs) {
    return lhs == rhs || (constant && llvm::all_of(across, [&](int32_t other) {
                            return getBits(lhs, other) == getBits(rhs, other);
                          }));
  };
  int64_t run = 0;
  for (int64_t line : llvm::seq<int64_t>(1, std::ssize(along)))
    if (std::gcd(run, line) != run && !isSame(along[line - 1], along[line]))
      run = std::gcd(run, line);
  return run == 0 ? std::ssize(along) : run;
}

Scale::Layout Scale::getLayout() const {
  auto [rows, columns] = getShape();
  int64_t height = getRun(0), width = getRun(1);
  if (width == columns)
    return {{height == rows ? rows : 1, columns}};
  // With `groups`, the width only states how many there are.
  int64_t average = divideCeilSigned(columns, grid[1]);
  if (mayGroup && divideCeilSigned(columns, width) > grid[1] &&
      divideCeilSigned(columns, average) == grid[1])
    return {{height, average}, /*grouped=*/true};
  return {{height, width}};
}

SmallVector<int64_t> Scale::getFactorShape(Layout layout) const {
  int64_t rows = divideCeilSigned(getShape()[0], layout.block[0]);
  int64_t columns = divideCeilSigned(getShape()[1], layout.block[1]);
  if (columns > 1)
    return {rows, columns};
  return SmallVector<int64_t>(rows > 1, rows);
}

bool Scale::isIdentity() const {
  // Taking away -0 would turn a -0 into +0.
  return constant && getFactor(0, 0) == getIdentityFactor(kind) &&
         !std::signbit(getFactor(0, 0)) && getLayout().block == getShape();
}

bool Scale::isCanonical(ScaleOp op) const {
  Layout layout = getLayout();
  SmallVector<int64_t> shape = getFactorShape(layout);
  ArrayRef<int64_t> per =
      ArrayRef(layout.block).take_front(shape.size() == 2 ? 2 : 0);
  return !transposed && layout.grouped == op.getGroups().has_value() &&
         op.getPer().value_or(ArrayRef<int64_t>()) == per &&
         op.getFactors().getType().getShape() == ArrayRef(shape) &&
         !isIdentity();
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

void Scale::take(MatrixAxis axis, ArrayRef<int32_t> indices) {
  SmallVector<int32_t> &along = lines[unsigned(axis)];
  along =
      llvm::map_to_vector(indices, [&](int32_t index) { return along[index]; });
  if (axis == MatrixAxis::Columns)
    mayGroup = !llvm::is_sorted(along);
}

Value Scale::createGrid(ImplicitLocOpBuilder &b, Layout layout) const {
  Value result =
      transposed
          ? transposeMatrix(b, reshapeTensor(b, factors, {grid[1], grid[0]}))
          : reshapeTensor(b, factors, grid);
  for (unsigned axis : {1, 0}) {
    if (axis == 1 && layout.grouped && !isByRow())
      continue;
    SmallVector<int32_t> firsts;
    for (size_t line = 0; line < lines[axis].size(); line += layout.block[axis])
      firsts.push_back(lines[axis][line]);
    result = takeLines(b, result, axis, firsts);
  }
  return result;
}

Value Scale::apply(ImplicitLocOpBuilder &b, Value input) const {
  if (isIdentity())
    return input;
  Layout layout = getLayout();
  SmallVector<int64_t> shape = getFactorShape(layout);
  return ScaleOp::create(
      b, input, kind, reshapeTensor(b, createGrid(b, layout), shape),
      shape.size() == 2 ? b.getDenseI64ArrayAttr(layout.block) : nullptr,
      /*transposed=*/false,
      layout.grouped ? b.getDenseI32ArrayAttr(getGroups()) : nullptr);
}

ScaleChain::ScaleChain(Value weights) : codes(weights) {
  while (auto op = codes.getDefiningOp<ScaleOp>()) {
    if (Scale scale(op); !scale.isIdentity())
      scales.insert(scales.begin(), std::move(scale));
    codes = op.getInput();
  }
}

Value ScaleChain::apply(ImplicitLocOpBuilder &b, Value input) const {
  for (const Scale &scale : scales)
    input = scale.apply(b, input);
  return input;
}
