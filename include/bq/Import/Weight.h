//===- Weight.h - A matrix in a checkpoint ----------------------*- C++ -*-===//

#ifndef BQ_IMPORT_WEIGHT_H
#define BQ_IMPORT_WEIGHT_H

#include "bq/Dialect/BQ/IR/BQTypes.h"
#include "mlir/IR/Builders.h"
#include "llvm/Support/Error.h"

namespace mlir::bq {

/// One tensor, or the codes and scales that together stand for one.
class Weight {
public:
  virtual ~Weight() = default;

  /// Reports an error unless the weight can be emitted. This reads its scales.
  virtual LogicalResult verify(MLIRContext *context) const = 0;

  /// Returns a `!bq.tensor` of `rows` and `columns`.
  virtual Value emit(ImplicitLocOpBuilder &builder) const = 0;

  /// Does to the input of a matmul what the checkpoint says. Rounding it with a
  /// static scale is optional.
  virtual FailureOr<Value> emitInput(ImplicitLocOpBuilder &builder, Value input,
                                     bool round) const {
    return input;
  }

  /// The format, if the weight is just f32, f16 or bf16 numbers.
  virtual FormatAttr getPlainFormat() const { return nullptr; }

  /// Starts an error that names the file and the weight.
  InFlightDiagnostic emitError(MLIRContext *context) const;

  std::string name;
  StringRef file;
  int64_t rows = 0;
  int64_t columns = 0;
  /// How it is stored, for people to read.
  std::string storage;
  /// What it takes in the checkpoint, scales included.
  uint64_t bytes = 0;
  /// A mask or the like, which cannot be emitted and which nobody would miss.
  bool isBuffer = false;
  /// Whether a matmul is wrong without `emitInput`.
  bool needsInput = false;
};

/// A weight that is a single `bq.weight`.
class PlainWeight : public Weight {
public:
  LogicalResult verify(MLIRContext *context) const override;
  Value emit(ImplicitLocOpBuilder &builder) const override;
  FormatAttr getPlainFormat() const override;

  uint64_t offset = 0;
  /// If this is null, `storage` names the type that has no format.
  FormatAttr format;
};

/// A weight that takes the place of another.
class DerivedWeight : public Weight {
public:
  explicit DerivedWeight(std::unique_ptr<Weight> source)
      : Weight(*source), source(std::move(source)) {}

  LogicalResult verify(MLIRContext *context) const override {
    return source->verify(context);
  }
  FailureOr<Value> emitInput(ImplicitLocOpBuilder &builder, Value input,
                             bool round) const override {
    return source->emitInput(builder, input, round);
  }

protected:
  std::unique_ptr<Weight> source;
};

/// Emits a `bq.weight` that holds from any working directory.
Value emitFileWeight(ImplicitLocOpBuilder &builder, StringRef name,
                     StringRef file, uint64_t offset, int64_t rows,
                     int64_t columns, FormatAttr format);

/// Emits `error`, whose text names its file, without a location.
LogicalResult reportFileError(MLIRContext *context, llvm::Error error);

} // namespace mlir::bq

#endif // BQ_IMPORT_WEIGHT_H
