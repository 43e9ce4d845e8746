//===- RandomWeights.h - Valid weights in any format ------------*- C++ -*-===//

#ifndef BQ_TOOLS_BQ_BENCH_RANDOMWEIGHTS_H
#define BQ_TOOLS_BQ_BENCH_RANDOMWEIGHTS_H

#include "bq/Dialect/BQ/IR/BQAttrs.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace mlir::bq::bench {

/// An endless sequence of blocks, drawn from a pool whose values are known.
/// Their bits are random, except that stored floats are of moderate size.
class RandomWeights {
public:
  /// Fails if random blocks do not decode to finite values.
  static llvm::Expected<RandomWeights> create(FormatAttr format);

  /// Encodes the first `elements` elements, a whole number of blocks.
  std::vector<uint8_t> getBytes(int64_t elements) const;

  /// The dot product of `x` and the blocks from element `first` on.
  double dot(int64_t first, ArrayRef<float> x) const;

  double getValue(int64_t element) const;

private:
  explicit RandomWeights(FormatAttr format);

  /// The place in the pool of a block of the sequence.
  int64_t pick(int64_t block) const;

  int64_t blockElements;
  int64_t blockBytes;
  int64_t poolBlocks;
  std::vector<uint8_t> poolBytes;
  std::vector<float> poolValues;
};

} // namespace mlir::bq::bench

#endif // BQ_TOOLS_BQ_BENCH_RANDOMWEIGHTS_H
