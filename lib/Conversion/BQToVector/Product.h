//===- Product.h - The arithmetic of one matmul step ------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_PRODUCT_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_PRODUCT_H

#include "BQToVector/StepReader.h"
#include "bq/Analysis/NormalForm.h"

namespace mlir::bq {

/// Multiplies 32 columns of weights and activations. The loops around it know
/// nothing of precision. Each result gets the same operations in the same order
/// whatever its tile, so it does not depend on the batch or the threads.
class Product {
public:
  virtual ~Product() = default;

  virtual StringRef getName() const = 0;
  virtual Schedule getSchedule() const = 0;

  /// The size of what `storeActivations` writes for one token.
  virtual int64_t getRecordBytes() const = 0;
  /// Rounds a `vector<32xf32>`.
  virtual void storeActivations(Val values, Address record) const = 0;

  virtual int64_t getOperandCount() const = 0;
  /// Decodes operands as they are asked for, while `reader` lives.
  virtual WeightOperands decode(StepReader &reader) const = 0;

  /// Updates `sums[token * strips.size() + strip]`.
  virtual void accumulate(ArrayRef<WeightOperands> strips,
                          ArrayRef<Address> records,
                          MutableArrayRef<Val> sums) const = 0;
};

/// Multiplies int8 activations by the weights' integer codes.
std::unique_ptr<Product> createIntegerProduct(const VectorIsa &isa,
                                              IntegerForm form);

/// Returns the codes and the scale of a `vector<32xf32>`, all as f32.
std::pair<Val, Val> quantizeStep(Val values);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_PRODUCT_H
