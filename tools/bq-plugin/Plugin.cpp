//===- Plugin.cpp - The bq dialect and passes for stock mlir-opt ----------===//

#include "bq/Compiler/Registration.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"

using namespace mlir;

// The passes come with the dialect, so one flag loads everything.
extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "BlockQuant", BQ_VERSION,
          [](DialectRegistry *registry) {
            bq::registerDialect(*registry);
            bq::registerPasses();
          }};
}
