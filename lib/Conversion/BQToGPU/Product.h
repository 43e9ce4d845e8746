//===- Product.h - How a team multiplies one step ---------------*- C++ -*-===//
//
// A team multiplies 32 rows of weights by a tile of tokens. The activations are
// first *prepared*: rounded, and laid out as the product will read them.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_CONVERSION_BQTOGPU_PRODUCT_H
#define BQ_LIB_CONVERSION_BQTOGPU_PRODUCT_H

#include "BQToGPU/Octets.h"

namespace mlir::bq {

class GpuProduct {
public:
  /// A token's sums for the thread's four rows.
  struct Result {
    Val token;
    Registers rows;
  };

  /// Where a step's prepared activations are. The kernel needs no results for
  /// the tokens after `lastToken`.
  struct Activations {
    Bytes step;
    Val lastToken;
  };

  explicit GpuProduct(int64_t tokens) : tokens(tokens) {}
  virtual ~GpuProduct() = default;

  /// The size of a step's prepared activations.
  virtual int64_t getStepBytes() const = 0;
  /// Prepares a token's octet of f32s. All of a quad calls this together.
  virtual void prepare(ArrayRef<Val> octet, Val token, Val quarter,
                       Bytes step) const = 0;

  /// The number of f32 sums that a thread keeps, which start from zero.
  virtual int64_t getSumCount() const = 0;
  virtual void multiply(Octets &weights, Activations activations,
                        const Thread &thread,
                        MutableArrayRef<Val> sums) const = 0;
  /// Waits until `multiply` is done with the sums and the activations.
  virtual void settle(MutableArrayRef<Val> sums) const {}
  /// A token may lie past the tile, and its result is then to be dropped.
  virtual SmallVector<Result> finish(ArrayRef<Val> sums,
                                     const Thread &thread) const = 0;

  const int64_t tokens;
};

/// Why the matrix unit cannot multiply a format in a precision, or nothing.
std::string explainFloatProduct(const GpuIsa &isa, const OctetLayout &layout,
                                Precision precision);

/// With `isStaged`, the activations are read from shared memory.
std::unique_ptr<GpuProduct> createProduct(const GpuIsa &isa,
                                          const OctetLayout &layout,
                                          Precision precision, int64_t tokens,
                                          bool isStaged);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOGPU_PRODUCT_H
