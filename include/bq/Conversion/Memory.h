//===- Memory.h - Loads and stores in kernels -------------------*- C++ -*-===//

#ifndef BQ_CONVERSION_MEMORY_H
#define BQ_CONVERSION_MEMORY_H

#include "bq/Conversion/Emitter.h"

namespace mlir::bq {

inline constexpr int64_t kCacheLine = 64;

/// An address in a flat buffer of bytes. Accesses need no alignment.
struct Address {
  static Address allocateOnStack(Emitter &b, int64_t bytes);

  Address operator+(Val bytes) const { return {buffer, offset + bytes}; }
  Address operator+(int64_t bytes) const { return {buffer, offset + bytes}; }

  Val load(Type element, int64_t length) const;
  Val loadScalar(Type type) const;
  void store(Val value) const;

  /// Asks for the cache line. `soon` brings it all the way to the first level.
  void prefetch(bool soon) const;

  Value buffer;
  Val offset;
};

/// Keeps LLVM from moving loads and prefetches across this point.
void keepMemoryOrder(Emitter &b);
/// Makes an x86 compute a vector at this point, among other such points.
Val keepInOrder(Val vector);

/// A flat buffer on the heap, which only code outside tasks may ask for.
Value allocateScratch(Type element, Val count);

/// A row-major matrix with a static number of columns. Accesses start at a
/// multiple of their length, and skip what lies past the end of the row.
struct Matrix {
  Type getElementType() const {
    return cast<MemRefType>(buffer.getType()).getElementType();
  }

  /// A 1-D buffer is read with a null `row`.
  Val load(Val row, Val column, int64_t length) const;
  void store(Val row, Val column, Val values) const;
  /// Brings elements, which need not exist, into the second-level cache.
  void prefetch(Val row, Val column, int64_t length) const;

  Value buffer;
};

} // namespace mlir::bq

#endif // BQ_CONVERSION_MEMORY_H
