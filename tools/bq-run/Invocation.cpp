//===- Invocation.cpp - A call whose operands are .npy files --------------===//

#include "Invocation.h"

#include "bq/Compiler/OutputFiles.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>

using namespace llvm;
using namespace mlir::bq;

/// The NumPy kinds that can stand for an operand, the one for results first.
static StringRef getNpyKinds(const BQRTOperand &operand) {
  switch (BQRTElementKind(operand.elementKind)) {
  case BQRT_FLOAT:
    return "f";
  case BQRT_BFLOAT:
    // NumPy has only the bits, and saves ml_dtypes.bfloat16 as raw bytes.
    return "uV";
  case BQRT_SIGNED:
    // MLIR's integers have no sign of their own.
    return "iu";
  case BQRT_UNSIGNED:
    return "ui";
  case BQRT_BOOL:
    return "b";
  case BQRT_CACHE:
    return "";
  }
  llvm_unreachable("the library's version fixes the kinds");
}

static std::string describe(char kind, int64_t bytes, ArrayRef<int64_t> shape) {
  std::string type = kind == 'f'   ? "float"
                     : kind == 'i' ? "int"
                     : kind == 'u' ? "uint"
                                   : "void";
  auto sizes = map_range(shape, [](int64_t size) {
    return size == BQRT_DYNAMIC ? "?" : itostr(size);
  });
  return (kind == 'b' ? "bool" : type + itostr(bytes * 8)) + "[" +
         join(sizes, ", ") + "]";
}

static bool matches(const NpyArray &array, const BQRTOperand &operand) {
  return getNpyKinds(operand).contains(array.kind) &&
         array.elementBytes == operand.elementBytes &&
         std::ranges::equal(array.shape, ArrayRef(operand.shape, operand.rank),
                            [](int64_t found, int64_t wanted) {
                              return wanted == BQRT_DYNAMIC || wanted == found;
                            });
}

void Invocation::add(NpyArray array) {
  buffers.push_back(array.data->getBufferStart());
  arrays.push_back(std::move(array));
}

Error Invocation::addInput(StringRef path) {
  const BQRTOperand &operand = function.operands[arrays.size()];
  ArrayRef<int64_t> shape(operand.shape, operand.rank);
  Expected<NpyArray> array = NpyArray::read(path);
  if (!array)
    return array.takeError();
  if (!matches(*array, operand))
    return createStringError(formatv(
        "'{0}' holds {1}, but input {2} of '{3}' is {4}", path,
        describe(array->kind, array->elementBytes, array->shape), arrays.size(),
        function.name,
        describe(getNpyKinds(operand).front(), operand.elementBytes, shape)));
  for (auto [wanted, found] : zip_equal(shape, array->shape))
    if (wanted == BQRT_DYNAMIC)
      sizes.push_back(found);
  add(std::move(*array));
  return Error::success();
}

Error Invocation::addResult(ArrayRef<int64_t> shape) {
  const BQRTOperand &operand = function.operands[arrays.size()];
  Expected<NpyArray> array = NpyArray::allocate(getNpyKinds(operand).front(),
                                                operand.elementBytes, shape);
  if (!array)
    return array.takeError();
  add(std::move(*array));
  return Error::success();
}

Expected<Invocation> Invocation::create(const Library &library,
                                        const BQRTFunction &function,
                                        ArrayRef<std::string> inputPaths) {
  Invocation invocation(function);
  for (const std::string &path : inputPaths)
    if (Error error = invocation.addInput(path))
      return error;
  auto shapes =
      library.getResultShapes(function, invocation.buffers, invocation.sizes);
  if (!shapes)
    return shapes.takeError();
  for (const Library::Shape &shape : *shapes)
    if (Error error = invocation.addResult(shape))
      return error;
  return invocation;
}

Expected<double> Invocation::time(LibraryContext &context,
                                  unsigned count) const {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  while (times.size() < count) {
    Clock::time_point start = Clock::now();
    if (Error error = run(context))
      return error;
    times.push_back(
        std::chrono::duration<double, std::milli>(Clock::now() - start)
            .count());
  }
  sort(times);
  return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

Error Invocation::saveResults(OutputFiles &files,
                              ArrayRef<std::string> paths) const {
  for (auto [path, array] :
       zip_first(paths, drop_begin(arrays, function.numInputs))) {
    std::string header = array.getHeader();
    auto file = files.add(path, header.size() + array.data->getBufferSize());
    if (!file)
      return file.takeError();
    copy(array.data->getBuffer(), copy(header, file->begin()));
  }
  return files.commit();
}
