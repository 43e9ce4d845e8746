//===- Registration.h - What BlockQuant adds to MLIR ------------*- C++ -*-===//

#ifndef BQ_COMPILER_REGISTRATION_H
#define BQ_COMPILER_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::bq {

/// Adds the bq dialect alone, for a host that has the upstream ones.
void registerDialect(DialectRegistry &registry);

/// Adds the bq dialect, and every upstream dialect and extension.
void registerAllDialects(DialectRegistry &registry);

/// Makes the bq passes and pipelines known to the command line.
void registerPasses();

} // namespace mlir::bq

#endif // BQ_COMPILER_REGISTRATION_H
