//===- Conventions.h - What a config says of its checkpoint -----*- C++ -*-===//
//
// Each producer's config is restated as schemes, so that nothing downstream
// knows who made a checkpoint.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_IMPORT_CONVENTIONS_H
#define BQ_LIB_IMPORT_CONVENTIONS_H

#include "Config.h"
#include "NameRules.h"

namespace mlir::bq {

/// How the codes of an N x K matrix lie in a tensor.
enum class Packing : uint8_t {
  /// N rows, each packed along K.
  Rows,
  /// The same, as a transposed matrix of 32-bit words.
  Words,
  /// K rows, each packed along N.
  Columns,
  /// N / 2 rows, each byte of which holds a code of two rows.
  RowPairs,
  /// One stream, in which a row may start inside a byte.
  Flat,
};

/// Whether a scheme has a certain tensor.
enum class Need : uint8_t { Never, OnlyZeros, Optional, Required };

/// One way to store codes and zero points. The formats are those of codes.mlir,
/// with `{0}` for the number of bits. An empty one is the tensor's own type.
struct Layout {
  /// What the type of the codes' tensor starts with.
  StringLiteral dtype;
  StringLiteral codes = "";
  Packing packing = Packing::Rows;
  StringLiteral zeros = "";
  Packing zeroPacking = Packing::Rows;
  /// Whether grids of scales have their columns first.
  bool transposed = false;
  /// Whether a U8 scale is a power of two.
  bool hasExponents = false;
  /// What activations round to if no config says.
  StringLiteral input = "";
};

/// How a module is quantized.
struct Scheme {
  static constexpr int64_t kWhole = INT64_MAX;

  /// If this is not empty, nothing else counts.
  std::string unsupported;
  /// The type of the codes decides between these.
  SmallVector<const Layout *, 2> layouts;
  int64_t bits = 8;
  /// The rows and columns that share a scale. Without it, the shape of the
  /// scale tells one for the tensor from one for each row.
  std::optional<std::array<int64_t, 2>> block;
  /// Whether, without `block`, an N x G scale may also give the size of groups.
  bool infersGroups = false;
  Need zeros = Need::Never;
  Need groups = Need::Never;
  Need globalScale = Need::Never;
  Need globalDivisor = Need::Never;
  Need inputScale = Need::Never;
  /// What a static input scale rounds to. Without it, the scale is the coarser
  /// of two, and the finer is found at run time.
  StringRef inputFormat;
};

struct Quantization {
  /// Reads the config files in `folder`, of which there may be none.
  static llvm::Expected<Quantization> read(StringRef folder);

  /// Returns null for a module that is not to be quantized.
  const Scheme *findScheme(StringRef module) const;
  /// For blocks of codes beside their exponents, which need no config.
  static const Scheme &getBlocksScheme();

  /// Both are empty if no file has a quantization config.
  std::string method, path;
  /// Why no tensor can be trusted, if so.
  std::string unsupported;

  std::vector<Scheme> schemes;
  NameRules targets, exclusions;
  std::optional<Scheme> otherwise;
  /// Whether a projection with float weights is a mistake.
  bool coversProjections = false;

  std::string cacheType;
  bool needsKVScales = false;
  /// Whether a checkpoint with no KV scales means them to be 1.
  bool hasUnitKVScales = false;
  /// Zero if the config does not say.
  int64_t kvHeads = 0;

private:
  void readConvention(Section config);
  /// Bytes beside their scales can mean only one thing.
  void assumeNoConfig();
};

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_CONVENTIONS_H
