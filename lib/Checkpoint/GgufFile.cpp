//===- GgufFile.cpp - Reads the header of one GGUF file -------------------===//

#include "bq/Checkpoint/FileKind.h"
#include "bq/Checkpoint/Gguf.h"
#include "bq/Checkpoint/Limits.h"

#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mlir::bq;

namespace {

enum class ValueType : uint8_t {
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  F32,
  Bool,
  String,
  Array,
  U64,
  I64,
  F64
};

/// The size of each type of value; for a string or an array, the least size.
constexpr uint8_t kValueBytes[] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};
constexpr uint64_t kLeastEntryBytes = 8 + 4 + 1;
constexpr uint64_t kLeastTensorBytes = 8 + 4 + 4 + 8;

constexpr uint64_t kDefaultAlignment = 32;
constexpr uint64_t kMaxNameBytes = 65535;
constexpr uint64_t kMaxEntries = 100'000;
constexpr unsigned kMaxArrayDepth = 16;

} // namespace

static uint64_t getLeastBytes(ValueType type) {
  return kValueBytes[to_underlying(type)];
}

static std::string toUTF8(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

static json::Value decode(ValueType type, StringRef bytes) {
  using enum ValueType;
  if (type == Array)
    return json::Array();
  if (type == String)
    return toUTF8(bytes.drop_front(sizeof(uint64_t)));
  uint64_t bits = 0;
  for (uint8_t byte : reverse(bytes.bytes()))
    bits = bits << 8 | byte;
  if (type == Bool)
    return bits != 0;
  if (type == F32 || type == F64)
    return type == F32 ? bit_cast<float>(uint32_t(bits))
                       : bit_cast<double>(bits);
  if (is_contained({I8, I16, I32, I64}, type))
    return SignExtend64(bits, 8 * bytes.size());
  return bits;
}

/// Keeps the first fault that it meets, and reads only zeros from then on, so
/// that the grammar below needs no check after each field.
class GgufFile::Parser {
public:
  explicit Parser(GgufFile &file)
      : file(file), contents(file.buffer->getBuffer()), rest(contents) {}

  Error parse();

private:
  bool ok() const { return fault.empty(); }
  void fail(const Twine &cause);
  void checkLimit(StringRef owner, uint64_t count, StringRef what,
                  uint64_t limit);

  StringRef readBytes(uint64_t size);
  uint32_t readU32();
  uint64_t readU64();
  uint64_t readCount(StringRef what, uint64_t leastBytesEach);
  StringRef readName();
  ValueType readValueType();
  void skipValues(ValueType type, uint64_t count, unsigned depth);

  void readVersion();
  void readEntry();
  void readTensor();
  std::optional<uint64_t> lookUpUnsigned(StringRef key);
  void placeTensors(uint64_t alignment);
  void measureRoom();

  GgufFile &file;
  StringRef contents;
  StringRef rest;
  /// The key or tensor being read, if any, which a fault names.
  StringRef subjectKind;
  std::optional<StringRef> subject;
  std::string fault;
};

void GgufFile::Parser::fail(const Twine &cause) {
  if (!ok())
    return;
  fault = subject
              ? (subjectKind + " " + quoteName(*subject) + ": " + cause).str()
              : cause.str();
}

void GgufFile::Parser::checkLimit(StringRef owner, uint64_t count,
                                  StringRef what, uint64_t limit) {
  if (count > limit)
    fail(formatv("{0} has {1} {2}, and the limit is {3}", owner, count, what,
                 limit));
}

StringRef GgufFile::Parser::readBytes(uint64_t size) {
  if (size > rest.size())
    fail(formatv("the file is cut short: it ends inside its header, after {0} "
                 "bytes",
                 contents.size()));
  if (contents.size() - rest.size() + size > kMaxMetadataBytes)
    fail(formatv("the header is longer than the limit of {0} bytes",
                 kMaxMetadataBytes));
  if (!ok())
    return {};
  StringRef bytes = rest.take_front(size);
  rest = rest.drop_front(size);
  return bytes;
}

uint32_t GgufFile::Parser::readU32() {
  StringRef bytes = readBytes(4);
  return ok() ? support::endian::read32le(bytes.data()) : 0;
}

uint64_t GgufFile::Parser::readU64() {
  StringRef bytes = readBytes(8);
  return ok() ? support::endian::read64le(bytes.data()) : 0;
}

/// Bounding each count by the bytes that are left keeps time and memory linear
/// in the size of the file, and products of counts and sizes from overflowing.
uint64_t GgufFile::Parser::readCount(StringRef what, uint64_t leastBytesEach) {
  uint64_t count = readU64();
  if (count > rest.size() / leastBytesEach)
    fail(formatv("the file is cut short or corrupt: {0} {1} cannot fit in the "
                 "remaining {2} bytes",
                 count, what, rest.size()));
  return ok() ? count : 0;
}

StringRef GgufFile::Parser::readName() {
  subject.reset();
  uint64_t size = readCount("bytes of a name", 1);
  checkLimit("a name", size, "bytes", kMaxNameBytes);
  subject = readBytes(size);
  return *subject;
}

ValueType GgufFile::Parser::readValueType() {
  uint32_t type = readU32();
  if (type >= std::size(kValueBytes))
    fail(formatv("unknown value type {0}", type));
  return ok() ? static_cast<ValueType>(type) : ValueType::U8;
}

void GgufFile::Parser::skipValues(ValueType type, uint64_t count,
                                  unsigned depth) {
  if (type == ValueType::String) {
    for (uint64_t i = 0; i < count && ok(); ++i)
      readBytes(readCount("bytes of a string", 1));
  } else if (type == ValueType::Array) {
    if (depth == kMaxArrayDepth)
      fail(formatv("arrays nest more than {0} deep", kMaxArrayDepth));
    for (uint64_t i = 0; i < count && ok(); ++i) {
      ValueType element = readValueType();
      skipValues(element, readCount("array elements", getLeastBytes(element)),
                 depth + 1);
    }
  } else {
    readBytes(count * getLeastBytes(type));
  }
}

void GgufFile::Parser::readVersion() {
  uint32_t version = readU32();
  // No flag gives the byte order, but versions are small numbers.
  if (version != 0 && (version & 0xFFFF) == 0)
    fail("the file is big-endian GGUF, which is not supported; convert it with "
         "gguf-convert-endian");
  else if (version != 2 && version != 3)
    fail(formatv("GGUF version {0} is not supported, only 2 and 3", version));
}

void GgufFile::Parser::readEntry() {
  StringRef key = readName();
  ValueType type = readValueType();
  StringRef start = rest;
  skipValues(type, /*count=*/1, /*depth=*/0);
  if (ok() &&
      !file.metadata
           .try_emplace(toUTF8(key), decode(type, start.drop_back(rest.size())))
           .second)
    fail("appears twice");
}

void GgufFile::Parser::readTensor() {
  GgufTensor &tensor = file.tensors.emplace_back();
  tensor.name = readName();
  uint32_t rank = readU32();
  checkLimit("it", rank, "dimensions", kMaxRank);
  for (uint32_t axis = 0; axis < rank && ok(); ++axis) {
    auto size = static_cast<int64_t>(readU64());
    int64_t &extent = axis == 0 ? tensor.columns : tensor.rows;
    if (size < 0 || MulOverflow(extent, size, extent) ||
        !checkedMul(tensor.rows, tensor.columns))
      fail("the number of elements overflows 63 bits");
  }
  tensor.type = readU32();
  tensor.offset = readU64();
}

std::optional<uint64_t> GgufFile::Parser::lookUpUnsigned(StringRef key) {
  const json::Value *entry = file.metadata.get(key);
  if (!ok() || !entry)
    return std::nullopt;
  subject = key;
  std::optional<uint64_t> value = entry->getAsUINT64();
  if (!value)
    fail("the value must be an integer that is not negative");
  return value;
}

/// Makes offsets count from the start of the file rather than of the data.
void GgufFile::Parser::placeTensors(uint64_t alignment) {
  uint64_t dataStart = alignTo(contents.size() - rest.size(), alignment);
  for (GgufTensor &tensor : file.tensors) {
    subject = tensor.name;
    if (tensor.offset % alignment != 0)
      fail(formatv("offset {0} is not a multiple of the alignment, {1}",
                   tensor.offset, alignment));
    tensor.offset = SaturatingAdd(dataStart, tensor.offset);
    if (tensor.offset > contents.size())
      fail(formatv("the file is cut short or corrupt: it has {0} bytes, and "
                   "the tensor starts beyond them",
                   contents.size()));
  }
}

void GgufFile::Parser::measureRoom() {
  auto byOffset = to_vector(make_pointer_range(file.tensors));
  // An empty tensor shares its offset with the one that follows it.
  sort(byOffset, [](const GgufTensor *a, const GgufTensor *b) {
    return std::tuple(a->offset, a->rows && a->columns, a) <
           std::tuple(b->offset, b->rows && b->columns, b);
  });
  uint64_t end = contents.size();
  for (GgufTensor *tensor : reverse(byOffset)) {
    tensor->room = end - tensor->offset;
    end = tensor->offset;
  }
}

Error GgufFile::Parser::parse() {
  readBytes(4); // The magic number.
  readVersion();
  uint64_t tensorCount = readCount("tensors", kLeastTensorBytes);
  uint64_t entryCount = readCount("metadata entries", kLeastEntryBytes);
  checkLimit("the file", tensorCount, "tensors", kMaxTensors);
  checkLimit("the file", entryCount, "metadata entries", kMaxEntries);

  subjectKind = "key";
  for (uint64_t i = 0; i < entryCount && ok(); ++i)
    readEntry();
  uint64_t alignment =
      lookUpUnsigned("general.alignment").value_or(kDefaultAlignment);
  if (alignment == 0 || !isUInt<32>(alignment))
    fail(
        formatv("the value must be from 1 to 2^32 - 1, but is {0}", alignment));
  file.split.index = lookUpUnsigned("split.no").value_or(0);
  // Merging shards leaves a count of zero behind.
  file.split.count =
      std::max<uint64_t>(lookUpUnsigned("split.count").value_or(1), 1);
  file.split.tensors = lookUpUnsigned("split.tensors.count");

  subjectKind = "tensor";
  for (uint64_t i = 0; i < tensorCount && ok(); ++i)
    readTensor();
  if (ok())
    placeTensors(alignment);
  if (!ok())
    return file.error(fault);
  measureRoom();
  return Error::success();
}

Expected<GgufFile> GgufFile::open(StringRef path) {
  GgufFile file;
  if (Error error = mapFile(path).moveInto(file.buffer))
    return makeFileError(path, toString(std::move(error)));
  StringRef contents = file.buffer->getBuffer();
  if (std::optional<StringRef> cause = explainForeignFile(contents))
    return file.error(*cause);
  if (!StringRef("GGUF").starts_with(contents.take_front(4)))
    return file.error("not a GGUF file: it does not start with 'GGUF'");
  if (Error error = Parser(file).parse())
    return error;
  return file;
}

Error GgufFile::checkBlocks(const GgufTensor &tensor, int64_t blockElements,
                            int64_t blockBytes) const {
  if (tensor.columns % blockElements != 0)
    return error(tensor, formatv("a row of {0} elements is not a whole number "
                                 "of blocks of {1}",
                                 tensor.columns, blockElements));
  uint64_t bytes = SaturatingMultiply<uint64_t>(
      tensor.rows * (tensor.columns / blockElements), blockBytes);
  if (bytes <= tensor.room)
    return Error::success();
  bool isLast = tensor.offset + tensor.room == buffer->getBufferSize();
  return error(
      tensor, formatv("{0}: the tensor needs {1} bytes, and has {2}",
                      isLast ? "the file is cut short" : "it overlaps the next",
                      bytes, tensor.room));
}

Error GgufFile::error(const Twine &cause) const {
  return makeFileError(getPath(), cause);
}

Error GgufFile::error(const GgufTensor &tensor, const Twine &cause) const {
  return makeTensorError(getPath(), tensor.name, cause);
}
