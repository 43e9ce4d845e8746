//===- Addresses.h - A buffer as numbers ------------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_GPUTODEVICE_ADDRESSES_H
#define BQ_LIB_CONVERSION_GPUTODEVICE_ADDRESSES_H

#include "bq/Conversion/Emitter.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::bq {

inline int64_t getElementBytes(Type buffer) {
  Type element = getElementTypeOrSelf(buffer);
  return element.isIndex() ? 8
                           : int64_t(llvm::PowerOf2Ceil(llvm::divideCeil(
                                 element.getIntOrFloatBitWidth(), 8)));
}

/// The address that a buffer's offset counts from.
inline Val getBaseAddress(Emitter &b, Value buffer) {
  return b.wrap(memref::ExtractAlignedPointerAsIndexOp::create(b, buffer));
}

/// These count elements, and are constants where the type has them.
struct Strided {
  static Strided get(Emitter &b, Value buffer) {
    auto op = memref::ExtractStridedMetadataOp::create(b, buffer);
    auto wrap = [&](OpFoldResult number) {
      std::optional<int64_t> known = getConstantIntValue(number);
      return known ? b.index(*known) : b.wrap(cast<Value>(number));
    };
    return {wrap(op.getConstifiedMixedOffset()),
            llvm::map_to_vector(op.getConstifiedMixedSizes(), wrap),
            llvm::map_to_vector(op.getConstifiedMixedStrides(), wrap)};
  }

  Val offset;
  SmallVector<Val> sizes, strides;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_GPUTODEVICE_ADDRESSES_H
