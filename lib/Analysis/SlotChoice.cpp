//===- SlotChoice.cpp - Chooses what packed weights store -----------------===//
//
// Starts by storing the format's fields, then moves the cut toward the root
// wherever that takes no more bits. Bit planes are thus joined and scattered
// scales gathered once, when packing, while codebook indices stay indices.
//
//===----------------------------------------------------------------------===//

#include "SlotChoice.h"

#include "bq/Dialect/BQ/IR/FormatFacts.h"
#include "llvm/ADT/DenseSet.h"

#include <numeric>

using namespace mlir;
using namespace mlir::bq;

namespace {

class SlotChooser {
public:
  explicit SlotChooser(FormatAttr format)
      : root(format.getValue()), facts(format.getElements()) {}

  SlotChoice choose();

private:
  bool isSameInEveryStep(ExprAttr expr) const;
  Slot describe(ExprAttr expr) const;
  int64_t getCost(ExprAttr expr) const;
  int64_t getCostUnder(ExprAttr expr, DenseSet<ExprAttr> &seen) const;
  int64_t getTotalCost() const {
    DenseSet<ExprAttr> seen;
    return getCostUnder(root, seen);
  }

  ExprAttr restate(ExprAttr expr);
  ExprAttr restateFree(ExprAttr expr);
  ExprAttr addSlot(ExprAttr expr);

  ExprAttr getInteger(int64_t value) const {
    return ExprAttr::getInteger(root.getContext(), value);
  }

  ExprAttr root;
  FormatFacts facts;
  /// Expressions that need no storage, and those that are stored.
  DenseSet<ExprAttr> free;
  DenseMap<ExprAttr, int64_t> storedCosts;

  DenseMap<ExprAttr, ExprAttr> restated, restatedFree;
  SmallVector<Slot, 0> slots;
  int64_t nextFieldOffset = 0;
};

} // namespace

/// Whether `expr` is an integer that depends only on the column in a step.
bool SlotChooser::isSameInEveryStep(ExprAttr expr) const {
  if (expr.getFloating() || facts.readsBits(expr))
    return false;
  int64_t period = std::gcd(facts.getElements(), kStepColumns);
  return llvm::all_of(llvm::seq(facts.getElements()), [&](int64_t element) {
    return facts.getRange(expr, element).min ==
           facts.getRange(expr, element % period).min;
  });
}

Slot SlotChooser::describe(ExprAttr expr) const {
  Slot slot;
  slot.source = expr;
  slot.width = expr.getFloating() ? 32 : facts.getRange(expr).getWidth();
  slot.bias = slot.width == 32 ? 0 : facts.getRange(expr).min;
  int64_t groupSize = facts.getGroupSize(expr);
  slot.groupSize = std::gcd(groupSize, kStepColumns);
  slot.inHeader =
      groupSize == facts.getElements() && slot.groupSize == kStepColumns;
  return slot;
}

/// The bits that storing `expr` takes in a block.
int64_t SlotChooser::getCost(ExprAttr expr) const {
  Slot slot = describe(expr);
  return slot.width *
         (slot.inHeader ? 1 : facts.getElements() / slot.groupSize);
}

int64_t SlotChooser::getCostUnder(ExprAttr expr,
                                  DenseSet<ExprAttr> &seen) const {
  if (free.contains(expr) || !seen.insert(expr).second)
    return 0;
  if (auto stored = storedCosts.find(expr); stored != storedCosts.end())
    return stored->second;
  int64_t cost = 0;
  for (ExprAttr operand : expr.getOperands())
    cost += getCostUnder(operand, seen);
  return cost;
}

SlotChoice SlotChooser::choose() {
  std::vector<ExprAttr> nodes = root.getPostOrder();
  for (ExprAttr expr : nodes) {
    if (isSameInEveryStep(expr))
      free.insert(expr);
    else if (expr.isField() || expr.getKind() == ExprKind::Index)
      storedCosts[expr] = getCost(expr);
  }

  for (ExprAttr expr : nodes) {
    if (free.contains(expr) || storedCosts.contains(expr))
      continue;
    int64_t before = getTotalCost();
    int64_t cost = storedCosts[expr] = getCost(expr);
    int64_t freed = before - (getTotalCost() - cost);
    // Saving a lookup is worth an eighth bit for every seven.
    int64_t slack = expr.getKind() == ExprKind::Lookup ? freed / 7 : 0;
    if (cost > freed + slack)
      storedCosts.erase(expr);
  }

  ExprAttr value = restate(root);
  return {std::move(slots), value};
}

/// Rewrites the operands of `expr`, remembering the result.
static ExprAttr mapOperands(ExprAttr expr, DenseMap<ExprAttr, ExprAttr> &done,
                            function_ref<ExprAttr(ExprAttr)> map) {
  if (ExprAttr known = done.lookup(expr))
    return known;
  ExprAttr result =
      expr.withOperands(llvm::map_to_vector(expr.getOperands(), map));
  return done[expr] = result;
}

ExprAttr SlotChooser::restate(ExprAttr expr) {
  if (free.contains(expr))
    return restateFree(expr);
  if (storedCosts.contains(expr) && !restated.contains(expr))
    restated[expr] = addSlot(expr);
  return mapOperands(expr, restated,
                     [&](ExprAttr operand) { return restate(operand); });
}

ExprAttr SlotChooser::restateFree(ExprAttr expr) {
  // A step may hold several short blocks.
  if (expr.getKind() == ExprKind::Index && facts.getElements() < kStepColumns)
    return ExprAttr::getOperator(ExprKind::Mod,
                                 {expr, getInteger(facts.getElements())});
  return mapOperands(expr, restatedFree,
                     [&](ExprAttr operand) { return restateFree(operand); });
}

ExprAttr SlotChooser::addSlot(ExprAttr expr) {
  Slot slot = describe(expr);
  if (slot.width == 0)
    return getInteger(slot.bias);

  // The offset only tells slots and their values apart; planes say where the
  // bits are.
  auto apply = [&](ExprKind kind, ExprAttr lhs, int64_t rhs) {
    return ExprAttr::getOperator(kind, {lhs, getInteger(rhs)});
  };
  ExprAttr group = apply(ExprKind::FloorDiv,
                         ExprAttr::getIndex(root.getContext()), slot.groupSize);
  slot.field = ExprAttr::getField(slot.width == 32, slot.width,
                                  apply(ExprKind::Add, group, nextFieldOffset));
  nextFieldOffset += slot.getCount();
  slots.push_back(slot);

  if (expr.getFloating())
    return ExprAttr::getFromBits(Float32Type::get(root.getContext()),
                                 slot.field);
  return slot.bias ? apply(ExprKind::Add, slot.field, slot.bias) : slot.field;
}

SlotChoice bq::chooseSlots(FormatAttr format) {
  return SlotChooser(format).choose();
}
