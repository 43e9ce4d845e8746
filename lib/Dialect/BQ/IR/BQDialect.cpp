//===- BQDialect.cpp - The bq dialect -------------------------------------===//

#include "bq/Dialect/BQ/IR/BQDialect.h"

#include "FormatSyntax.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::bq;

#include "bq/Dialect/BQ/IR/BQDialect.cpp.inc"

namespace {

/// Prints each cache type and each user's format once, as an alias.
struct AliasInterface : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attr, raw_ostream &os) const final {
    auto format = dyn_cast<FormatAttr>(attr);
    if (!format || getBuiltinName(format))
      return AliasResult::NoAlias;
    os << "format";
    return AliasResult::OverridableAlias;
  }

  AliasResult getAlias(Type type, raw_ostream &os) const final {
    if (!isa<CacheType>(type))
      return AliasResult::NoAlias;
    os << "cache";
    return AliasResult::OverridableAlias;
  }
};

struct AlwaysInline : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

/// Attributes and types are stored as their text, so the version covers that
/// text and the ops' properties.
struct BytecodeInterface : BytecodeDialectInterface {
  explicit BytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  static constexpr uint64_t kVersion = 1;

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version > kVersion) {
      reader.emitError() << "the bytecode has version " << version
                         << " of the bq dialect, but this build reads up to "
                         << kVersion;
      return nullptr;
    }
    return std::make_unique<DialectVersion>();
  }
};

} // namespace

void BQDialect::initialize() {
  registerAttributes();
  registerTypes();
  addOperations<
#define GET_OP_LIST
#include "bq/Dialect/BQ/IR/BQOps.cpp.inc"
      >();
  addInterfaces<AliasInterface, BytecodeInterface, AlwaysInline>();
}
