//===- bq-bench.cpp - Our kernels beside ggml and the machine's limits ----===//

#include "Benchmark.h"
#include "Timing.h"
#include "bq/Compiler/CommandLine.h"
#include "bq/Compiler/Diagnostics.h"
#include "bq/Compiler/Registration.h"
#include "bq/Import/ImportFlags.h"

#include "mlir/IR/DialectRegistry.h"
#include "llvm/Support/DynamicLibrary.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Threading.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::bq;
using namespace mlir::bq::bench;
namespace cl = llvm::cl;

namespace {
enum class Kernel : uint8_t { Matmul, Dequantize, Quantize, Attention };
} // namespace

static cl::OptionCategory category("bq-bench options");
static PrecisionFlags precision(category);
static cl::list<std::string>
    formatNames("format", cl::CommaSeparated, cl::value_desc("name,..."),
                cl::desc("Default: those of --formats, or else all built in"),
                cl::cat(category));
static cl::list<std::string>
    shapeNames("shapes", cl::CommaSeparated, cl::value_desc("NxK,..."),
               cl::desc("Default: 4096x4096. 'models' adds seven real shapes"),
               cl::list_init<std::string>({"4096x4096"}), cl::cat(category));
static cl::list<unsigned>
    batches("m", cl::CommaSeparated, cl::value_desc("M,..."),
            cl::desc("Rows of activations. Default: 1,2,3,4,8,13,32,100,512"),
            cl::list_init<unsigned>({1, 2, 3, 4, 8, 13, 32, 100, 512}),
            cl::cat(category));
static cl::list<Kernel>
    ops("ops", cl::CommaSeparated,
        cl::desc("What to time. Default: all but attention"),
        cl::values(clEnumValN(Kernel::Matmul, "matmul", "From DRAM"),
                   clEnumValN(Kernel::Dequantize, "dequantize", "In cache"),
                   clEnumValN(Kernel::Quantize, "quantize", "In cache"),
                   clEnumValN(Kernel::Attention, "attention", "On a KV cache")),
        cl::list_init<Kernel>({Kernel::Matmul, Kernel::Dequantize,
                               Kernel::Quantize}),
        cl::cat(category));
static cl::list<std::string> cacheNames(
    "kv-cache", cl::CommaSeparated, cl::value_desc("keys[:values],..."),
    cl::desc("Each is a format or FORMAT+scaled. Default: f8_e4m3,q8_0,f16"),
    cl::list_init<std::string>({"f8_e4m3", "q8_0", "f16"}), cl::cat(category));
static cl::list<CacheLayout> layouts(
    "layouts", cl::CommaSeparated, cl::desc("Of caches. Default: contiguous"),
    cl::values(clEnumValN(CacheLayout::Contiguous, "contiguous", "In order"),
               clEnumValN(CacheLayout::Paged, "paged", "In shuffled pages"),
               clEnumValN(CacheLayout::Window, "window",
                          "In a window as long as the context")),
    cl::list_init<CacheLayout>({CacheLayout::Contiguous}), cl::cat(category));
static cl::opt<unsigned> page("page", cl::init(16), cl::cat(category),
                              cl::desc("Tokens in a page. Default: 16"));
static cl::list<std::string>
    headNames("heads", cl::CommaSeparated, cl::value_desc("H[/Hkv]xD[/Dv],..."),
              cl::desc("Attention's heads and their sizes. Default: 32/8x128"),
              cl::list_init<std::string>({"32/8x128"}), cl::cat(category));
static cl::list<unsigned>
    lengths("lengths", cl::CommaSeparated, cl::value_desc("tokens,..."),
            cl::desc("Contexts for --queries. Default: 128,2048,8192,32768"),
            cl::list_init<unsigned>({128, 2048, 8192, 32768}),
            cl::cat(category));
static cl::list<unsigned>
    queryCounts("queries", cl::CommaSeparated, cl::value_desc("tokens,..."),
                cl::desc("How many of a context's tokens attend. Default: 1"),
                cl::list_init<unsigned>({1}), cl::cat(category));
static cl::list<unsigned>
    prefills("prefill", cl::CommaSeparated, cl::value_desc("tokens,..."),
             cl::desc("Contexts whose tokens all attend. Default: 128,2048"),
             cl::list_init<unsigned>({128, 2048}), cl::cat(category));
static cl::opt<std::string> targetName("target", cl::init("host"),
                                       cl::desc("host, or an x86 CPU name"),
                                       cl::cat(category));
static cl::opt<unsigned> threads(claimFlagName("threads"),
                                 cl::desc("Default: one per CPU"),
                                 cl::cat(category));
static cl::opt<unsigned> rounds("rounds", cl::init(7), cl::cat(category),
                                cl::desc("Samples per median. Default: 7"));
static cl::opt<unsigned>
    rotate("rotate", cl::init(400), cl::value_desc("MB"), cl::cat(category),
           cl::desc("The weights or caches that calls go round. Default: 400"));
static cl::opt<std::string>
    peerPath("ggml", cl::value_desc("module|none"), cl::cat(category),
             cl::desc("Default: what tools/build-ggml built for the target"));
static cl::opt<bool> json("json", cl::desc("Print JSON"), cl::cat(category));

static const llvm::ExitOnError check("error: ");

static void require(bool condition, const Twine &message) {
  if (!condition)
    check(llvm::createStringError(message));
}

static SmallVector<Shape> getShapes() {
  SmallVector<Shape> shapes;
  for (StringRef name : shapeNames) {
    if (name == "models") {
      shapes.append({{576, 1536},
                     {768, 3072},
                     {2048, 8192},
                     {4096, 4096},
                     {14336, 4096},
                     {4544, 4544},
                     {151936, 1024}});
      continue;
    }
    auto [rows, columns] = name.split('x');
    Shape &shape = shapes.emplace_back();
    require(!rows.getAsInteger(10, shape.rows) &&
                !columns.getAsInteger(10, shape.columns),
            "--shapes takes NxK or 'models', not '" + name + "'");
  }
  return shapes;
}

/// Reads `A/B`, or `A` for both.
static bool parsePair(StringRef text, int64_t &first, int64_t &second) {
  auto [left, right] = text.split('/');
  return !left.getAsInteger(10, first) &&
         !(text.contains('/') ? right : left).getAsInteger(10, second) &&
         std::min(first, second) > 0 && std::max(first, second) <= 1024;
}

/// Returns pairs of a query count and a length. Asking for one kind of context
/// leaves out the defaults of the other.
static SmallVector<std::pair<int64_t, int64_t>> getContexts() {
  bool decodes = lengths.getNumOccurrences() || queryCounts.getNumOccurrences();
  SmallVector<std::pair<int64_t, int64_t>> contexts;
  if (decodes || !prefills.getNumOccurrences())
    for (unsigned length : lengths)
      for (unsigned queries : queryCounts)
        if (queries <= length || lengths.getNumOccurrences())
          contexts.emplace_back(queries, length);
  if (!decodes || prefills.getNumOccurrences())
    for (unsigned length : prefills)
      contexts.emplace_back(length, length);
  for (auto [queries, length] : contexts)
    require(queries > 0 && queries <= length && length <= 1 << 20,
            "a context has 1 to 2^20 tokens, and from one query to as many as "
            "tokens, not " +
                Twine(length) + " and " + Twine(queries));
  require(!contexts.empty(), "so many --queries need longer --lengths");
  return contexts;
}

static SmallVector<AttentionShape> getAttentionShapes() {
  SmallVector<AttentionShape> shapes;
  for (StringRef name : headNames) {
    auto [counts, sizes] = name.split('x');
    AttentionShape shape{};
    require(parsePair(counts, shape.queryHeads, shape.heads) &&
                parsePair(sizes, shape.keySize, shape.valueSize) &&
                shape.queryHeads % shape.heads == 0,
            "--heads takes H[/Hkv]xD[/Dv], each from 1 to 1024 and with H a "
            "multiple of Hkv, not '" +
                name + "'");
    for (auto context : getContexts()) {
      std::tie(shape.queries, shape.length) = context;
      shapes.push_back(shape);
    }
  }
  return shapes;
}

static const NamedFormat &findFormat(const FormatRegistry &registry,
                                     StringRef name) {
  const NamedFormat *format = registry.findName(name);
  require(format, "no format is called '" + name + "'");
  return *format;
}

static SmallVector<CacheKind> getCaches(const FormatRegistry &registry) {
  auto getStorage = [&](StringRef name) {
    bool scaled = name.consume_back("+scaled");
    return CacheKind::Storage{findFormat(registry, name).format, scaled};
  };
  SmallVector<CacheKind> caches;
  for (StringRef name : cacheNames) {
    auto [keys, values] = name.split(':');
    for (CacheLayout layout : layouts)
      caches.push_back({name.str(), getStorage(keys),
                        getStorage(name.contains(':') ? values : keys), layout,
                        page});
  }
  return caches;
}

static SmallVector<NamedFormat> getFormats(const FormatRegistry &registry,
                                           const FormatRegistry &builtin) {
  SmallVector<NamedFormat> formats;
  if (size_t(llvm::count(ops, Kernel::Attention)) == ops.size())
    return formats;
  for (StringRef name : formatNames)
    formats.push_back(findFormat(registry, name));
  if (formats.empty())
    for (const NamedFormat &format : registry.getFormats())
      if (precision.formats.empty() || !builtin.findName(format.name))
        formats.push_back(format);
  return formats;
}

static CpuTarget getTarget() {
  CpuTarget target = check(CpuTarget::get(targetName));
  CpuTarget host = check(CpuTarget::get("host"));
  for (StringRef feature : target.features)
    require(host.has(feature), "--target=" + targetName + " needs " + feature +
                                   ", which this CPU does not have");
  return target;
}

static std::unique_ptr<Peer> loadPeer(const char *argv0, unsigned threads) {
  if (peerPath == "none")
    return nullptr;
  std::string path = peerPath;
  if (path.empty()) {
    std::string self = llvm::sys::fs::getMainExecutable(argv0, &category);
    path = llvm::formatv("{0}/../lib/bq-bench-ggml-{1}.so",
                         llvm::sys::path::parent_path(self),
                         targetName.getValue());
    if (!llvm::sys::fs::exists(path)) {
      llvm::WithColor::note() << "to compare with ggml, run 'tools/build-ggml "
                              << targetName << "'\n";
      return nullptr;
    }
  }
  std::string error;
  auto module =
      llvm::sys::DynamicLibrary::getPermanentLibrary(path.c_str(), &error);
  require(module.isValid(), error);
  auto *create = reinterpret_cast<decltype(&bqCreatePeer)>(
      module.getAddressOfSymbol("bqCreatePeer"));
  require(create, path + ": not a module from tools/build-ggml");
  std::unique_ptr<Peer> peer(create(threads));
  require(peer->usesAvx(), path + ": this ggml was built without AVX, so "
                                  "beating it would mean nothing");
  return peer;
}

/// Only matmuls need a `meter`.
static LogicalResult run(const Benchmark &benchmark, const NamedFormat &format,
                         ArrayRef<Shape> shapes, CeilingMeter *meter,
                         Results &results) {
  StringRef name = format.name;
  RandomWeights weights = llvm::ExitOnError(("error: " + name + ": ").str())(
      RandomWeights::create(format.format));
  for (Shape shape :
       llvm::is_contained(ops, Kernel::Matmul) ? shapes : ArrayRef<Shape>()) {
    if (shape.columns % format.format.getElements() != 0)
      llvm::WithColor::note() << name << " has no rows of " << shape.columns
                              << " elements; skipping that shape\n";
    else if (failed(
                 benchmark.runMatmul(format, weights, shape, *meter, results)))
      return failure();
  }
  if (llvm::is_contained(ops, Kernel::Dequantize) &&
      failed(benchmark.runDequantize(format, weights, results)))
    return failure();
  if (llvm::is_contained(ops, Kernel::Quantize) && format.format.hasEncoder())
    return benchmark.runQuantize(format, results);
  return success();
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  parseCommandLine(argc, argv, category, "Times BlockQuant's kernels");
  require(rounds > 0 && !llvm::is_contained(batches, 0),
          "--rounds and --m must be positive");
  require(page > 0, "--page must be positive");
  require(threads <= 512, "--threads must be at most 512");

  DialectRegistry dialects;
  registerAllDialects(dialects);
  MLIRContext context(dialects);
  OneLineDiagnosticHandler handler(&context);
  FailureOr<FormatRegistry> registry = loadFormats(&context, precision.formats);
  if (failed(registry))
    return 1;
  auto formats = getFormats(*registry, FormatRegistry::getBuiltin(&context));
  SmallVector<Shape> shapes = getShapes();
  SmallVector<CacheKind> caches = getCaches(*registry);
  SmallVector<AttentionShape> attentionShapes;
  if (llvm::is_contained(ops, Kernel::Attention))
    attentionShapes = getAttentionShapes();
  CpuTarget target = getTarget();

  LoadMeter load;
  Results results;
  results.target = targetName;
  results.threads = llvm::hardware_concurrency(threads).compute_thread_count();
  Benchmark benchmark{{targetName, precision.activations, results.threads},
                      {batches.begin(), batches.end()},
                      rotate * size_t(1'000'000),
                      rounds,
                      loadPeer(argv[0], results.threads)};
  if (benchmark.peer)
    results.peer = benchmark.peer->describe();
  std::unique_ptr<CeilingMeter> meter;
  if (llvm::is_contained(ops, Kernel::Matmul) || !attentionShapes.empty())
    meter = check(CeilingMeter::create(target, results.threads));

  for (const NamedFormat &format : formats)
    if (failed(run(benchmark, format, shapes, meter.get(), results)))
      return 1;
  for (const AttentionShape &shape : attentionShapes)
    if (failed(benchmark.runAttention(shape, caches, *meter, results)))
      return 1;
  results.otherLoad = load.getOtherLoad();
  results.sortWorstFirst();
  json ? results.printJson(llvm::outs()) : results.printTables(llvm::outs());
  return 0;
}
