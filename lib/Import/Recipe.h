//===- Recipe.h - How a module's tensors make its weight --------*- C++ -*-===//

#ifndef BQ_LIB_IMPORT_RECIPE_H
#define BQ_LIB_IMPORT_RECIPE_H

#include "Conventions.h"
#include "Spellings.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Import/Weight.h"

namespace mlir::bq {
class FormatRegistry;

/// A tensor that is read as a matrix of bare codes.
struct Codes {
  /// The shape in bytes that `packing` gives the tensor.
  int64_t getStoredRows() const { return tensor->data.size() / rowBytes; }

  const SafeTensor *tensor = nullptr;
  FormatAttr format;
  Packing packing = Packing::Rows;
  int64_t rowBytes = 0;
  /// Without padding.
  int64_t rows = 0, columns = 0;
};

/// What one `bq.scale` states.
struct StoredGrid {
  ScaleKind kind;
  const SafeTensor *tensor;
  /// The shape in which the tensor holds the grid.
  int64_t rows = 1, columns = 1;
  SmallVector<int64_t, 2> per = {};
  bool transposed = false;
  /// Set if the factors are integers.
  std::optional<Codes> codes = {};
};

/// A scale for each run of the flattened weight, which may cross rows. If the
/// scales are nested, they are codes with a table, scales and an offset.
struct RunScales {
  const SafeTensor *tensor = nullptr;
  int64_t length = 0;
  const SafeTensor *nestedScales = nullptr;
  FormatAttr nestedFormat;
  int64_t nestedLength = 0;
  float nestedOffset = 0;
};

/// The types and shapes of a recipe's tensors fit together.
struct Recipe {
  Codes codes;
  /// In the order in which they apply.
  SmallVector<StoredGrid, 2> factors;
  std::optional<RunScales> runs;
  /// The group of each column, for the factors that have a `per`.
  const SafeTensor *groups = nullptr;

  const SafeTensor *inputMultiplier = nullptr;
  const SafeTensor *inputScale = nullptr;
  const SafeTensor *inputZeroPoint = nullptr;
  /// Null if `inputScale` is not enough to round by.
  FormatAttr inputFormat;

  /// For people to read.
  std::string description;
  uint64_t bytes = 0;
};

/// Gives every tensor of `module` but its bias a use, or names one that is
/// missing, misshapen or left over. A null `scheme` is that of bitsandbytes,
/// whose tensors describe themselves.
llvm::Expected<Recipe> makeRecipe(const Module &module, const Part &codes,
                                  const Scheme *scheme,
                                  const FormatRegistry &formats);

std::unique_ptr<Weight> makeScaledWeight(std::string name, Recipe recipe);

/// Reads element `index` of an I32 or I64 tensor.
int64_t getInteger(const SafeTensor &tensor, int64_t index);

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_RECIPE_H
