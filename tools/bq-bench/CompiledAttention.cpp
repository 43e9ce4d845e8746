//===- CompiledAttention.cpp - Our attention as a contender ---------------===//
//
// The copies that calls go round are the sequences of one cache.
//
//===----------------------------------------------------------------------===//

#include "CompiledAttention.h"

#include "bq/Compiler/Compiler.h"
#include "bq/Compiler/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>
#include <random>

using namespace mlir;
using namespace mlir::bq;
using namespace mlir::bq::bench;

/// What remains after compiling fails only for want of memory.
static const llvm::ExitOnError check("error: ");

constexpr char kFunctions[] = R"(
!kv = {0}
!query = tensor<?x{1}x{3}xf32>
!keys = tensor<?x{2}x{3}xf32>
!values = tensor<?x{2}x{4}xf32>
!output = tensor<?x{1}x{4}xf32>
func.func @create(%capacity: index, %sequences: index) -> !kv {{
  %cache = bq.cache.create %capacity sequences %sequences : !kv
  return %cache : !kv
}
func.func @append(%cache: !kv, %sequence: index, %k: !keys, %v: !values) {{
  bq.cache.append %cache[%sequence : index], %k, %v : !kv, !keys, !values
  return
}
func.func @attend(%cache: !kv, %sequence: index, %q: !query) -> !output {{
  %output = bq.attention %q, %cache[%sequence : index] causal {5}
      : !query, !kv -> !output
  return %output : !output
})";

constexpr char kAssignPages[] = R"(
func.func @assign(%cache: !kv, %sequence: index, %row: tensor<?xi32>) {
  %empty = arith.constant 0 : index
  bq.cache.set_pages %cache[%sequence], %row length %empty : !kv, tensor<?xi32>
  return
})";

int64_t CacheKind::countBytes(const AttentionShape &shape) const {
  auto count = [](Storage storage, int64_t size) {
    return llvm::divideCeilSigned(size, storage.format.getElements()) *
               storage.format.getBytes() +
           (storage.scaled ? 4 : 0);
  };
  return shape.length * shape.heads *
         (count(keys, shape.keySize) + count(values, shape.valueSize));
}

StringRef CacheKind::getLayoutName() const {
  constexpr StringLiteral names[] = {"contiguous", "paged", "window"};
  return names[llvm::to_underlying(layout)];
}

CacheType bench::getCacheType(const CacheKind &kind,
                              const AttentionShape &shape) {
  MLIRContext *context = kind.keys.format.getContext();
  auto getStorage = [&](CacheKind::Storage storage, int64_t size) {
    return StorageAttr::get(context, size, storage.format, storage.scaled);
  };
  return CacheType::getChecked(
      [&] { return refuse(context) << kind.name << ": "; }, context,
      shape.heads, getStorage(kind.keys, shape.keySize),
      getStorage(kind.values, shape.valueSize),
      kind.layout == CacheLayout::Paged ? kind.page : 0,
      kind.layout == CacheLayout::Window ? shape.length : 0);
}

namespace {

class LibraryAttention {
public:
  LibraryAttention(const Library &library, unsigned threads, CacheType type,
                   const AttentionTask &task, int64_t sequences);

  void attendToNext();

private:
  void call(StringRef name, ArrayRef<void *> buffers, ArrayRef<int64_t> sizes) {
    check(context.call(*check(library.lookup(name)), buffers, sizes));
  }
  void create(int64_t capacity);
  void createShuffled(int64_t page);
  void appendToAll(int64_t step);

  Library library;
  LibraryContext context;
  const BQRTFunction &attend;
  AttentionTask task;
  int64_t sequences;
  int64_t next = 0;
  BQRTCache *cache = nullptr;
  Library::Cache owner;
};

} // namespace

LibraryAttention::LibraryAttention(const Library &library, unsigned threads,
                                   CacheType type, const AttentionTask &task,
                                   int64_t sequences)
    : library(library),
      context(check(LibraryContext::create(library, threads))),
      attend(*check(library.lookup("attend"))), task(task),
      sequences(sequences) {
  int64_t step = std::max<int64_t>(task.shape.queries, 64);
  if (type.getPage())
    createShuffled(type.getPage());
  else
    create(type.getWindow() ? step : task.shape.length);
  appendToAll(step);
  // Makes the window slide. More queries would see some of the older tokens.
  if (type.getWindow() && task.shape.queries == 1)
    appendToAll(step);
}

void LibraryAttention::create(int64_t capacity) {
  call("create", {&capacity, &sequences, static_cast<void *>(&cache)}, {});
  owner = library.adopt(cache);
}

void LibraryAttention::createShuffled(int64_t page) {
  int64_t pages = llvm::divideCeilSigned(task.shape.length, page);
  create(sequences * pages * page);
  std::vector<int32_t> table(sequences * pages);
  std::iota(table.begin(), table.end(), 0);
  std::ranges::shuffle(table, std::mt19937());
  for (int64_t sequence = 0; sequence < sequences; ++sequence)
    call("assign",
         {static_cast<void *>(&cache), &sequence, &table[sequence * pages]},
         pages);
}

void LibraryAttention::appendToAll(int64_t step) {
  const AttentionShape &shape = task.shape;
  for (int64_t first = 0; first < shape.length; first += step) {
    int64_t count = std::min(step, shape.length - first);
    const float *keys = task.keys + first * shape.heads * shape.keySize;
    const float *values = task.values + first * shape.heads * shape.valueSize;
    for (int64_t sequence = 0; sequence < sequences; ++sequence)
      call("append",
           {static_cast<void *>(&cache), &sequence, const_cast<float *>(keys),
            const_cast<float *>(values)},
           {count, count});
  }
}

void LibraryAttention::attendToNext() {
  int64_t sequence = next++ % sequences;
  check(context.call(attend,
                     {static_cast<void *>(&cache), &sequence,
                      const_cast<float *>(task.query), task.output},
                     task.shape.queries));
}

FailureOr<Call> bench::compileAttention(const CacheKind &kind,
                                        const AttentionTask &task,
                                        const KernelOptions &options) {
  const AttentionShape &shape = task.shape;
  CacheType type = getCacheType(kind, shape);
  std::string source = llvm::formatv(
      kFunctions, type, shape.queryHeads, shape.heads, shape.keySize,
      shape.valueSize,
      type.getWindow() ? "window " + std::to_string(type.getWindow()) : "");
  if (type.getPage())
    source += kAssignPages;
  auto module = parseSourceString<ModuleOp>(source, type.getContext());
  if (!module)
    return failure();
  CompileOptions compileOptions;
  compileOptions.target = options.target;
  compileOptions.activations = options.activations;
  FailureOr<Library> library =
      compileAndLoad(std::move(module), compileOptions);
  if (failed(library))
    return failure();
  auto attention = std::make_shared<LibraryAttention>(
      *library, options.threads, type, task,
      countCopies(task.rotationBytes, kind.countBytes(shape)));
  return Call([=] { attention->attendToNext(); });
}
