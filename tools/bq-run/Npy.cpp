//===- Npy.cpp - Arrays in NumPy's file format ----------------------------===//
//
// A file is a magic string, a version, the length of a header, the header (a
// Python dictionary) and the elements.
//
//===----------------------------------------------------------------------===//

#include "Npy.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

using namespace llvm;
using mlir::bq::NpyArray;

static constexpr StringLiteral kMagic = "\x93NUMPY";
/// The limit of NumPy's own reader.
static constexpr uint64_t kMaxHeaderBytes = 10'000;
static constexpr Align kAlignment = Align::Constant<64>();

namespace {
struct Header {
  char kind = 0;
  int64_t elementBytes = 0;
  bool fortranOrder = false;
  SmallVector<int64_t> shape;
};
} // namespace

static std::optional<int64_t> countBytes(int64_t elementBytes,
                                         ArrayRef<int64_t> shape) {
  int64_t bytes = elementBytes;
  for (int64_t size : shape)
    if (MulOverflow(bytes, size, bytes))
      return std::nullopt;
  return bytes;
}

Expected<NpyArray> NpyArray::allocate(char kind, int64_t elementBytes,
                                      ArrayRef<int64_t> shape) {
  NpyArray array{kind, elementBytes, to_vector(shape), nullptr};
  if (std::optional<int64_t> bytes = countBytes(elementBytes, shape))
    array.data =
        WritableMemoryBuffer::getNewUninitMemBuffer(*bytes, "", kAlignment);
  if (!array.data)
    return createStringError(
        formatv("there is no memory for an array of shape ({0})",
                iterator_range(shape)));
  return array;
}

static Expected<Header> parseHeader(StringRef text) {
  SmallVector<StringRef> type, order, shape;
  if (!Regex("'fortran_order': *(True|False)").match(text, &order) ||
      !Regex("'shape': *\\(([0-9, ]*)\\)").match(text, &shape))
    return createStringError("its header is malformed");
  Header header;
  if (!Regex("'descr': *'([<>|=])([biufV])([1248])'").match(text, &type))
    return createStringError(
        "its elements are not real numbers of 1 to 8 bytes");
  if (type[1] == ">")
    return createStringError("it is big-endian");
  header.kind = type[2].front();
  header.elementBytes = type[3].front() - '0';
  header.fortranOrder = order[1] == "True";

  SmallVector<StringRef> sizes;
  SplitString(shape[1], sizes, ", ");
  for (StringRef size : sizes)
    if (size.getAsInteger(10, header.shape.emplace_back()))
      return createStringError("its size " + size + " is too large");
  return header;
}

/// Removes the header from the front of `file`, and returns its text.
static Expected<StringRef> takeHeader(StringRef &file) {
  if (!file.consume_front(kMagic))
    return createStringError("it is not a .npy file");
  DataExtractor fields(file, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  DataExtractor::Cursor cursor(0);
  unsigned major = fields.getU8(cursor);
  fields.skip(cursor, 1);
  uint64_t length = major == 1 ? fields.getU16(cursor) : fields.getU32(cursor);
  StringRef text = fields.getBytes(cursor, length);
  bool truncated = errorToBool(cursor.takeError());
  if (major > 3)
    return createStringError("its version, " + Twine(major) + ", is unknown");
  if (truncated)
    return createStringError("it ends inside its header");
  if (length > kMaxHeaderBytes)
    return createStringError(
        formatv("its header has {0} bytes, and the limit is {1}", length,
                kMaxHeaderBytes));
  file = file.drop_front(cursor.tell());
  return text;
}

/// Copies elements whose first index varies fastest.
static void copyTransposed(const char *source, NpyArray &array) {
  int64_t bytes = array.elementBytes;
  int64_t count = int64_t(array.data->getBufferSize()) / bytes;
  for (int64_t from = 0; from < count; ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (int64_t size : array.shape) {
      to = to * size + rest % size;
      rest /= size;
    }
    std::copy_n(source + from * bytes, bytes,
                array.data->getBufferStart() + to * bytes);
  }
}

static Expected<NpyArray> readArray(StringRef path) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> buffer = MemoryBuffer::getFile(path);
  if (!buffer)
    return errorCodeToError(buffer.getError());
  StringRef file = (*buffer)->getBuffer();
  Expected<StringRef> text = takeHeader(file);
  if (!text)
    return text.takeError();
  Expected<Header> header = parseHeader(*text);
  if (!header)
    return header.takeError();
  std::optional<int64_t> bytes =
      countBytes(header->elementBytes, header->shape);
  if (!bytes || uint64_t(*bytes) > file.size())
    return createStringError("it ends before its last element");

  Expected<NpyArray> array =
      NpyArray::allocate(header->kind, header->elementBytes, header->shape);
  if (array && header->fortranOrder)
    copyTransposed(file.data(), *array);
  else if (array)
    std::copy_n(file.data(), *bytes, array->data->getBufferStart());
  return array;
}

Expected<NpyArray> NpyArray::read(StringRef path) {
  Expected<NpyArray> array = readArray(path);
  if (!array)
    return createStringError("cannot read '" + path +
                             "': " + toString(array.takeError()));
  return array;
}

std::string NpyArray::getHeader() const {
  std::string text = formatv(
      "{{'descr': '{0}{1}{2}', 'fortran_order': False, 'shape': ({3}{4}), }",
      elementBytes == 1 ? '|' : '<', kind, elementBytes, iterator_range(shape),
      shape.size() == 1 ? "," : "");
  // Version 1.0 and the length take four bytes, and a newline ends the padding.
  text.append(
      offsetToAlignment(kMagic.size() + 4 + text.size() + 1, kAlignment), ' ');
  text += '\n';
  std::string fields{1, 0, char(text.size() & 0xff), char(text.size() >> 8)};
  return kMagic.str() + fields + text;
}
