//===- Element.h - A tensor's element, traced to its sources ----*- C++ -*-===//
//
// Matchers name the axes of one tensor, and follow its element at a symbolic
// point back through reshapes and linalg bodies. So they see the same scalar
// expression however the IR lays it out, and whether or not its ops are fused.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_TRANSFORMS_ELEMENT_H
#define BQ_LIB_TRANSFORMS_ELEMENT_H

#include "mlir/IR/Builders.h"

#include <vector>

namespace mlir::bq {

/// An index, whose size is not known to be 1.
struct Axis {
  bool operator==(const Axis &other) const { return id == other.id; }

  unsigned id;
  int64_t size;
};

/// The axes that one dimension runs through, outermost first.
using Axes = SmallVector<Axis, 2>;

/// Returns one axis, or none if `size` is 1.
Axes makeAxes(unsigned id, int64_t size);

/// The product of the sizes, which may be dynamic.
int64_t getSize(ArrayRef<Axis> axes);

/// Whether a dimension's size tells the size of each of its axes.
bool isSeparable(ArrayRef<Axis> axes);

struct Sum;

struct Element {
  bool operator==(const Element &) const = default;

  /// Gives each dimension of `tensor` the axis whose id is its position.
  static Element get(Value tensor);

  Axes getAxes() const;
  bool has(Axis axis) const { return llvm::is_contained(getAxes(), axis); }

  /// This element, and then each earlier one that is exactly the same number.
  std::vector<Element> getSources() const;

  /// The last of the sources, where the number is computed or comes in.
  Element getOrigin() const { return getSources().back(); }

  /// Like `getOrigin`, but also skips rounding to f16 or bf16.
  Element getUnrounded() const;

  /// The earliest source that is a tensor which `accept`s.
  std::optional<Element>
  findTensor(function_ref<bool(const Element &)> accept) const;

  /// The earliest source that is a tensor which has all of this one's axes.
  std::optional<Element> findWholeTensor() const;

  /// Whether an `Op` defines the value, and `getOperand` may thus be used.
  template <typename... Op>
  bool isResultOf() const {
    return isa_and_present<Op...>(value.getDefiningOp());
  }

  /// An operand of the elementwise op that defines the value.
  Element getOperand(unsigned index) const;

  /// Sees through conversions. True is 1.
  std::optional<double> getConstant() const;

  /// Matches the result of a linalg op that adds up terms along one loop.
  std::optional<Sum> matchSum() const;

  /// Follows `use` of a tensor to its user's result. A loop that the tensor
  /// lacks becomes the axis `newId`.
  std::optional<Element> follow(OpOperand &use, unsigned newId) const;

  /// Returns the tensor with its axes rearranged as `order` has them.
  Value arrange(ImplicitLocOpBuilder &b, ArrayRef<Axes> order) const;

  /// A tensor, or a scalar that may lie in the body of a linalg op.
  Value value;
  /// For each dimension of the tensor, or each loop of that op.
  SmallVector<Axes, 4> dims;
};

struct Sum {
  /// Returns a term, given the axis that the sum runs along.
  Element getTerm(const Axes &summed) const;

  /// Its axes lack only those of `loop`.
  Element term;
  unsigned loop;
  int64_t length;
};

/// Applies `compute` to the elements of `inputs`. The first has the result's
/// shape. Another may lack its last dimensions, or be a scalar.
Value mapElements(
    ImplicitLocOpBuilder &b, ValueRange inputs, Type resultElement,
    function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> compute);

} // namespace mlir::bq

#endif // BQ_LIB_TRANSFORMS_ELEMENT_H
