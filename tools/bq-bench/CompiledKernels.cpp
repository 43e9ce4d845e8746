//===- CompiledKernels.cpp - BlockQuant as a contender --------------------===//

#include "CompiledKernels.h"

#include "bq/Compiler/Compiler.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Import/Kernels.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::bq;
using namespace mlir::bq::bench;
namespace fs = llvm::sys::fs;

/// What remains after compiling fails only for want of memory or disk.
static const llvm::ExitOnError check("error: ");

namespace {

/// A library with one function for each copy of the weights.
class Rotation {
public:
  Rotation(const Library &library, unsigned threads)
      : functions(library.getFunctions()),
        context(check(LibraryContext::create(library, threads))) {}

  void callNext(ArrayRef<void *> buffers, ArrayRef<int64_t> sizes) {
    check(context.call(functions[next++ % functions.size()], buffers, sizes));
  }

private:
  ArrayRef<BQRTFunction> functions;
  LibraryContext context;
  size_t next = 0;
};

class LibraryMatmul : public Matmul {
public:
  LibraryMatmul(const Library &library, unsigned threads)
      : rotation(library, threads) {}

  std::string getName() const override { return "bq"; }

  Call bind(int64_t batch, const float *input, float *output) override {
    return [=, this] {
      rotation.callNext({const_cast<float *>(input), output}, batch);
    };
  }

private:
  Rotation rotation;
};

} // namespace

static FailureOr<Library> compileForTarget(OwningOpRef<ModuleOp> module,
                                           const KernelOptions &options) {
  CompileOptions compileOptions;
  compileOptions.target = options.target;
  return compileAndLoad(std::move(module), compileOptions);
}

/// Compiles a module that `build` fills, given `copies` files that hold
/// `bytes`. They are links to one file, which the compiler packs separately.
static FailureOr<Library> compileCopies(
    QuantizedType type, ArrayRef<uint8_t> bytes, int64_t copies,
    const KernelOptions &options,
    function_ref<LogicalResult(ModuleOp, ArrayRef<WeightSource>)> build) {
  SmallString<128> folder;
  check(llvm::errorCodeToError(fs::createUniqueDirectory("bq-bench", folder)));
  llvm::scope_exit remove(
      [&] { std::ignore = fs::remove_directories(folder); });
  std::string original = (folder + "/weights").str();
  check(llvm::writeToOutput(original, [&](raw_ostream &stream) {
    stream << llvm::toStringRef(bytes);
    return llvm::Error::success();
  }));

  std::vector<std::string> files(copies);
  std::vector<WeightSource> weights;
  for (auto [index, file] : llvm::enumerate(files)) {
    file = original + llvm::utostr(index);
    check(llvm::errorCodeToError(fs::create_link(original, file)));
    weights.push_back({StringRef(file).rsplit('/').second, file, 0, type});
  }
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(UnknownLoc::get(type.getContext()));
  if (failed(build(*module, weights)))
    return failure();
  return compileForTarget(std::move(module), options);
}

FailureOr<CompiledMatmul> bench::compileMatmul(QuantizedType type,
                                               ArrayRef<uint8_t> bytes,
                                               int64_t copies,
                                               const KernelOptions &options) {
  Precision precision = Precision::F32;
  auto build = [&](ModuleOp module, ArrayRef<WeightSource> weights) {
    for (const WeightSource &weight : weights)
      addMatmulKernel(module, weight.name, weight);
    LogicalResult result = roundActivations(module, options.activations);
    module.walk([&](RoundActivationsOp op) { precision = op.getPrecision(); });
    return result;
  };
  FailureOr<Library> library =
      compileCopies(type, bytes, copies, options, build);
  if (failed(library))
    return failure();
  return CompiledMatmul{
      std::make_unique<LibraryMatmul>(*library, options.threads), precision};
}

FailureOr<Call> bench::compileDequantize(QuantizedType type,
                                         ArrayRef<uint8_t> bytes, float *output,
                                         const KernelOptions &options) {
  auto build = [](ModuleOp module, ArrayRef<WeightSource> weights) {
    addDequantizeKernel(module, weights.front().name, weights.front());
    return success();
  };
  FailureOr<Library> library =
      compileCopies(type, bytes, /*copies=*/1, options, build);
  if (failed(library))
    return failure();
  auto rotation = std::make_shared<Rotation>(*library, /*threads=*/1);
  return Call([=] { rotation->callNext(output, {}); });
}

FailureOr<Call> bench::compileQuantize(QuantizedType type, const float *input,
                                       uint8_t *output,
                                       const KernelOptions &options) {
  type.getContext()->loadDialect<func::FuncDialect>();
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(UnknownLoc::get(type.getContext()));
  auto b =
      ImplicitLocOpBuilder::atBlockEnd(module->getLoc(), module->getBody());
  Type values = RankedTensorType::get(type.getShape(), b.getF32Type());
  auto function =
      func::FuncOp::create(b, "quantize", b.getFunctionType(values, type));
  b.setInsertionPointToStart(function.addEntryBlock());
  func::ReturnOp::create(
      b, Value(QuantizeOp::create(b, type, function.getArgument(0))));
  FailureOr<Library> library = compileForTarget(std::move(module), options);
  if (failed(library))
    return failure();
  auto rotation = std::make_shared<Rotation>(*library, /*threads=*/1);
  return Call(
      [=] { rotation->callNext({const_cast<float *>(input), output}, {}); });
}
