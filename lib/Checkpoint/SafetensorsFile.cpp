//===- SafetensorsFile.cpp - Reads one safetensors header -----------------===//

#include "bq/Checkpoint/FileKind.h"
#include "bq/Checkpoint/Json.h"
#include "bq/Checkpoint/Limits.h"
#include "bq/Checkpoint/Safetensors.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mlir::bq;

namespace {
struct Dtype {
  StringLiteral name;
  uint64_t bits;
};
} // namespace

static constexpr Dtype kDtypes[] = {
    {"BOOL", 8},    {"U8", 8},      {"I8", 8},          {"U16", 16},
    {"I16", 16},    {"U32", 32},    {"I32", 32},        {"U64", 64},
    {"I64", 64},    {"F4", 4},      {"F6_E2M3", 6},     {"F6_E3M2", 6},
    {"F8_E4M3", 8}, {"F8_E5M2", 8}, {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8},
    {"F8_E8M0", 8}, {"F16", 16},    {"BF16", 16},       {"F32", 32},
    {"F64", 64},    {"C64", 64}};

static constexpr uint64_t kLengthBytes = 8;

int64_t SafeTensor::getRows() const {
  return product_of(ArrayRef(shape).drop_back(!shape.empty()), int64_t(1));
}

std::string SafeTensor::describeType() const {
  return formatv("{0} [{1}]", dtype, make_range(shape.begin(), shape.end()));
}

static bool readSizes(const json::Array *array,
                      SmallVectorImpl<int64_t> &sizes) {
  if (!array)
    return false;
  for (const json::Value &value : *array)
    sizes.push_back(value.getAsInteger().value_or(-1));
  return all_of(sizes, [](int64_t size) { return size >= 0; });
}

static bool overflows(ArrayRef<int64_t> shape) {
  int64_t product = 1;
  return any_of(shape, [&](int64_t size) {
    return MulOverflow(product, std::max<int64_t>(size, 1), product);
  });
}

/// Fills in `tensor`, whose offsets count from `start` in `contents`.
static Error readTensor(const json::Value &value, StringRef contents,
                        uint64_t start, SafeTensor &tensor) {
  const json::Object *entry = value.getAsObject();
  SmallVector<int64_t, 2> range;
  if (!entry || !entry->getString("dtype") ||
      !readSizes(entry->getArray("shape"), tensor.shape) ||
      !readSizes(entry->getArray("data_offsets"), range) || range.size() != 2 ||
      range[0] > range[1])
    return tensor.error("its entry needs a 'dtype', a 'shape' and two rising "
                        "'data_offsets', with no negative number");
  if (tensor.shape.size() > kMaxRank)
    return tensor.error(formatv("it has {0} dimensions, and the limit is {1}",
                                tensor.shape.size(), kMaxRank));
  StringRef name = *entry->getString("dtype");
  const Dtype *dtype =
      find_if(kDtypes, [&](Dtype known) { return known.name == name; });
  if (dtype == std::end(kDtypes))
    return tensor.error("unknown dtype " + quoteName(name));
  tensor.dtype = dtype->name;
  if (overflows(tensor.shape))
    return tensor.error("the number of elements overflows 63 bits");

  uint64_t bytes = range[1] - range[0];
  uint64_t needed = divideCeil(
      SaturatingMultiply<uint64_t>(tensor.getElements(), dtype->bits), 8);
  if (bytes != needed)
    return tensor.error(formatv("{0} needs {1} bytes, but its offsets span {2}",
                                tensor.describeType(), needed, bytes));
  if (start + range[1] > contents.size())
    return tensor.error(formatv("the file is cut short: it has {0} bytes, and "
                                "the tensor ends at {1}",
                                contents.size(), start + range[1]));
  tensor.offset = start + range[0];
  tensor.data = contents.substr(tensor.offset, bytes);
  return Error::success();
}

static Expected<StringRef> findHeader(StringRef path, StringRef contents) {
  if (std::optional<StringRef> cause = explainForeignFile(contents))
    return makeFileError(path, *cause);
  bool hasLength = contents.size() > kLengthBytes;
  if (hasLength && identifyFile(contents) != FileKind::Safetensors)
    return makeFileError(path, "not a safetensors file: it does not start with "
                               "a length and a JSON object");
  uint64_t length = hasLength ? support::endian::read64le(contents.data()) : 0;
  if (length > kMaxMetadataBytes)
    return makeFileError(path, formatv("the header has {0} bytes, and the "
                                       "limit is {1}",
                                       length, kMaxMetadataBytes));
  if (!hasLength || kLengthBytes + length > contents.size())
    return makeFileError(path, formatv("the file is cut short: it ends inside "
                                       "its header, after {0} bytes",
                                       contents.size()));
  return contents.substr(kLengthBytes, length);
}

static Error checkDistinct(ArrayRef<SafeTensor> tensors) {
  StringSet<> names;
  std::vector<const SafeTensor *> byOffset;
  for (const SafeTensor &tensor : tensors) {
    if (!names.insert(tensor.name).second)
      return tensor.error("appears twice");
    if (!tensor.data.empty())
      byOffset.push_back(&tensor);
  }
  sort(byOffset, [](const SafeTensor *a, const SafeTensor *b) {
    return std::pair(a->offset, a) < std::pair(b->offset, b);
  });
  for (size_t i = 1; i < byOffset.size(); ++i)
    if (byOffset[i - 1]->data.end() > byOffset[i]->data.begin())
      return byOffset[i]->error("it overlaps " +
                                quoteName(byOffset[i - 1]->name));
  return Error::success();
}

Expected<SafetensorsFile> SafetensorsFile::open(StringRef path) {
  SafetensorsFile file;
  if (Error error = mapFile(path).moveInto(file.buffer))
    return makeFileError(path, toString(std::move(error)));
  StringRef contents = file.buffer->getBuffer(), header;
  if (Error error = findHeader(path, contents).moveInto(header))
    return error;

  bool namesFile = false;
  auto read = [&](StringRef name, const json::Value &value) -> Error {
    if (name == "__metadata__")
      return Error::success();
    namesFile = file.tensors.size() == kMaxTensors;
    if (namesFile)
      return makeFileError(
          path, formatv("the file has more tensors than the limit of {0}",
                        kMaxTensors));
    SafeTensor &tensor = file.tensors.emplace_back();
    tensor.name = name;
    tensor.path = file.buffer->getBufferIdentifier();
    Error error =
        readTensor(value, contents, kLengthBytes + header.size(), tensor);
    namesFile = bool(error);
    return error;
  };
  if (Error error = forEachJsonMember(header, read))
    return namesFile ? std::move(error)
                     : makeFileError(path, "the header is corrupt: " +
                                               toString(std::move(error)));
  if (Error error = checkDistinct(file.tensors))
    return error;
  return file;
}
