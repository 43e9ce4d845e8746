//===- GpuIsa.cpp - What differs between GPUs -----------------------------===//

#include "BQToGPU/GpuIsa.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::bq;

Registers bq::callIntrinsic(Emitter &b, const Twine &name,
                            ArrayRef<Val> operands, Type result,
                            int64_t count) {
  if (count > 1)
    result = LLVM::LLVMStructType::getLiteral(b.getContext(),
                                              SmallVector<Type>(count, result));
  auto call = LLVM::CallIntrinsicOp::create(
      b, result ? TypeRange(result) : TypeRange(),
      b.getStringAttr("llvm." + name), llvm::to_vector_of<Value>(operands),
      LLVM::FastmathFlagsAttr::get(b.getContext(), {}));
  if (count == 1)
    return {b.wrap(call.getResults())};
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t field) {
    return b.emit<LLVM::ExtractValueOp>(call.getResults(), field);
  });
}

Val GpuIsa::exchange(Val value, int32_t mask) const {
  Emitter &b = value.getEmitter();
  return b.wrap(
      gpu::ShuffleOp::create(b, value, b.constant(b.i32, mask),
                             b.constant(b.i32, double(target.subgroupSize)),
                             gpu::ShuffleMode::XOR)
          .getShuffleResult());
}

Val GpuIsa::reduceQuad(Val value, function_ref<Val(Val, Val)> combine) const {
  for (int32_t mask : {1, 2})
    value = combine(value, exchange(value, mask));
  return value;
}

Val GpuIsa::scatterSums(ArrayRef<Val> values, Val quarter) const {
  // Each round keeps half of the values, and sends the others.
  auto halve = [&](Val first, Val second, int32_t mask) {
    Val keepsFirst = isEqual(quarter & mask, quarter.like(0));
    Val kept = select(keepsFirst, first, second);
    return kept + exchange(select(keepsFirst, second, first), mask);
  };
  Val low = halve(values[0], values[1], 1);
  return halve(low, halve(values[2], values[3], 1), 2);
}

Val GpuIsa::exp2(Val x) const {
  return x.getEmitter().emit<math::Exp2Op>(Value(x), arith::FastMathFlags::afn);
}

void Ring::forEachPiece(const Copy &copy,
                        function_ref<void(Bytes, Bytes)> move) const {
  Val own = thread.index * kVectorBytes;
  int64_t part = bytes / std::ssize(copy.sources);
  for (int64_t first = 0; first < part; first += threads * kVectorBytes)
    own.getEmitter().when(own + first < copy.size, [&] {
      for (auto [index, source] : llvm::enumerate(copy.sources))
        move(getStage(copy.turn) + own + (int64_t(index) * part + first),
             source + own + first);
    });
}

void GpuIsa::startCopy(const Ring &ring, const Ring::Copy &copy) const {
  ring.forEachPiece(copy, [](Bytes target, Bytes source) {
    target.store(source.loadWords(kVectorBytes));
  });
}

void GpuIsa::awaitCopy(const Ring &, Val turn) const {
  emitBarrier(turn.getEmitter());
}

namespace {
class AmdIsa : public GpuIsa {
public:
  using GpuIsa::GpuIsa;

  /// On gfx942, the instruction's fp8 is the one without a negative zero.
  Val decodeByteFloat(Type type, Val word, int64_t byte) const override {
    if (!isa<Float8E4M3FNUZType>(type))
      return {};
    Emitter &b = word.getEmitter();
    return callIntrinsic(b, "amdgcn.cvt.f32.fp8",
                         {word, word.like(double(byte))}, b.f32)[0];
  }
};
} // namespace

std::unique_ptr<GpuIsa> GpuIsa::get(const GpuTarget &target) {
  if (target.api == GpuTarget::Api::Cuda)
    return createNvidiaIsa(target);
  if (target.api == GpuTarget::Api::Rocm)
    return std::make_unique<AmdIsa>(target);
  return std::make_unique<GpuIsa>(target);
}
