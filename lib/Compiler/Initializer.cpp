//===- Initializer.cpp - Packs a module's weights into a file -------------===//
//
// The initializer becomes a temporary library with one entry. Its weights "in
// memory" are the output file, so what it stores in its arena is saved.
//
//===----------------------------------------------------------------------===//

#include "Initializer.h"

#include "CodeGen.h"
#include "Entry.h"
#include "Link.h"
#include "TemporaryFolder.h"
#include "bq/Compiler/Diagnostics.h"
#include "bq/Compiler/OutputFiles.h"
#include "bq/Compiler/Passes.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Target/CpuTarget.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/xxhash.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;
using namespace mlir::bq;

Initializer::Initializer(ModuleOp module) {
  auto function = module.lookupSymbol<func::FuncOp>(kInitializerName);
  if (!function)
    return;
  if (auto bytes = function->getAttrOfType<IntegerAttr>(kArenaBytesAttrName))
    arenaBytes = bytes.getInt();

  code = module.clone();
  for (auto other : code->getOps<func::FuncOp>())
    if (other.getName() != kInitializerName)
      other.setPrivate();

  function.eraseBody();
  OpBuilder builder = OpBuilder::atBlockEnd(function.addEntryBlock());
  func::ReturnOp::create(builder, function.getLoc());
}

/// Says what lies where, and not which files it came from.
static std::string describeLayout(ModuleOp code) {
  std::string layout;
  llvm::raw_string_ostream os(layout);
  code.walk([&](ArenaStoreOp op) {
    os << op.getOffset() << " " << op.getValue().getType() << "\n";
  });
  return layout;
}

static std::array<uint64_t, 2> getIdentity(std::string layout,
                                           ArrayRef<uint8_t> arena) {
  llvm::XXH128_hash_t content = llvm::xxh3_128bits(arena);
  layout +=
      llvm::utohexstr(content.low64) + " " + llvm::utohexstr(content.high64);
  llvm::XXH128_hash_t hash =
      llvm::xxh3_128bits(llvm::arrayRefFromStringRef(layout));
  return {hash.low64, hash.high64};
}

static FailureOr<std::string> compileForHost(ModuleOp code, uint64_t arenaBytes,
                                             bool reference) {
  // Every CPU target reads the same packed layout.
  PipelineOptions options{reference ? kReferenceTarget.str() : "host",
                          /*library=*/true};
  FailureOr<CpuTarget> cpu =
      report(code.getContext(), CpuTarget::get(options.getCpu()));
  PassManager pm(code.getContext());
  pm.addPass(createSymbolDCEPass());
  if (failed(cpu) || failed(pm.run(code)) || failed(lowerToLLVM(code, options)))
    return failure();

  Entry entry;
  entry.name = entry.symbol = kInitializerName;
  entry.identifier = "run";
  LibraryInterface interface;
  interface.prefix = "initializer";
  interface.entries = {entry};
  interface.cpuFeatures = cpu->getFeatureString();
  interface.arenaBytes = arenaBytes;
  return generateCode(code, interface, *cpu, OutputKind::Binary);
}

static llvm::Expected<Library> load(StringRef object) {
  llvm::Expected<std::string> contents = linkSharedLibrary(
      object, llvm::sys::getProcessTriple(), /*threadPool=*/false);
  if (!contents)
    return contents.takeError();
  auto folder = TemporaryFolder::create();
  if (!folder)
    return folder.takeError();
  std::string path = (*folder)->addFile("initializer.so");
  if (llvm::Error error = OutputFiles::write(path, *contents))
    return error;
  return Library::load(path, *folder);
}

/// Tensors are stored in order, into zeros, so the last one that starts with
/// anything else shows how far packing has come.
static double getShareStored(ArrayRef<uint8_t> arena,
                             ArrayRef<uint64_t> offsets, size_t &stored) {
  // A few in a row may really be zeros.
  constexpr size_t kLookAhead = 16;
  for (size_t next = stored;
       next < std::min(stored + kLookAhead, offsets.size()); ++next)
    if (llvm::any_of(arena.drop_front(offsets[next]).take_front(64),
                     std::identity()))
      stored = next + 1;
  return stored == offsets.size()
             ? 1
             : double(offsets[stored]) / double(arena.size());
}

/// Calls `tick` before each kernel that runs on threads.
static llvm::Error execute(StringRef object, MutableArrayRef<uint8_t> file,
                           function_ref<void()> tick) {
  llvm::Expected<Library> library = load(object);
  if (!library)
    return library.takeError();
  BQRTOptions options{};
  options.weights = file.data();
  options.weightsSize = file.size();
  options.parallelForState = &tick;
  options.parallelFor = [](void *state, BQRTTask task, void *data,
                           size_t count) {
    (*static_cast<function_ref<void()> *>(state))();
    llvm::parallelFor(0, count, [&](size_t index) { task(data, index); });
  };
  llvm::Expected<LibraryContext> context =
      LibraryContext::create(*library, options);
  if (!context)
    return context.takeError();
  return context->call(library->getFunctions().front(), {}, {});
}

FailureOr<std::array<uint64_t, 2>>
Initializer::run(MutableArrayRef<uint8_t> file, bool reference,
                 function_ref<void(double)> showShare) && {
  showShare(0);
  SmallVector<uint64_t> offsets;
  code->walk([&](ArenaStoreOp op) { offsets.push_back(op.getOffset()); });
  std::string layout = describeLayout(*code);
  FailureOr<std::string> object = compileForHost(*code, arenaBytes, reference);
  if (failed(object))
    return failure();

  // The temporary library expects the identity zero.
  BQRTWeightsHeader header{
      BQRT_WEIGHTS_MAGIC, BQRT_WEIGHTS_VERSION, arenaBytes, {}};
  std::memcpy(file.data(), &header, sizeof(header));
  auto tick = [&, stored = size_t(0)]() mutable {
    showShare(
        getShareStored(file.drop_front(BQRT_ARENA_OFFSET), offsets, stored));
  };
  if (failed(report(code->getContext(), execute(*object, file, tick))))
    return failure();
  std::array<uint64_t, 2> identity =
      getIdentity(layout, file.drop_front(BQRT_ARENA_OFFSET));
  llvm::copy(identity, header.identity);
  std::memcpy(file.data(), &header, sizeof(header));
  return identity;
}
