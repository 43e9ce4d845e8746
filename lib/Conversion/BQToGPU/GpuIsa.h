//===- GpuIsa.h - What differs between GPUs ---------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOGPU_GPUISA_H
#define BQ_LIB_CONVERSION_BQTOGPU_GPUISA_H

#include "BQToGPU/Threads.h"
#include "bq/Target/GpuTarget.h"

namespace mlir::bq {

/// Matrix instructions, with the fragments of PTX's `mma.m16n8k16` for bf16 and
/// `mma.m16n8k32` for bytes. Of a product's left operand, quad `q` of a team
/// holds rows `q` and `q + 8`; of the right, column `q`. Each thread of the
/// quad has two registers of each, for the same positions of the sum. Quarter
/// `t` gets columns `2t` and `2t + 1` of its quad's two rows of the result.
class MatrixUnit {
public:
  enum class Operands : uint8_t { BF16, SignedBytes, UnsignedBySignedBytes };

  static constexpr int64_t kRows = 16, kColumns = 8;
  /// What a team holds in one register.
  static constexpr int64_t kRegisterBytes = kTeamSize * 4;

  virtual ~MatrixUnit() = default;

  /// `lhs` alternates between the two rows. Bytes sum in i32, and bf16 in f32.
  virtual Registers multiply(Operands operands, ArrayRef<Val> lhs,
                             ArrayRef<Val> rhs, ArrayRef<Val> sums) const = 0;

  /// Where a register of a right operand is staged in shared memory, given its
  /// position `depth` along the sum and its place among `tiles` side by side.
  template <typename Index>
  static Index getStagedOffset(Index depth, Index tile, int64_t tiles,
                               int64_t word) {
    return ((depth * tiles + tile) * 2 + word) * kRegisterBytes;
  }

  /// Starts to multiply bf16 fragments by staged ones. Each of `lhs` is a tile
  /// of rows, with four registers for each depth. `sums` has four for each tile
  /// of rows and then of columns; null ones start from zero. Four teams must
  /// call this together, and `finishStaged` before they use the sums.
  virtual void startStaged(ArrayRef<Registers> lhs, Bytes rhs, Val lane,
                           MutableArrayRef<Val> sums) const = 0;
  virtual void finishStaged(MutableArrayRef<Val> sums) const {}
  /// Comes between writing staged operands and the barrier that shares them.
  virtual void publishStaged(Emitter &b) const {}

  /// Rounds two f32s to the halves of an i32.
  virtual Val packBF16(Val low, Val high) const = 0;
  /// Byte `i` of the result is the one of these eight that nibble `i` names.
  virtual Val permuteBytes(Val low, Val high, Val nibbles) const = 0;
};

/// Buffers at the start of workgroup memory, which the turns of a loop use in
/// rotation. A turn is an i32.
struct Ring {
  /// Each source has an equal part of the turn's buffer, and gives `size`
  /// bytes. If that is not positive, nothing is copied, and the turn never
  /// comes.
  struct Copy {
    Val turn;
    SmallVector<Bytes, 2> sources;
    Val size;
  };

  static int64_t getTotalBytes(int64_t stages, int64_t bytes) {
    return stages * (bytes + kSignalBytes);
  }
  Bytes getStage(Val turn) const {
    return thread.shared + getSlot(turn) * bytes;
  }
  /// A word for the target's own use.
  Bytes getSignal(Val turn) const {
    return thread.shared + getSlot(turn) * kSignalBytes + stages * bytes;
  }
  Val getSlot(Val turn) const {
    return (turn % stages).to(thread.index.getType());
  }
  /// Spreads a copy over the threads, in pieces of `kVectorBytes`.
  void forEachPiece(const Copy &copy,
                    function_ref<void(Bytes target, Bytes source)> move) const;

  static constexpr int64_t kSignalBytes = 8;
  const Thread &thread;
  int64_t threads, stages, bytes;
};

/// The defaults serve any GPU.
class GpuIsa {
public:
  static std::unique_ptr<GpuIsa> get(const GpuTarget &target);

  explicit GpuIsa(const GpuTarget &target) : target(target) {}
  virtual ~GpuIsa() = default;

  virtual const MatrixUnit *getMatrixUnit() const { return nullptr; }

  /// Gives the value of the quarter whose number differs by the bits `mask`.
  Val exchange(Val value, int32_t mask) const;
  Val reduceQuad(Val value, function_ref<Val(Val, Val)> combine) const;
  /// Gives quarter `t` the sum of the quad's `values[t]`.
  Val scatterSums(ArrayRef<Val> values, Val quarter) const;

  /// Within a few ulp, except that a subnormal result may be zero.
  virtual Val exp2(Val x) const;

  /// These give null where the hardware has no conversion for the 8-bit `type`.
  virtual Val decodeByteFloat(Type type, Val word, int64_t byte) const {
    return {};
  }
  virtual Val encodeByteFloat(Type type, Val x) const { return {}; }

  /// A whole workgroup calls these.
  /// `awaitCopy` is also a barrier, and comes after the copies of `stages - 1`
  /// turns from its own on.
  virtual void openRing(const Ring &ring) const {}
  virtual void startCopy(const Ring &ring, const Ring::Copy &copy) const;
  virtual void awaitCopy(const Ring &ring, Val turn) const;
  /// Whether a copy costs the threads nothing, whatever its size.
  virtual bool hasCopyEngine() const { return false; }
  /// A kernel may start while the one before it still runs, though all earlier
  /// ones have ended. Its threads call this before they write to device memory,
  /// or read what that kernel writes.
  virtual void awaitInputs(Emitter &b) const {}

  const GpuTarget target;
};

std::unique_ptr<GpuIsa> createNvidiaIsa(const GpuTarget &target);

Registers callIntrinsic(Emitter &b, const Twine &name, ArrayRef<Val> operands,
                        Type result = {}, int64_t count = 1);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOGPU_GPUISA_H
