//===- Entry.h - A function as C sees it ------------------------*- C++ -*-===//

#ifndef BQ_LIB_COMPILER_ENTRY_H
#define BQ_LIB_COMPILER_ENTRY_H

#include "ModelInterface.h"
#include "bq/Runtime/Interface.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace mlir::bq {

class DeviceCode;

struct Operand {
  bool isIntegerScalar() const {
    return isScalar && elementKind != BQRT_FLOAT &&
           elementKind != BQRT_BFLOAT && !isCache();
  }
  bool isCache() const { return elementKind == BQRT_CACHE; }
  /// C has no 16-bit floats, so those are passed as their bits.
  bool isNativeFloat() const {
    return elementKind == BQRT_FLOAT && elementBytes >= sizeof(float);
  }
  /// The positions in `shape` that hold `BQRT_DYNAMIC`.
  SmallVector<unsigned> getDynamicDims() const;

  BQRTElementKind elementKind;
  unsigned elementBytes;
  SmallVector<int64_t> shape;
  /// C passes a scalar input by value, and a tensor of rank 0 by address.
  bool isScalar;
  /// The type in the IR, for the header's reader.
  std::string description;
  /// Tells one type of cache from another.
  int64_t cacheIdentity = 0;
};

/// A parameter of an exported C function.
struct Parameter {
  enum Kind : uint8_t { Context, Scalar, Buffer, Size, Shape };

  Kind kind;
  unsigned operand = 0;
  unsigned dim = 0;
};

struct Entry {
  SmallVector<Parameter> getCallParameters() const;
  SmallVector<Parameter> getShapeQueryParameters() const;
  bool hasShapeQuery() const;
  bool isInput(unsigned operand) const { return operand < numInputs; }

  /// The name in the source.
  std::string name;
  /// Follows the library's prefix in the exported name.
  std::string identifier;
  /// The name of the lowered function.
  std::string symbol;
  unsigned numInputs = 0;
  /// The inputs, then the results.
  SmallVector<Operand, 2> operands;
};

/// All that a library's header and tables are made from.
struct LibraryInterface {
  std::string getExportedName(const Twine &identifier) const;

  std::string prefix;
  std::vector<Entry> entries;
  std::optional<ModelInterface> model;
  std::string cpuFeatures;
  bool threadPool = false;
  /// Null unless the target is a GPU.
  const DeviceCode *device = nullptr;
  bool hasStreams = false;
  std::string weightsName;
  uint64_t arenaBytes = 0;
  std::array<uint64_t, 2> weightsIdentity{};
};

/// Follows an entry's identifier in the name of its shape query.
inline constexpr char kShapeQuerySuffix[] = "_shape";

/// Whether C ever holds a cache.
bool passesCaches(ArrayRef<Entry> entries);

/// Describes each public function, or reports one that C cannot call.
FailureOr<std::vector<Entry>> describeEntries(ModuleOp module,
                                              StringRef target);

/// Replaces each character that cannot be part of a C identifier with `_`.
std::string sanitizeIdentifier(StringRef name);

} // namespace mlir::bq

#endif // BQ_LIB_COMPILER_ENTRY_H
