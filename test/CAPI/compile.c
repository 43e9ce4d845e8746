// Usage: compile IR OUTPUT TARGET. Compiles the IR through the C API, and then
// prints it as `bq-to-llvm` lowers it.

#include "../Inputs/expect.h"
#include "bq-c/BlockQuant.h"
#include "mlir-c/Pass.h"

static MlirStringRef ref(const char *text) {
  return mlirStringRefCreateFromCString(text);
}

static void print(MlirStringRef text, void *stream) {
  fwrite(text.data, 1, text.length, stream);
}

static void lower(MlirContext context, MlirOperation module) {
  bqRegisterPasses();
  MlirPassManager passes = mlirPassManagerCreate(context);
  EXPECT(mlirLogicalResultIsSuccess(
      mlirParsePassPipeline(mlirPassManagerGetAsOpPassManager(passes),
                            ref("builtin.module(bq-to-llvm)"), print, stderr)));
  EXPECT(mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(passes, module)));
  mlirOperationPrint(module, print, stdout);
  mlirPassManagerDestroy(passes);
}

static void checkDialectHandle(void) {
  MlirContext context = mlirContextCreate();
  MlirStringRef op = ref("bq.matmul");
  EXPECT(!mlirContextIsRegisteredOperation(context, op));
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__bq__(), context);
  EXPECT(mlirContextIsRegisteredOperation(context, op));
  mlirContextDestroy(context);
}

int main(int argc, char **argv) {
  EXPECT(argc == 4);
  checkDialectHandle();
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  bqRegisterAllDialects(registry);
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  mlirDialectRegistryDestroy(registry);
  MlirModule module = mlirModuleCreateParseFromFile(context, ref(argv[1]));
  EXPECT(!mlirModuleIsNull(module));

  BqCompileOptions options = bqCompileOptionsCreate();
  bqCompileOptionsSetTarget(options, ref(argv[3]));
  bqCompileOptionsSetActivations(options, ref("int8"));
  bqCompileOptionsSetPrefix(options, ref("model"));
  bqCompileOptionsSetThreadPool(options, false);
  bool compiled =
      mlirLogicalResultIsSuccess(bqCompile(module, ref(argv[2]), options));
  bqCompileOptionsDestroy(options);
  if (compiled)
    lower(context, mlirModuleGetOperation(module));
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return !compiled;
}
