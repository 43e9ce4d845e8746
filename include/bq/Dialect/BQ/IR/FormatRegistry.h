//===- FormatRegistry.h - Formats by name and GGUF id -----------*- C++ -*-===//

#ifndef BQ_DIALECT_BQ_IR_FORMATREGISTRY_H
#define BQ_DIALECT_BQ_IR_FORMATREGISTRY_H

#include "bq/Dialect/BQ/IR/BQAttrs.h"

#include <optional>

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace mlir::bq {

/// What a `bq.declare` op states.
struct NamedFormat {
  StringAttr name;
  std::optional<uint32_t> ggufType;
  FormatAttr format;
};

/// A set of named formats. Copy the built-in one to extend it.
class FormatRegistry {
public:
  static const FormatRegistry &getBuiltin(MLIRContext *context);

  /// Adds the `bq.declare` ops of a module. Reports a name or a GGUF type that
  /// already stands for another format.
  LogicalResult add(ModuleOp module);

  /// Each of these returns null if nothing matches. Names ignore case.
  const NamedFormat *findName(StringRef name) const;
  const NamedFormat *findGgufType(uint32_t type) const;
  const NamedFormat *findFormat(FormatAttr format) const;

  /// The format whose blocks are single floats of this type, or null.
  FormatAttr getPlain(Type type) const;

  ArrayRef<NamedFormat> getFormats() const { return formats; }

private:
  SmallVector<NamedFormat> formats;
};

} // namespace mlir::bq

#endif // BQ_DIALECT_BQ_IR_FORMATREGISTRY_H
