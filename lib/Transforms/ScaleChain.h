//===- ScaleChain.h - Scales apart from their spelling ----------*- C++ -*-===//
//
// However a `bq.scale` is written, it says which line of a grid each row and
// each column reads. Rearranging the weights only rearranges those two lists,
// and the canonical form is the coarsest blocks that the lists allow.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_TRANSFORMS_SCALECHAIN_H
#define BQ_LIB_TRANSFORMS_SCALECHAIN_H

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/IR/Builders.h"

namespace mlir::bq {

class Scale {
public:
  /// The rows and columns that share a factor.
  using Block = std::array<int64_t, 2>;

  struct Layout {
    Block block;
    /// Whether `groups` names the columns of the grid.
    bool grouped = false;
  };

  explicit Scale(ScaleOp op);
  /// A scale for a matrix of the given shape.
  Scale(ScaleKind kind, Value factors, Block shape, Block block,
        ArrayRef<int32_t> groups = {});

  ScaleKind getKind() const { return kind; }
  Block getShape() const {
    return {std::ssize(lines[0]), std::ssize(lines[1])};
  }
  /// The column of the grid that each column reads.
  ArrayRef<int32_t> getGroups() const { return lines[1]; }
  int64_t getGroupCount() const { return grid[1]; }

  bool isConstant() const { return bool(constant); }
  /// The factor of an element, if they are constant.
  double getFactor(int64_t row, int64_t column) const;

  Layout getLayout() const;
  /// Whether it changes no bit of any input.
  bool isIdentity() const;
  /// Whether the elements of each row share a factor.
  bool isByRow() const { return getRun(1) == getShape()[1]; }
  /// Whether it can be applied after a sum along the rows.
  bool commutesWithSum() const { return kind != ScaleKind::Minus && isByRow(); }
  /// Whether the op that this was read from is what `apply` would make.
  bool isCanonical(ScaleOp op) const;

  /// Follows a `bq.take` of the matrix.
  void take(MatrixAxis axis, ArrayRef<int32_t> indices);

  /// Returns the factors as a matrix. `layout` may be finer than needed.
  Value createGrid(ImplicitLocOpBuilder &b, Layout layout) const;

  /// Returns `input`, scaled in the canonical form.
  Value apply(ImplicitLocOpBuilder &b, Value input) const;

private:
  /// The position in `factors` of an entry of the grid.
  int64_t locate(int64_t row, int64_t column) const;
  /// The greatest n for which each aligned run of n lines shares its factors.
  int64_t getRun(unsigned axis) const;
  /// The canonical shape of the factors.
  SmallVector<int64_t> getFactorShape(Layout layout) const;

  ScaleKind kind;
  Value factors;
  DenseElementsAttr constant;
  bool transposed = false;
  /// Whether `groups` may keep the grid from growing.
  bool mayGroup = false;
  Block grid;
  std::array<SmallVector<int32_t>, 2> lines;
};

/// Weights as codes and the scales on them, of which none is an identity.
struct ScaleChain {
  explicit ScaleChain(Value weights);

  /// Applies `scales` to other codes.
  Value apply(ImplicitLocOpBuilder &b, Value input) const;

  Value codes;
  /// Innermost first.
  SmallVector<Scale, 2> scales;
};

/// The factor that changes no bit.
inline double getIdentityFactor(ScaleKind kind) {
  return kind == ScaleKind::Minus ? 0 : 1;
}

} // namespace mlir::bq

#endif // BQ_LIB_TRANSFORMS_SCALECHAIN_H
