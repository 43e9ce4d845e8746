//===- JoinScales.cpp - Concatenates scaled weights -----------------------===//
//
// An identity changes no bit, so a chain may be given one wherever another has
// a scale that it lacks. The chains are lined up from the outside in.
//
//===----------------------------------------------------------------------===//

#include "Rearrange.h"
#include "ScaleChain.h"
#include "ScalePatterns.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace mlir::bq;

namespace {
/// What one operand brings to a joint scale.
struct Part {
  int64_t rows;
  std::optional<Scale> scale;
};
} // namespace

static QuantizedType getCodeType(const ScaleChain &chain) {
  return cast<QuantizedType>(chain.codes.getType());
}

/// Whether the joint scales could have the `groups` that any of these has.
static bool agreeOnGroups(ArrayRef<ScaleChain> chains) {
  SmallVector<std::pair<ArrayRef<int32_t>, int64_t>> groupings;
  for (const ScaleChain &chain : chains)
    for (const Scale &scale : chain.scales) {
      if (scale.getLayout().grouped)
        groupings.emplace_back(scale.getGroups(), scale.getGroupCount());
      else if (!scale.isByRow())
        groupings.emplace_back();
    }
  return llvm::all_equal(groupings);
}

/// Removes the outermost scales of one sort. Those that can leave a matmul go
/// first, and then those of the longest chain.
static SmallVector<Part, 3> popParts(MutableArrayRef<ScaleChain> chains) {
  auto getPriority = [](const ScaleChain &chain) {
    return std::pair(!chain.scales.empty() &&
                         chain.scales.back().commutesWithSum(),
                     chain.scales.size());
  };
  auto getSort = [](const ScaleChain &chain) {
    const Scale &scale = chain.scales.back();
    return std::pair(scale.getKind(), scale.commutesWithSum());
  };
  auto sort = getSort(*std::ranges::max_element(chains, {}, getPriority));

  SmallVector<Part, 3> parts;
  for (ScaleChain &chain : chains) {
    parts.push_back({getCodeType(chain).getRows(), std::nullopt});
    if (!chain.scales.empty() && getSort(chain) == sort)
      parts.back().scale = chain.scales.pop_back_val();
  }
  return parts;
}

/// The coarsest blocks that split those of no part, and lie within one part.
static Scale::Layout getJointLayout(ArrayRef<Part> parts, int64_t columns) {
  int64_t height = 0, width = 0;
  bool grouped = false;
  for (const Part &part : parts) {
    height = std::gcd(height, part.rows);
    if (!part.scale)
      continue;
    Scale::Layout layout = part.scale->getLayout();
    height = std::gcd(height, layout.block[0]);
    if (layout.block[1] < columns)
      width = std::gcd(width, layout.block[1]);
    grouped |= layout.grouped;
  }
  return width == 0 ? Scale::Layout{{1, columns}}
                    : Scale::Layout{{height, width}, grouped};
}

/// Returns the type that the grids share, if it holds the identity, or f32.
static Type getJointType(Builder &b, ArrayRef<Value> grids, ScaleKind kind) {
  SetVector<Type> types;
  for (Value grid : grids)
    if (grid)
      types.insert(getElementTypeOrSelf(grid));
  const llvm::fltSemantics &semantics =
      cast<FloatType>(types.front()).getFloatSemantics();
  bool hasIdentity =
      kind != ScaleKind::Minus || APFloat::semanticsHasZero(semantics);
  return types.size() == 1 && hasIdentity ? types.front() : b.getF32Type();
}

static Scale joinParts(ImplicitLocOpBuilder &b, ArrayRef<Part> parts,
                       QuantizedType type) {
  Scale::Layout layout = getJointLayout(parts, type.getColumns());
  ScaleKind kind{};
  ArrayRef<int32_t> groups;
  SmallVector<Value> grids;
  for (const auto &[rows, scale] : parts) {
    grids.push_back(scale ? scale->createGrid(b, layout) : Value());
    if (scale)
      kind = scale->getKind();
    if (scale && scale->getLayout().grouped)
      groups = scale->getGroups();
  }

  auto [height, width] = layout.block;
  Type element = getJointType(b, grids, kind);
  for (auto [grid, part] : llvm::zip_equal(grids, parts)) {
    auto gridType = RankedTensorType::get(
        {part.rows / height, llvm::divideCeilSigned(type.getColumns(), width)},
        element);
    Attribute identity = b.getFloatAttr(element, getIdentityFactor(kind));
    if (!grid)
      grid = arith::ConstantOp::create(
          b, DenseElementsAttr::get(gridType, identity));
    else if (element.isF32())
      grid = widenToF32(b, grid);
  }
  return Scale(kind, concatRows(b, grids), {type.getRows(), type.getColumns()},
               layout.block, groups);
}

Value bq::joinScaled(ImplicitLocOpBuilder &b, ValueRange matrices) {
  SmallVector<ScaleChain, 3> chains(matrices.begin(), matrices.end());
  auto isScaled = [](const ScaleChain &chain) { return !chain.scales.empty(); };
  auto formats = llvm::map_range(chains, [](const ScaleChain &chain) {
    return getCodeType(chain).getFormat();
  });
  if (llvm::none_of(chains, isScaled) || !llvm::all_equal(formats) ||
      !agreeOnGroups(chains))
    return nullptr;

  auto codes = llvm::map_to_vector(
      chains, [](const ScaleChain &chain) { return chain.codes; });
  ScaleChain joint(ConcatOp::create(b, codes));
  while (llvm::any_of(chains, isScaled))
    joint.scales.insert(joint.scales.begin(),
                        joinParts(b, popParts(chains), getCodeType(joint)));
  return joint.apply(b, joint.codes);
}
