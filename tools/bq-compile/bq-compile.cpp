//===- bq-compile.cpp - Compiles IR or a checkpoint to a library ----------===//

#include "bq/Compiler/CompilerMain.h"

int main(int argc, char **argv) { return mlir::bq::compilerMain(argc, argv); }
