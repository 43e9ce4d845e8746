//===- Threads.h - What the threads of a kernel do --------------*- C++ -*-===//
//
// Kernels have one dimension. Four adjacent threads are a *quad*, which can
// exchange values on any GPU, and 32 are a *team*, which is a warp on NVIDIA's.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_CONVERSION_BQTOGPU_THREADS_H
#define BQ_LIB_CONVERSION_BQTOGPU_THREADS_H

#include "Emit/Indexing.h"

namespace mlir::bq {

inline constexpr int64_t kQuadSize = 4;
inline constexpr int64_t kTeamSize = 32;
/// The widest access to memory.
inline constexpr int64_t kVectorBytes = 16;

using Registers = SmallVector<Val>;

/// A place in a flat buffer of bytes, in device or workgroup memory.
struct Bytes {
  Bytes operator+(Val distance) const { return {buffer, offset + distance}; }
  Bytes operator+(int64_t distance) const {
    return {buffer, offset + distance};
  }

  /// The place must be aligned to the size of the access, up to `kVectorBytes`.
  Registers load(Type element, int64_t count) const;
  void store(ArrayRef<Val> values) const;

  /// These move `size` bytes as little-endian i32s. The place must be aligned
  /// to the largest power of two that divides `size`, up to `kVectorBytes`.
  Registers loadWords(int64_t size) const;
  void storeWords(ArrayRef<Val> words, int64_t size) const;

  /// The address as an index, for an instruction that takes one.
  Val getAddress() const;

  Value buffer;
  Val offset;
};

/// A row of a buffer of f32, f16 or bf16, whose last size is static. A run
/// starts at a multiple of its length, and ends by column `reach`. What lies
/// past the row reads as zero, and is not written.
struct FloatRow {
  Registers load(Val column, int64_t count) const;
  void store(Val column, ArrayRef<Val> values) const;

  Value buffer;
  SmallVector<Val, 4> indices;
  int64_t reach;
};

struct Thread {
  Val getTeam() const { return index / kTeamSize; }
  Val getLane() const { return index % kTeamSize; }
  /// The quad's place in its team, and the thread's in its quad.
  Val getQuad() const { return getLane() / kQuadSize; }
  Val getQuarter() const { return index % kQuadSize; }

  Val group, index;
  Bytes shared;
};

/// Takes the digits of an index in a mixed radix, the lowest first.
class Digits {
public:
  explicit Digits(Val number) : rest(number) {}

  template <typename Radix>
  Val take(Radix radix) {
    return std::exchange(rest, rest / radix) % radix;
  }
  Val takeRest() const { return rest; }

private:
  Val rest;
};

/// Waits for the whole workgroup, and orders its accesses to shared memory.
void emitBarrier(Emitter &b);

inline Val divideCeil(Val lhs, int64_t rhs) { return (lhs + (rhs - 1)) / rhs; }
Val multiplyAdd(Val lhs, Val rhs, Val addend);
/// Ignores a NaN.
Val maxNumber(Val lhs, Val rhs);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOGPU_THREADS_H
