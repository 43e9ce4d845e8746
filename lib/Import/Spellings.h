//===- Spellings.h - What a tensor is, by its name --------------*- C++ -*-===//

#ifndef BQ_LIB_IMPORT_SPELLINGS_H
#define BQ_LIB_IMPORT_SPELLINGS_H

#include "bq/Checkpoint/Safetensors.h"
#include "mlir/Support/LLVM.h"

namespace mlir::bq {

enum class Role : uint8_t {
  /// Floats, or codes that are stored under the weight's own name.
  Weight,
  PackedCodes,
  /// Codes with an extra dimension for the bytes of a block.
  Blocks,
  Scale,
  GlobalScale,
  GlobalDivisor,
  ZeroPoint,
  Groups,
  Shape,
  InputScale,
  InputDivisor,
  InputZeroPoint,
  InputMultiplier,
  // What bitsandbytes adds.
  State,
  Table,
  NestedScale,
  NestedTable,
  Bias,
  Unknown,

  // The rest belong to an attention module.
  KeyScale,
  ValueScale,
  JointScale,
  /// The scale of queries or of probabilities, which are never rounded to fp8.
  ProductScale,
  CacheOffset,
};

/// What messages call a tensor with this role.
StringRef describeRole(Role role);

/// Whether a tensor has floats of 16 bits or more.
bool isWideFloat(const SafeTensor &tensor);

struct Part {
  const SafeTensor *tensor;
  Role role;
  /// Whether unrelated tensors have such names too, so that the role holds only
  /// beside codes.
  bool isCommonName;
};

/// The tensors whose names differ only in the spelling of their roles.
struct Module {
  const SafeTensor *find(Role role) const;
  /// Returns an error if two tensors have the same role.
  llvm::Error checkDistinct() const;
  /// The last segment of the name.
  StringRef getLeaf() const { return name.substr(name.rfind('.') + 1); }
  std::string getWeightName() const {
    return name.empty() ? "weight" : name.str() + ".weight";
  }

  StringRef name;
  SmallVector<Part, 2> parts;
};

struct Modules {
  /// Both are in the order of their first tensors.
  std::vector<Module> ordinary, attention;
};

Modules groupByModule(ArrayRef<const SafeTensor *> tensors);

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_SPELLINGS_H
