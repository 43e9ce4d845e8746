//===- Blocks.cpp - What decoders compute between matmuls -----------------===//

#include "Model/Blocks.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <numbers>

using namespace mlir;
using namespace mlir::bq;
using llvm::formatv;
using Args = ArrayRef<Val>;

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

static RankedTensorType getTensorType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

Val bq::getIndex(Emitter &b, unsigned loop) {
  return b.wrap(linalg::IndexOp::create(b, loop));
}

Value DecoderBlocks::build(StringRef spec, ValueRange inputs, Value initial,
                           Type element, ArrayRef<OpFoldResult> sizes,
                           Body body) {
  auto [inputSpec, resultAxes] = spec.split("->");
  auto operandAxes = llvm::to_vector(llvm::split(inputSpec, ','));
  std::string loops = resultAxes.str();
  for (char axis : inputSpec)
    if (axis != ',' && !llvm::is_contained(loops, axis))
      loops += axis;

  Value result = initial;
  if (!initial || !isa<TensorType>(initial.getType())) {
    auto getAxisSize = [&](char axis) {
      for (auto [input, axes] : llvm::zip_equal(inputs, operandAxes))
        if (axes.contains(axis))
          return getSize(input, int64_t(axes.find(axis)));
      return sizes.consume_front();
    };
    result = tensor::EmptyOp::create(
        b, llvm::map_to_vector(resultAxes, getAxisSize), element);
    if (initial)
      result = linalg::FillOp::create(b, initial, result).getResult(0);
  }

  operandAxes.push_back(resultAxes);
  auto maps = llvm::map_to_vector(operandAxes, [&](StringRef axes) {
    return AffineMap::getMultiDimMapWithTargets(
        loops.size(),
        llvm::map_to_vector(
            axes, [&](char axis) { return unsigned(loops.find(axis)); }),
        b.getContext());
  });
  SmallVector iterators(resultAxes.size(), utils::IteratorType::parallel);
  iterators.resize(loops.size(), utils::IteratorType::reduction);
  auto buildBody = [&](OpBuilder &inner, Location, ValueRange arguments) {
    Emitter e(b.getLoc(), inner.getInsertionBlock());
    auto values = llvm::map_to_vector(
        arguments, [&](Value argument) { return e.wrap(argument); });
    linalg::YieldOp::create(e, Value(body(e, values)));
  };
  return linalg::GenericOp::create(b, result.getType(), inputs, result, maps,
                                   iterators, buildBody)
      .getResult(0);
}

Value DecoderBlocks::map(StringRef spec, ValueRange inputs, Body body,
                         ArrayRef<OpFoldResult> sizes, Type element) {
  return build(spec, inputs, nullptr, element ? element : b.getF32Type(), sizes,
               body);
}

Value DecoderBlocks::reduce(StringRef spec, ValueRange inputs, Value initial,
                            Body body, ArrayRef<OpFoldResult> sizes) {
  return build(spec, inputs, initial, getElementTypeOrSelf(initial), sizes,
               body);
}

Value DecoderBlocks::constant(float value) {
  return arith::ConstantOp::create(b, b.getF32FloatAttr(value));
}

OpFoldResult DecoderBlocks::getSize(Value tensor, int64_t axis) {
  return tensor::getMixedSize(b, b.getLoc(), tensor, axis);
}

/// Groups `count` axes from `axis` on, out of `rank`.
static SmallVector<ReassociationIndices> getGroups(int64_t rank, int64_t axis,
                                                   int64_t count) {
  SmallVector<ReassociationIndices> groups;
  for (int64_t next : llvm::seq(rank)) {
    if (next <= axis || next >= axis + count)
      groups.emplace_back();
    groups.back().push_back(next);
  }
  return groups;
}

Value DecoderBlocks::split(Value tensor, int64_t axis,
                           ArrayRef<OpFoldResult> sizes) {
  SmallVector<OpFoldResult> shape;
  for (int64_t next : llvm::seq(getTensorType(tensor).getRank())) {
    if (next == axis)
      llvm::append_range(shape, sizes);
    else
      shape.push_back(getSize(tensor, next));
  }
  return tensor::ExpandShapeOp::create(
      b, getTensorType(tensor).clone(decomposeMixedValues(shape).first), tensor,
      getGroups(std::ssize(shape), axis, std::ssize(sizes)), shape);
}

Value DecoderBlocks::join(Value tensor, int64_t axis) {
  return tensor::CollapseShapeOp::create(
      b, tensor, getGroups(getTensorType(tensor).getRank(), axis, 2));
}

Value DecoderBlocks::slice(Value tensor, int64_t axis, OpFoldResult first,
                           OpFoldResult size) {
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), tensor);
  SmallVector<OpFoldResult> offsets(sizes.size(), b.getIndexAttr(0));
  SmallVector<OpFoldResult> strides(sizes.size(), b.getIndexAttr(1));
  offsets[axis] = first;
  sizes[axis] = size;
  return tensor::ExtractSliceOp::create(b, tensor, offsets, sizes, strides);
}

//===----------------------------------------------------------------------===//
// Norms and activations
//===----------------------------------------------------------------------===//

/// Lets a lowering use a polynomial, which is within a few units of the last
/// place.
template <typename Op>
static Val approximate(Val x) {
  return x.getEmitter().emit<Op>(Value(x), arith::FastMathFlags::afn);
}

Value DecoderBlocks::add(Value matrix, Value addend) {
  if (!addend)
    return matrix;
  return map(getTensorType(addend).getRank() == 1 ? "td,d->td" : "td,td->td",
             {matrix, addend}, [](Emitter &, Args x) { return x[0] + x[1]; });
}

Value DecoderBlocks::normalize(Value x, Value weight, Value bias,
                               double epsilon, bool centers) {
  StringRef row = getTensorType(x).getRank() == 2 ? "t" : "th";
  int64_t size = getTensorType(x).getShape().back();
  std::string toRow = formatv("{0}d->{0}", row);
  if (centers) {
    Value sums = reduce(toRow, x, constant(0),
                        [](Emitter &, Args v) { return v[0] + v[1]; });
    x = map(formatv("{0}d,{0}->{0}d", row).str(), {x, sums},
            [&](Emitter &, Args v) { return v[0] - v[1] / size; });
  }
  Value squares = reduce(toRow, x, constant(0),
                         [](Emitter &, Args v) { return v[0] * v[0] + v[1]; });
  x = map(formatv("{0}d,{0},d->{0}d", row).str(), {x, squares, weight},
          [&](Emitter &e, Args v) {
            Val variance = v[1] / size + v[1].like(epsilon);
            return v[0] * e.emit<math::RsqrtOp>(Value(variance)) * v[2];
          });
  return add(x, bias);
}

static Val applyActivation(Activation activation, Val x) {
  auto timesSigmoid = [&](Val logit) {
    return x / (approximate<math::ExpOp>(logit * -1) + 1);
  };
  if (activation == Activation::SiLU)
    return timesSigmoid(x);
  if (activation == Activation::ErfGELU)
    return x * x.like(0.5) *
           (approximate<math::ErfOp>(x * x.like(std::sqrt(0.5))) + 1);
  // (1 + tanh(y)) / 2 is the sigmoid of 2y.
  return timesSigmoid(x.like(std::sqrt(8 / std::numbers::pi)) *
                      (x + x.like(0.044715) * x * x * x));
}

Value DecoderBlocks::activate(Activation activation, Value x, Value factors) {
  if (!factors)
    return map("td->td", x, [&](Emitter &, Args v) {
      return applyActivation(activation, v[0]);
    });
  return map("td,td->td", {x, factors}, [&](Emitter &, Args v) {
    return applyActivation(activation, v[0]) * v[1];
  });
}

//===----------------------------------------------------------------------===//
// Rotary positions
//===----------------------------------------------------------------------===//

Rotation DecoderBlocks::getRotation(const Rope &rope, Value positions,
                                    Value divisors) {
  Value frequencies = arith::ConstantOp::create(
      b,
      DenseElementsAttr::get(
          RankedTensorType::get(std::ssize(rope.frequencies), b.getF32Type()),
          ArrayRef(llvm::to_vector_of<float>(rope.frequencies))));
  if (divisors)
    frequencies = map("p,p->p", {frequencies, divisors},
                      [](Emitter &, Args v) { return v[0] / v[1]; });
  auto tabulate = [&](auto function) {
    return map("t,p->tp", {positions, frequencies}, [&](Emitter &e, Args v) {
      return e.emit<decltype(function)>(Value(v[0].to(e.f32) * v[1])) *
             v[1].like(rope.magnitude);
    });
  };
  // Both elements of a pair have its cosine, and its sine with opposite signs.
  int64_t pairs = std::ssize(rope.frequencies);
  auto spread = [&](Value table, int64_t signOfFirst) {
    auto body = [&](Emitter &e, Args) {
      Val i = getIndex(e, 1);
      Val pair = rope.pairsNeighbours ? i / 2 : i % pairs;
      Val isFirst = (rope.pairsNeighbours ? i % 2 : i / pairs) < 1;
      Val entry =
          e.emit<tensor::ExtractOp>(table, ValueRange{getIndex(e, 0), pair});
      return select(isFirst, entry * signOfFirst, entry);
    };
    return map("t->td", positions, body, {b.getIndexAttr(2 * pairs)});
  };
  Value cosines = spread(tabulate(math::CosOp()), 1);
  return {cosines, spread(tabulate(math::SinOp()), -1), rope.pairsNeighbours};
}

Value DecoderBlocks::rotate(Value heads, const Rotation &rotation) {
  int64_t size = getTensorType(heads).getShape().back();
  return map("thd,td,td->thd", {heads, rotation.cosines, rotation.sines},
             [&](Emitter &e, Args v) {
               Val i = getIndex(e, 2);
               Val partner = rotation.pairsNeighbours ? i ^ i.like(1)
                                                      : (i + size / 2) % size;
               Val other = e.emit<tensor::ExtractOp>(
                   heads, ValueRange{getIndex(e, 0), getIndex(e, 1), partner});
               return v[0] * v[1] + other * v[2];
             });
}

//===----------------------------------------------------------------------===//
// Experts
//===----------------------------------------------------------------------===//

Routing DecoderBlocks::route(Value logits, int64_t count,
                             bool normalizesChosen) {
  // An expert's rank counts those that beat it, and the lower number wins ties.
  Value zero = arith::ConstantOp::create(b, b.getI32IntegerAttr(0));
  Value ranks =
      reduce("te,tf->te", {logits, logits}, zero, [](Emitter &e, Args v) {
        Val isEarlier = getIndex(e, 2).to(e.i32) < getIndex(e, 1).to(e.i32);
        return v[2] +
               ((v[0] < v[1]) | (isEqual(v[0], v[1]) & isEarlier)).to(e.i32);
      });
  Value experts =
      reduce("te->tk", ranks, zero,
             [](Emitter &e, Args v) {
               return select(isEqual(v[0], getIndex(e, 1).to(e.i32)),
                             getIndex(e, 2).to(e.i32), v[1]);
             },
             {b.getIndexAttr(count)});
  Value chosen = map("tk->tk", experts, [&](Emitter &e, Args v) {
    return e.emit<tensor::ExtractOp>(
        logits, ValueRange{getIndex(e, 0), v[0].to(e.getIndexType())});
  });

  Value greatest =
      reduce("te->t", logits, constant(-INFINITY), [](Emitter &e, Args v) {
        return e.emit<arith::MaximumFOp>(Value(v[0]), Value(v[1]));
      });
  Value totals =
      reduce("te,t->t", {normalizesChosen ? chosen : logits, greatest},
             constant(0), [](Emitter &, Args v) {
               return approximate<math::ExpOp>(v[0] - v[1]) + v[2];
             });
  return {experts,
          map("tk,t,t->tk", {chosen, greatest, totals}, [](Emitter &, Args v) {
            return approximate<math::ExpOp>(v[0] - v[1]) / v[2];
          })};
}

Value DecoderBlocks::repeatRows(Value x, int64_t count) {
  return join(map("td->tkd", x, [](Emitter &, Args v) { return v[0]; },
                  {b.getIndexAttr(count)}),
              0);
}

Value DecoderBlocks::combine(Value outputs, const Routing &routing,
                             Value residual) {
  Value byToken =
      split(outputs, 0, tensor::getMixedSizes(b, b.getLoc(), routing.shares));
  return reduce("tkd,tk->td", {byToken, routing.shares}, residual,
                [](Emitter &, Args v) { return v[0] * v[1] + v[2]; });
}
