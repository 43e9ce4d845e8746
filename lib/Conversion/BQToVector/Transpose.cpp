//===- Transpose.cpp - Transposes vectors ---------------------------------===//

#include "BQToVector/Transpose.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::bq;

void bq::transpose(MutableArrayRef<Val> vectors) {
  Emitter &b = vectors.front().getEmitter();
  auto size = int64_t(vectors.size());
  // Swapping the largest blocks first leaves the most shuffles dead when only
  // the first few results are used.
  for (int64_t block = size / 2; block > 0; block /= 2) {
    SmallVector<int64_t> evenBlocks, oddBlocks;
    for (int64_t lane : llvm::seq(size)) {
      evenBlocks.push_back(lane & block ? size + lane - block : lane);
      oddBlocks.push_back(evenBlocks.back() + block);
    }
    for (int64_t index : llvm::seq(size)) {
      if (index & block)
        continue;
      Val first = vectors[index], second = vectors[index + block];
      vectors[index] = b.emit<vector::ShuffleOp>(first, second, evenBlocks);
      vectors[index + block] =
          b.emit<vector::ShuffleOp>(first, second, oddBlocks);
    }
  }
}
