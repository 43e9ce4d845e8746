//===- Describe.cpp - A table of what a checkpoint holds ------------------===//

#include "Encodings.h"
#include "ScaleTensors.h"
#include "bq/Import/Checkpoint.h"
#include "bq/Import/Import.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::bq;
using llvm::formatv;

using Row = SmallVector<std::string, 4>;

/// `isNumber` says which columns are aligned to the right.
static void printTable(raw_ostream &out, ArrayRef<Row> rows,
                       ArrayRef<bool> isNumber) {
  SmallVector<unsigned> widths(isNumber.size());
  for (const Row &row : rows)
    for (auto [width, cell] : llvm::zip_equal(widths, row))
      width = std::max<unsigned>(width, cell.size());
  for (const Row &row : rows) {
    std::string line;
    llvm::raw_string_ostream stream(line);
    for (auto [cell, width, right] : llvm::zip_equal(row, widths, isNumber))
      stream << (right ? right_justify(StringRef(cell), width)
                       : left_justify(StringRef(cell), width))
             << "  ";
    out << StringRef(line).rtrim() << "\n";
  }
}

static std::string escape(StringRef name) {
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printEscapedString(name, stream);
  return escaped;
}

static std::string describeBits(uint64_t bytes, uint64_t elements) {
  return elements ? formatv("{0:F2}", 8.0 * bytes / elements).str() : "-";
}

static std::string describeScale(const SafeTensor *tensor) {
  if (!tensor)
    return "1";
  SmallVector<float> scales = getScales(*tensor);
  auto [least, greatest] = std::minmax_element(scales.begin(), scales.end());
  if (scales.size() == 1)
    return formatv("{0}", llvm::format("%g", *least));
  return formatv("{0} ({1} heads)", llvm::format("%g to %g", *least, *greatest),
                 scales.size());
}

static void printWeights(raw_ostream &out, const Checkpoint &checkpoint) {
  std::vector<Row> rows{{"Tensor", "Shape", "Bits", "Format"}};
  uint64_t bytes = 0, elements = 0;
  for (const auto &weight : checkpoint.weights) {
    uint64_t count = weight->rows * weight->columns;
    rows.push_back({escape(weight->name),
                    formatv("{0}x{1}", weight->rows, weight->columns),
                    describeBits(weight->bytes, count), weight->storage});
    bytes += weight->bytes;
    elements += count;
  }
  out << formatv("{0}: {1} tensors, {2} weights in {3} bytes, {4} bits per "
                 "weight\n\n",
                 checkpoint.kind, checkpoint.weights.size(), elements, bytes,
                 describeBits(bytes, elements));
  printTable(out, rows, {false, true, true, false});
}

static void printKVScales(raw_ostream &out, const Checkpoint &checkpoint) {
  if (!checkpoint.cacheType.empty())
    out << "\nKV cache: " << escape(checkpoint.cacheType) << "\n";
  if (checkpoint.kvScales.empty())
    return;
  std::vector<Row> rows{{"Attention", "K scale", "V scale"}};
  for (const KVScales &scales : checkpoint.kvScales)
    rows.push_back({escape(scales.module), describeScale(scales.keys),
                    describeScale(scales.values)});
  printTable(out << "\n", rows, {false, false, false});
}

FailureOr<std::string> bq::describeCheckpoint(MLIRContext *context,
                                              StringRef path,
                                              const ImportOptions &options) {
  FailureOr<Checkpoint> checkpoint = Checkpoint::open(context, path, options);
  if (failed(checkpoint) ||
      failed(applyEncodings(context, options, *checkpoint)))
    return failure();
  std::string text;
  llvm::raw_string_ostream out(text);
  printWeights(out, *checkpoint);
  printKVScales(out, *checkpoint);
  return text;
}
