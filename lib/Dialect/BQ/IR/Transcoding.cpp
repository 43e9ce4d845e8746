//===- Transcoding.cpp - How one format's bits give another's -------------===//

#include "bq/Dialect/BQ/IR/Transcoding.h"

#include "FormatSyntax.h"
#include "bq/Dialect/BQ/IR/FormatFacts.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::bq;
using enum ExprKind;
using llvm::Error;
using llvm::Expected;

namespace {

constexpr size_t kMaxFields = 1024;

/// An integer field of the result, and what it is to hold.
struct Assignment {
  ExprAttr field;
  ExprAttr value;
};

using Assignments = SmallVector<Assignment>;
using Writes = std::vector<Transcoding::Write>;

/// Finds assignments under which one expression has exactly another's value.
struct Matcher {
  Error match(ExprAttr target, ExprAttr source);

  const FormatFacts &facts;
  Assignments assignments = {};
  DenseSet<std::pair<ExprAttr, ExprAttr>> seen = {};
};

} // namespace

template <typename... Args>
static Error refuse(const char *format, Args &&...args) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Args>(args)...));
}

static ExprAttr apply(ExprKind kind, ExprAttr lhs, int64_t rhs) {
  return ExprAttr::getOperator(
      kind, {lhs, ExprAttr::getInteger(lhs.getContext(), rhs)});
}

/// Rebuilds `root` from the leaves up. `replace` gets each node as it was, and
/// with its new operands.
static ExprAttr rewrite(ExprAttr root,
                        function_ref<ExprAttr(ExprAttr, ExprAttr)> replace) {
  DenseMap<ExprAttr, ExprAttr> rebuilt;
  for (ExprAttr expr : root.getPostOrder()) {
    auto operands = llvm::map_to_vector(
        expr.getOperands(), [&](ExprAttr old) { return rebuilt[old]; });
    rebuilt[expr] = replace(expr, expr.withOperands(operands));
  }
  return rebuilt[root];
}

/// Restates an expression over one block of `format` for a run of them, with
/// `input` in place of `x`.
static ExprAttr repeat(ExprAttr root, FormatAttr format, int64_t elements,
                       ExprAttr input = {}) {
  ExprAttr index = ExprAttr::getIndex(root.getContext());
  ExprAttr block = apply(FloorDiv, index, format.getElements());
  return rewrite(root, [&](ExprAttr, ExprAttr expr) {
    if (expr.getKind() == Input)
      return input;
    if (elements == format.getElements())
      return expr;
    if (expr == index)
      return apply(Mod, index, format.getElements());
    SmallVector<ExprAttr> operands(expr.getOperands());
    if (expr.isField())
      operands[0] = ExprAttr::getOperator(
          Add, {operands[0], apply(Mul, block, format.getBytes() * 8)});
    else if (expr.isReduction())
      operands.push_back(block);
    return expr.withOperands(operands);
  });
}

//===----------------------------------------------------------------------===//
// From expressions to fields
//===----------------------------------------------------------------------===//

/// Whether `expr` applies `kind` to something and an integer literal.
static bool hasLiteral(ExprAttr expr, ExprKind kind) {
  return expr.getKind() == kind && expr.getOperand(1).getKind() == Integer;
}

/// Solves `target = value` for the fields of `target`. A float is rounded.
static Error solve(ExprAttr target, ExprAttr value, Assignments &assignments) {
  ArrayRef<ExprAttr> operands = target.getOperands();
  // Shared operands could otherwise multiply the fields without end.
  if (assignments.size() == kMaxFields)
    return refuse("an encoder may store at most {0} fields", kMaxFields);
  if (target.isField()) {
    assignments.push_back({target, value});
    return Error::success();
  }
  if (target.getKind() == FromBits && operands.size() == 1)
    return solve(operands[0], ExprAttr::getToBits(target.getBitsType(), value),
                 assignments);
  if (hasLiteral(target, Add) || hasLiteral(target, Sub))
    return solve(operands[0],
                 apply(target.getKind() == Add ? Sub : Add, value,
                       operands[1].getImmediate()),
                 assignments);
  if (target.getKind() == Or && llvm::any_of(operands, [](ExprAttr plane) {
        return hasLiteral(plane, Shl);
      })) {
    bool highLast = hasLiteral(operands[1], Shl);
    ExprAttr low = operands[!highLast], high = operands[highLast];
    int64_t shift = high.getOperand(1).getImmediate();
    if (Error error =
            solve(low, apply(And, value, (1LL << shift) - 1), assignments))
      return error;
    return solve(high.getOperand(0), apply(Shr, value, shift), assignments);
  }
  return refuse("'{0}' cannot be stored to: it is not a field of at most 32 "
                "bits, or bit planes joined by 'or' and 'shl'",
                describeExpr(target));
}

/// Gives the assignments of an encoder, whose values then read only `x`.
static Expected<Assignments> solveStores(ArrayRef<ExprAttr> stores) {
  Assignments assignments;
  for (ExprAttr store : stores) {
    ExprAttr missing;
    ExprAttr value =
        rewrite(store.getOperand(1), [&](ExprAttr old, ExprAttr expr) {
          for (Assignment earlier : assignments)
            if (earlier.field == old)
              return earlier.value;
          if (old.isField())
            missing = old;
          return expr;
        });
    if (missing) // (C9)
      return refuse("the encoder reads '{0}' before storing it",
                    describeExpr(missing));
    if (Error error = solve(store.getOperand(0), value, assignments)) // (C7)
      return error;
  }
  return assignments;
}

/// Whether rounding `value` to `type` changes nothing.
static bool isExactIn(Type type, ExprAttr value) {
  auto narrow = value.getKind() == FromBits
                    ? dyn_cast<FloatType>(value.getBitsType())
                    : nullptr;
  return type.isF32() || (narrow && type.getIntOrFloatBitWidth() == 16 &&
                          APFloat::isRepresentableBy(
                              narrow.getFloatSemantics(),
                              cast<FloatType>(type).getFloatSemantics()));
}

/// Solves for `target` if it can, and else matches operand for operand.
Error Matcher::match(ExprAttr target, ExprAttr source) {
  if (!seen.insert({target, source}).second ||
      (target == source && !facts.readsBits(target)))
    return Error::success();

  bool isAlike = target.getOperands().size() == source.getOperands().size() &&
                 !target.getOperands().empty() &&
                 target.withOperands(source.getOperands()) == source;
  // Copying a float's bits keeps even the payload of a NaN.
  if (!target.getFloating() || (!isAlike && target.getKind() == FromBits &&
                                isExactIn(target.getBitsType(), source))) {
    Assignments solved;
    if (!errorToBool(solve(target, source, solved))) {
      assignments.append(solved);
      return Error::success();
    }
  }
  if (!isAlike)
    return refuse("'{0}' may not hold '{1}'", describeExpr(target),
                  describeExpr(source));

  SmallVector<ExprAttr> operands(source.getOperands());
  bool commutes = target.getKind() == Add || target.getKind() == Mul;
  if (commutes && target.getOperand(0).getKind() != operands[0].getKind() &&
      target.getOperand(0).getKind() == operands[1].getKind())
    std::swap(operands[0], operands[1]);
  for (auto [part, operand] : llvm::zip_equal(target.getOperands(), operands))
    if (Error error = match(part, operand))
      return error;
  return Error::success();
}

//===----------------------------------------------------------------------===//
// From fields to bits
//===----------------------------------------------------------------------===//

static int64_t getOffset(const FormatFacts &facts, ExprAttr field,
                         int64_t element) {
  return facts.getRange(field.getOperand(0), element).min;
}

/// Places each assignment at each element. Elements may share a field, if they
/// give it the same value.
static Expected<Writes> place(ArrayRef<Assignment> assignments,
                              const FormatFacts &facts) {
  Writes writes;
  DenseMap<int64_t, size_t> writerOfBit;
  for (auto [field, value] : assignments) {
    for (int64_t element : llvm::seq(facts.getElements())) {
      IntRange room = facts.getRange(field, element);
      IntRange range = facts.getRange(value, element);
      if (!range.isWithin(room.min, room.max)) // (C7)
        return refuse("for element {0}, '{1}' holds {2}, but is given {3}",
                      element, describeExpr(field), room.str(), range.str());

      Transcoding::Write write{getOffset(facts, field, element),
                               field.getImmediate(), value,
                               facts.getLeader(value, element)};
      auto earlier = writerOfBit.find(write.offset);
      if (earlier != writerOfBit.end() && writes[earlier->second] == write)
        continue;
      for (int64_t bit : llvm::seq(write.offset, write.offset + write.width))
        if (!writerOfBit.try_emplace(bit, writes.size()).second) // (C8)
          return refuse("for element {0}, '{1}' gives bit {2} a second value",
                        element, describeExpr(field), bit);
      writes.push_back(write);
    }
  }
  return writes;
}

/// Refuses writes that leave out a bit of some field under `root`.
static Error requireWritten(ExprAttr root, const Writes &writes,
                            const FormatFacts &facts, int64_t bytes) {
  llvm::BitVector written(bytes * 8);
  for (const Transcoding::Write &write : writes)
    written.set(write.offset, write.offset + write.width);
  for (ExprAttr field : root.getPostOrder()) {
    if (!field.isField())
      continue;
    for (int64_t element : llvm::seq(facts.getElements())) {
      int64_t offset = getOffset(facts, field, element);
      if (written.find_first_unset_in(offset, offset + field.getImmediate()) >=
          0)
        return refuse("for element {0}, nothing is stored in '{1}'", element,
                      describeExpr(field));
    }
  }
  return Error::success();
}

//===----------------------------------------------------------------------===//
// Transcoding
//===----------------------------------------------------------------------===//

LogicalResult
Transcoding::verifyEncoder(function_ref<InFlightDiagnostic()> emitError,
                           int64_t elements, int64_t bytes, ExprAttr value,
                           ArrayRef<ExprAttr> stores) {
  FormatFacts facts(elements);
  for (ExprAttr store : stores)
    if (failed(facts.verify(emitError, bytes, store.getOperand(0))))
      return failure();
  Expected<Assignments> assignments = solveStores(stores);
  if (!assignments)
    return emitError() << toString(assignments.takeError());
  for (Assignment assignment : *assignments)
    if (failed(facts.verify(emitError, bytes, assignment.value)))
      return failure();
  Expected<Writes> writes = place(*assignments, facts);
  if (Error error = writes
                        ? requireWritten(value, *writes, facts, bytes) // (C9)
                        : writes.takeError())
    return emitError() << toString(std::move(error));
  return success();
}

static Transcoding getEmptySpan(FormatAttr source, FormatAttr target) {
  int64_t elements = std::lcm(source.getElements(), target.getElements());
  return {elements,
          elements / source.getElements() * source.getBytes(),
          elements / target.getElements() * target.getBytes(),
          {}};
}

Transcoding Transcoding::getQuantizing(FormatAttr target) {
  MLIRContext *context = target.getContext();
  ExprAttr bits = ExprAttr::getField(/*isSigned=*/true, 32,
                                     ExprAttr::getInteger(context, 0));
  ExprAttr value = ExprAttr::getFromBits(Float32Type::get(context), bits);
  return getRequantizing(FormatAttr::get(context, 1, 4, value, {}), target);
}

Transcoding Transcoding::getRequantizing(FormatAttr source, FormatAttr target) {
  Transcoding span = getEmptySpan(source, target);
  ExprAttr input = repeat(source.getValue(), source, span.elements);
  Assignments assignments = cantFail(solveStores(target.getStores()));
  for (auto &[field, value] : assignments) {
    field = repeat(field, target, span.elements);
    value = repeat(value, target, span.elements, input);
  }
  span.writes = cantFail(place(assignments, FormatFacts(span.elements)));
  return span;
}

/// Copies each byte, whether or not a field covers it.
static Transcoding getCopy(FormatAttr format) {
  Transcoding span = getEmptySpan(format, format);
  for (int64_t bit = 0; bit < span.targetBytes * 8; bit += 8) {
    ExprAttr offset = ExprAttr::getInteger(format.getContext(), bit);
    span.writes.push_back(
        {bit, 8, ExprAttr::getField(/*isSigned=*/false, 8, offset), 0});
  }
  return span;
}

Expected<Transcoding> Transcoding::getLossless(FormatAttr source,
                                               FormatAttr target) {
  if (source == target)
    return getCopy(source);
  Transcoding span = getEmptySpan(source, target);
  FormatFacts facts(span.elements);
  Matcher matcher{facts};
  if (Error error =
          matcher.match(repeat(target.getValue(), target, span.elements),
                        repeat(source.getValue(), source, span.elements)))
    return error;
  for (Assignment assignment : matcher.assignments)
    if (facts.mayOverflow(assignment.value))
      return refuse("'{0}' may not fit in 32 bits",
                    describeExpr(assignment.value));
  if (Error error = place(matcher.assignments, facts).moveInto(span.writes))
    return error;
  // An encoder may store more than `value` reads, for other readers' sake.
  for (ExprAttr store : target.getStores())
    if (Error error =
            requireWritten(repeat(store.getOperand(0), target, span.elements),
                           span.writes, facts, span.targetBytes))
      return error;
  return span;
}

ExprAttr bq::getRepeatedValue(FormatAttr format, int64_t elements) {
  return repeat(format.getValue(), format, elements);
}

/// Returns the one field that bare codes have, or null.
static ExprAttr findLoneField(FormatAttr format) {
  auto fields = llvm::filter_to_vector(format.getValue().getPostOrder(),
                                       std::mem_fn(&ExprAttr::isField));
  return fields.size() == 1 ? fields[0] : nullptr;
}

/// Returns the value with its field at `offset`, unless it has another use for
/// the index.
static ExprAttr moveField(FormatAttr format, ExprAttr offset) {
  auto move = [&](ExprAttr to) {
    return rewrite(format.getValue(), [&](ExprAttr, ExprAttr expr) {
      return expr.isField() ? expr.withOperands(to) : expr;
    });
  };
  MLIRContext *context = format.getContext();
  if (llvm::is_contained(move(ExprAttr::getInteger(context, 0)).getPostOrder(),
                         ExprAttr::getIndex(context)))
    return nullptr;
  return move(offset);
}

FormatAttr bq::getElementFormat(FormatAttr format) {
  if (format.getElements() == 1)
    return format;
  MLIRContext *context = format.getContext();
  if (ExprAttr field = findLoneField(format);
      field && field.getImmediate() <= 8)
    if (ExprAttr value = moveField(format, ExprAttr::getInteger(context, 0)))
      return FormatAttr::get(context, 1, 1, value, {});
  return FormatRegistry::getBuiltin(context).getPlain(
      Float32Type::get(context));
}

FormatAttr bq::getDenseFormat(FormatAttr format) {
  ExprAttr field = findLoneField(format);
  if (format.getElements() != 1 || !field || field.getImmediate() >= 8)
    return format;
  MLIRContext *context = format.getContext();
  int64_t bits = field.getImmediate(), span = std::lcm(bits, 8);
  ExprAttr value =
      moveField(format, apply(Mul, ExprAttr::getIndex(context), bits));
  if (!value)
    return format;
  auto dense = FormatAttr::get(context, span / bits, span / 8, value, {});
  bool isExact =
      !errorToBool(Transcoding::getLossless(format, dense).takeError());
  return isExact ? dense : format;
}
