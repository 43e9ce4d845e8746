//===- CachePanel.cpp - Keys and values inside a panel --------------------===//

#include "BQToVector/CachePanel.h"

#include "Emit/Indexing.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::bq;

Val PanelPart::loadScales(Address panel, Val firstToken) const {
  if (!storage.getScaled())
    return {};
  return (panel + offset + firstToken * 4)
      .load(firstToken.getEmitter().f32, kernel.isa.getLanes());
}

static PanelPart getPart(KernelLibrary &library, Location location,
                         const Twine &operation, StorageAttr storage,
                         int64_t offset) {
  // The packer is fastest if it may read on into one more row.
  auto type = QuantizedType::get(storage.getContext(), kPanelRows + 1,
                                 storage.getPaddedSize(), storage.getFormat(),
                                 /*packed=*/false);
  return {storage, library.describe(location, operation, type), offset};
}

CachePanel::CachePanel(KernelLibrary &library, Location location,
                       const Twine &operation, CacheType type)
    : keys(getPart(library, location, operation, type.getKeys(), 0)),
      values(getPart(library, location, operation, type.getValues(),
                     keys.getEnd())) {}

Matrix bq::getHeadRows(Emitter &b, Value buffer) {
  return {memref::CollapseShapeOp::create(
      b, buffer, ArrayRef<ReassociationIndices>{{0, 1, 2}, {3}})};
}

Val bq::countFrom(Val first, int64_t lanes) {
  Emitter &b = first.getEmitter();
  return first.to(b.i32) + b.constant(b.getI32VectorAttr(
                               llvm::to_vector(llvm::seq(int32_t(lanes)))));
}

Val bq::isWithin(Val position, Val begin, Val end) {
  Emitter &b = position.getEmitter();
  Val operands[] = {position - begin.to(b.i32), (end - begin).to(b.i32)};
  unifyShapes(operands);
  return isBelow(operands[0], operands[1]);
}

namespace {

class VectorCacheKernels : public CacheKernels {
public:
  explicit VectorCacheKernels(KernelLibrary &library) : library(library) {}

  int64_t getPanelBytes(CacheType type) override {
    return CachePanel(library, UnknownLoc::get(type.getContext()), "", type)
        .getBytes();
  }
  void store(ImplicitLocOpBuilder &builder, CacheTransfer transfer) override {
    call(builder, "cache.store", transfer, emitCacheStore);
  }
  void load(ImplicitLocOpBuilder &builder, CacheTransfer transfer) override {
    call(builder, "cache.load", transfer, emitCacheLoad);
  }
  void attend(ImplicitLocOpBuilder &builder, Attention op) override {
    call(builder, "attention." + stringifyPrecision(op.precision), op,
         emitAttention,
         llvm::formatv("{0} {1} {2}", op.causal, op.window,
                       llvm::bit_cast<uint32_t>(op.softcap)));
  }

private:
  /// Passes the operands that a request has to a kernel, whose own copy of the
  /// request then holds its arguments.
  template <typename Request>
  void call(ImplicitLocOpBuilder &builder, const Twine &operation,
            Request request,
            void (*emit)(const CachePanel &, const Request &, Emitter &),
            std::string variant = "") {
    SmallVector<Value *> present;
    for (Value *operand : request.getOperands()) {
      variant += *operand ? '+' : '-';
      if (*operand)
        present.push_back(operand);
    }
    CachePanel panel(library, builder.getLoc(), operation, request.cache.type);
    library.call(
        builder, panel.keys.kernel,
        llvm::to_vector(llvm::make_pointee_range(present)),
        [&](Emitter &b, ValueRange arguments) {
          for (auto [operand, argument] : llvm::zip_equal(present, arguments))
            *operand = argument;
          emit(panel, request, b);
        },
        variant + debugString(request.cache.type));
  }

  KernelLibrary &library;
};

} // namespace

std::unique_ptr<CacheKernels> bq::createCacheKernels(KernelLibrary &library) {
  return std::make_unique<VectorCacheKernels>(library);
}
