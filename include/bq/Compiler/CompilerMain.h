//===- CompilerMain.h - bq-compile as a function ----------------*- C++ -*-===//

#ifndef BQ_COMPILER_COMPILERMAIN_H
#define BQ_COMPILER_COMPILERMAIN_H

namespace mlir::bq {

/// The `main` of `bq-compile`, for a program that first adds its own targets.
int compilerMain(int argc, char **argv);

} // namespace mlir::bq

#endif // BQ_COMPILER_COMPILERMAIN_H
