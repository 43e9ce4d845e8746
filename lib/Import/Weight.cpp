//===- Weight.cpp - A matrix in a checkpoint ------------------------------===//

#include "bq/Import/Weight.h"

#include "bq/Checkpoint/Errors.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::bq;

InFlightDiagnostic Weight::emitError(MLIRContext *context) const {
  return mlir::emitError(UnknownLoc::get(context),
                         toString(makeTensorError(file, name, "")));
}

LogicalResult PlainWeight::verify(MLIRContext *context) const {
  if (!format)
    return emitError(context)
           << "unknown tensor " << storage
           << "; declare it with --formats, or leave it out with --tensors";
  return success(bool(
      QuantizedType::getChecked([&] { return emitError(context); }, context,
                                rows, columns, format, /*packed=*/false)));
}

Value PlainWeight::emit(ImplicitLocOpBuilder &builder) const {
  return emitFileWeight(builder, name, file, offset, rows, columns, format);
}

FormatAttr PlainWeight::getPlainFormat() const {
  if (!format)
    return nullptr;
  Builder b(format.getContext());
  for (Type type : {b.getF32Type(), b.getF16Type(), b.getBF16Type()})
    if (FormatRegistry::getBuiltin(b.getContext()).getPlain(type) == format)
      return format;
  return nullptr;
}

Value bq::emitFileWeight(ImplicitLocOpBuilder &builder, StringRef name,
                         StringRef file, uint64_t offset, int64_t rows,
                         int64_t columns, FormatAttr format) {
  // Symbolic links stay, since a download cache names its files by them.
  SmallString<128> path = file;
  if (!llvm::sys::fs::make_absolute(path))
    llvm::sys::path::remove_dots(path);
  auto type = QuantizedType::get(builder.getContext(), rows, columns, format,
                                 /*packed=*/false);
  return WeightOp::create(builder, type, name, path, offset);
}

LogicalResult bq::reportFileError(MLIRContext *context, llvm::Error error) {
  if (!error)
    return success();
  return emitError(UnknownLoc::get(context), toString(std::move(error)));
}
