//===- CompiledAttention.h - Our attention as a contender -------*- C++ -*-===//

#ifndef BQ_TOOLS_BQ_BENCH_COMPILEDATTENTION_H
#define BQ_TOOLS_BQ_BENCH_COMPILEDATTENTION_H

#include "CompiledKernels.h"

namespace mlir::bq::bench {

enum class CacheLayout : uint8_t { Contiguous, Paged, Window };

/// A type of cache, less what the shape decides.
struct CacheKind {
  struct Storage {
    FormatAttr format;
    bool scaled;
  };

  /// The bytes that hold the keys and values of `shape`, without padding.
  int64_t countBytes(const AttentionShape &shape) const;
  StringRef getLayoutName() const;

  /// The storage as the command line gave it.
  std::string name;
  Storage keys;
  Storage values;
  CacheLayout layout;
  /// The tokens in a page, if the layout has pages.
  int64_t page;
};

/// Reports a shape that such a cache cannot have, and returns null.
CacheType getCacheType(const CacheKind &kind, const AttentionShape &shape);

/// Fills the caches, and returns a call that attends to each in turn.
FailureOr<Call> compileAttention(const CacheKind &kind,
                                 const AttentionTask &task,
                                 const KernelOptions &options);

} // namespace mlir::bq::bench

#endif // BQ_TOOLS_BQ_BENCH_COMPILEDATTENTION_H
