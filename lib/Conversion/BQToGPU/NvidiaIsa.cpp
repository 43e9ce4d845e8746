//===- NvidiaIsa.cpp - Tensor cores, and other PTX ------------------------===//

#include "BQToGPU/GpuIsa.h"

#include "bq/Conversion/DeviceModule.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::bq;

static Val getAddress(Bytes place) {
  return place.getAddress().to(place.offset.getEmitter().getI64Type());
}

static Val getPointer(Bytes place) {
  Emitter &b = place.offset.getEmitter();
  bool isShared =
      bool(cast<MemRefType>(place.buffer.getType()).getMemorySpace());
  return b.emit<LLVM::IntToPtrOp>(
      LLVM::LLVMPointerType::get(
          b.getContext(), isShared ? kSharedAddressSpace : kGlobalAddressSpace),
      Value(getAddress(place)));
}

/// Emits PTX that LLVM has no intrinsic for. It replaces the f32 `sums`, and
/// reads the ones that are not null. Its operands are those, then `inputs`.
static void emitAssembly(Emitter &b, const Twine &text,
                         MutableArrayRef<Val> sums = {},
                         ArrayRef<Val> inputs = {}) {
  SmallVector<std::string> constraints(sums.size(), "=f");
  auto operands = llvm::to_vector_of<Value>(inputs);
  for (Val input : inputs)
    constraints.push_back(input.getType() == b.i32 ? "r" : "l");
  for (auto [index, sum] : llvm::enumerate(sums))
    if (sum) {
      constraints.push_back(std::to_string(index));
      operands.push_back(sum);
    }
  constraints.push_back("~{memory}");
  Type result =
      sums.empty() ? Type()
                   : LLVM::LLVMStructType::getLiteral(
                         b.getContext(), SmallVector<Type>(sums.size(), b.f32));
  auto op = LLVM::InlineAsmOp::create(
      b, result, operands, text.str(), llvm::join(constraints, ","),
      /*has_side_effects=*/true, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
      /*operand_attrs=*/nullptr);
  for (auto [index, sum] : llvm::enumerate(sums))
    sum = b.emit<LLVM::ExtractValueOp>(op.getRes(), int64_t(index));
}

static std::string listOperands(int64_t first, int64_t count) {
  auto names = llvm::map_range(llvm::seq(first, first + count), [](int64_t n) {
    return "$" + std::to_string(n);
  });
  return "{" + llvm::join(llvm::to_vector(names), ",") + "}";
}

namespace {

class AmpereUnit : public MatrixUnit {
public:
  Registers multiply(Operands operands, ArrayRef<Val> lhs, ArrayRef<Val> rhs,
                     ArrayRef<Val> sums) const override;
  void startStaged(ArrayRef<Registers> lhs, Bytes rhs, Val lane,
                   MutableArrayRef<Val> sums) const override;
  Val packBF16(Val low, Val high) const override;
  Val permuteBytes(Val low, Val high, Val nibbles) const override {
    Emitter &b = low.getEmitter();
    return callIntrinsic(b, "nvvm.prmt", {low, high, nibbles}, b.i32)[0];
  }
};

/// Four teams multiply together, straight from shared memory.
class HopperUnit : public AmpereUnit {
public:
  void startStaged(ArrayRef<Registers> lhs, Bytes rhs, Val lane,
                   MutableArrayRef<Val> sums) const override;
  void finishStaged(MutableArrayRef<Val> sums) const override {
    emitAssembly(sums.front().getEmitter(), "wgmma.wait_group.sync.aligned 0;",
                 sums);
  }
  void publishStaged(Emitter &b) const override {
    emitAssembly(b, "fence.proxy.async.shared::cta;");
  }
};

class AmpereIsa : public GpuIsa {
public:
  using GpuIsa::GpuIsa;
  const MatrixUnit *getMatrixUnit() const override { return &unit; }
  Val exp2(Val x) const override {
    return callIntrinsic(x.getEmitter(), "nvvm.ex2.approx.ftz", x,
                         x.getType())[0];
  }
  Val decodeByteFloat(Type type, Val word, int64_t byte) const override;
  Val encodeByteFloat(Type type, Val x) const override;
  void startCopy(const Ring &ring, const Ring::Copy &copy) const override;
  void awaitCopy(const Ring &ring, Val turn) const override;

private:
  StringRef getConversion(Type type) const;

  AmpereUnit unit;
};

/// One thread starts a whole copy, and kernels overlap.
class HopperIsa : public AmpereIsa {
public:
  using AmpereIsa::AmpereIsa;
  const MatrixUnit *getMatrixUnit() const override { return &unit; }
  void openRing(const Ring &ring) const override;
  void startCopy(const Ring &ring, const Ring::Copy &copy) const override;
  void awaitCopy(const Ring &ring, Val turn) const override;
  bool hasCopyEngine() const override { return true; }
  void awaitInputs(Emitter &b) const override {
    emitAssembly(b, "griddepcontrol.wait;");
    emitAssembly(b, "griddepcontrol.launch_dependents;");
  }

private:
  HopperUnit unit;
};
} // namespace

Registers AmpereUnit::multiply(Operands operands, ArrayRef<Val> lhs,
                               ArrayRef<Val> rhs, ArrayRef<Val> sums) const {
  StringRef name = operands == Operands::BF16 ? "m16n8k16.row.col.bf16"
                   : operands == Operands::SignedBytes
                       ? "m16n8k32.row.col.s8"
                       : "m16n8k32.row.col.u8.s8";
  return callIntrinsic(lhs.front().getEmitter(), "nvvm.mma." + name,
                       llvm::to_vector(llvm::concat<const Val>(lhs, rhs, sums)),
                       sums.front().getType(), std::ssize(sums));
}

void AmpereUnit::startStaged(ArrayRef<Registers> lhs, Bytes rhs, Val lane,
                             MutableArrayRef<Val> sums) const {
  Emitter &b = lane.getEmitter();
  for (Val &sum : sums)
    sum = sum ? sum : b.constant(b.f32, 0);
  int64_t tiles = std::ssize(sums) / 4 / std::ssize(lhs);
  for (int64_t depth : llvm::seq(std::ssize(lhs.front()) / 4))
    for (int64_t first = 0; first < tiles; first += 2) {
      Registers pair =
          callIntrinsic(b, "nvvm.ldmatrix.sync.aligned.m8n8.x4.b16",
                        getPointer(rhs + lane * kVectorBytes +
                                   getStagedOffset(depth, first, tiles, 0)),
                        b.i32, 4);
      for (int64_t rows : llvm::seq(std::ssize(lhs)))
        for (int64_t tile : llvm::seq(2)) {
          auto own = sums.slice((rows * tiles + first + tile) * 4, 4);
          llvm::copy(multiply(Operands::BF16,
                              ArrayRef(lhs[rows]).slice(depth * 4, 4),
                              ArrayRef(pair).slice(tile * 2, 2), own),
                     own.begin());
        }
    }
}

Val AmpereUnit::packBF16(Val low, Val high) const {
  Emitter &b = low.getEmitter();
  Val pair = callIntrinsic(b, "nvvm.ff2bf16x2.rn", {high, low},
                           VectorType::get(2, b.getBF16Type()))[0];
  return b.emit<LLVM::BitcastOp>(b.i32, Value(pair));
}

void HopperUnit::startStaged(ArrayRef<Registers> lhs, Bytes rhs, Val lane,
                             MutableArrayRef<Val> sums) const {
  Emitter &b = lane.getEmitter();
  int64_t count = std::ssize(sums) / std::ssize(lhs), tiles = count / 4;
  // A staged register is one of PTX's core matrices. In units of 16 bytes, the
  // descriptor has the address of the first, and the distances to the next
  // along the sum and across it.
  constexpr int64_t kUnits = kRegisterBytes / 16;
  Val descriptor = ((rhs.getAddress() & 0x3FFFF) >> 4).to(b.getI64Type()) +
                   (kUnits << 16 | 2 * kUnits << 32);

  // Its operands keep the fence after the instructions that compute them.
  Registers fenced;
  for (const Registers &rows : lhs)
    fenced.append(rows);
  emitAssembly(b, "wgmma.fence.sync.aligned;",
               sums.front() ? sums : MutableArrayRef<Val>(), fenced);
  for (int64_t depth : llvm::seq(std::ssize(lhs.front()) / 4))
    for (int64_t rows : llvm::seq(std::ssize(lhs))) {
      Registers inputs(ArrayRef(lhs[rows]).slice(depth * 4, 4));
      inputs.push_back(descriptor +
                       getStagedOffset<int64_t>(depth, 0, tiles, 0) / 16);
      MutableArrayRef<Val> own = sums.slice(rows * count, count);
      emitAssembly(
          b,
          llvm::formatv("wgmma.mma_async.sync.aligned.m64n{0}k16.f32.bf16.bf16 "
                        "{1}, {2}, ${3}, {4}, 1, 1, 0;",
                        tiles * kColumns, listOperands(0, count),
                        listOperands(count, 4), count + 4, own.front() ? 1 : 0),
          own, inputs);
    }
  emitAssembly(b, "wgmma.commit_group.sync.aligned;");
}

StringRef AmpereIsa::getConversion(Type type) const {
  if (target.capability < 89)
    return "";
  return isa<Float8E4M3FNType>(type) ? "e4m3x2"
         : isa<Float8E5M2Type>(type) ? "e5m2x2"
                                     : "";
}

/// Two neighbours convert with one instruction, which LLVM then shares.
Val AmpereIsa::decodeByteFloat(Type type, Val word, int64_t byte) const {
  StringRef name = getConversion(type);
  if (name.empty())
    return {};
  Emitter &b = word.getEmitter();
  Val halves = callIntrinsic(b, "nvvm." + name + ".to.f16x2.rn",
                             (word >> byte / 2 * 16).to(b.i16),
                             VectorType::get(2, b.getF16Type()))[0];
  return b.emit<vector::ExtractOp>(Value(halves), byte % 2).to(b.f32);
}

Val AmpereIsa::encodeByteFloat(Type type, Val x) const {
  StringRef name = getConversion(type);
  if (name.empty())
    return {};
  Emitter &b = x.getEmitter();
  Val code =
      callIntrinsic(b, "nvvm.ff.to." + name + ".rn", {x.like(0), x}, b.i16)[0]
          .to(b.i32);
  // E5M2 has several NaNs, and every target writes the same one.
  APFloat nan = APFloat::getQNaN(cast<FloatType>(type).getFloatSemantics());
  return select(isEqual(x, x), code,
                code.like(double(nan.bitcastToAPInt().getZExtValue())));
}

void AmpereIsa::startCopy(const Ring &ring, const Ring::Copy &copy) const {
  Emitter &b = copy.turn.getEmitter();
  ring.forEachPiece(copy, [&](Bytes target, Bytes source) {
    callIntrinsic(b, "nvvm.cp.async.cg.shared.global.16",
                  {getPointer(target), getPointer(source)});
  });
  callIntrinsic(b, "nvvm.cp.async.commit.group", {});
}

void AmpereIsa::awaitCopy(const Ring &ring, Val turn) const {
  Emitter &b = turn.getEmitter();
  callIntrinsic(b, "nvvm.cp.async.wait.group",
                turn.like(double(ring.stages - 2)));
  emitBarrier(b);
}

void HopperIsa::openRing(const Ring &ring) const {
  Emitter &b = ring.thread.index.getEmitter();
  b.when(ring.thread.index < 1, [&] {
    for (int64_t turn : llvm::seq(ring.stages))
      emitAssembly(b, "mbarrier.init.shared::cta.b64 [$0], 1;", {},
                   getAddress(ring.getSignal(b.constant(b.i32, double(turn)))));
    unit.publishStaged(b);
  });
}

void HopperIsa::startCopy(const Ring &ring, const Ring::Copy &copy) const {
  Emitter &b = copy.turn.getEmitter();
  b.when((b.index(0) < copy.size) & (ring.thread.index < 1), [&] {
    Val signal = getAddress(ring.getSignal(copy.turn)),
        size = copy.size.to(b.i32);
    int64_t parts = std::ssize(copy.sources);
    emitAssembly(b, "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;",
                 {}, {signal, size * parts});
    for (int64_t part : llvm::seq(parts))
      emitAssembly(
          b,
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
          "[$0], [$1], $2, [$3];",
          {},
          {getAddress(ring.getStage(copy.turn) + ring.bytes / parts * part),
           getAddress(copy.sources[part]), size, signal});
  });
}

void HopperIsa::awaitCopy(const Ring &ring, Val turn) const {
  Emitter &b = turn.getEmitter();
  emitBarrier(b);
  emitAssembly(b,
               "{ .reg .pred done; AGAIN: "
               "mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1; "
               "@!done bra AGAIN; }",
               {}, {getAddress(ring.getSignal(turn)), turn / ring.stages & 1});
}

std::unique_ptr<GpuIsa> bq::createNvidiaIsa(const GpuTarget &target) {
  if (target.capability == 90)
    return std::make_unique<HopperIsa>(target);
  return std::make_unique<AmpereIsa>(target);
}
