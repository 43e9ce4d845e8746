// bq-compile with one more target, `ssse3`, for x86 CPUs from before AVX2.

#include "bq/Compiler/CompilerMain.h"
#include "bq/Conversion/VectorIsa.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::bq;

/// Calls an intrinsic whose result has the type of `like`.
static Val callIntrinsic(StringRef name, Val like, ValueRange operands) {
  Emitter &b = like.getEmitter();
  return b.wrap(LLVM::CallIntrinsicOp::create(b, like.getType(),
                                              b.getStringAttr(name), operands)
                    .getResult(0));
}

namespace {
/// What it does not override stays portable.
struct Ssse3Isa : VectorIsa {
  void dotTile(const ByteTile &tile, MutableArrayRef<Val> dots) const override {
    // `pmaddubsw` sums two products in 16 bits, and saturates.
    if (2 * tile.maxByte * 127 > INT16_MAX)
      return VectorIsa::dotTile(tile, dots);
    forEachByteProduct(tile, [&](size_t at, int64_t, ArrayRef<Val> weights,
                                 Val activations) {
      Emitter &b = activations.getEmitter();
      Val pairs =
          callIntrinsic("llvm.x86.ssse3.pmadd.ub.sw.128", activations.as(b.i16),
                        {weights[0].as(b.i8), activations.as(b.i8)});
      dots[at] = dots[at] + callIntrinsic("llvm.x86.sse2.pmadd.wd", dots[at],
                                          {pairs, pairs.like(1)});
    });
  }
};
} // namespace

int main(int argc, char **argv) {
  CpuTarget::add("ssse3", /*cpu=*/"core2",
                 [](const CpuTarget &) -> std::unique_ptr<VectorIsa> {
                   return std::make_unique<Ssse3Isa>();
                 });
  return compilerMain(argc, argv);
}
