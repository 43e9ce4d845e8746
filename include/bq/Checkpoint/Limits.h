//===- Limits.h - How large a checkpoint's metadata may be ------*- C++ -*-===//

#ifndef BQ_CHECKPOINT_LIMITS_H
#define BQ_CHECKPOINT_LIMITS_H

#include <cstdint>

namespace mlir::bq {

/// For a header or a JSON file. It is the limit of the safetensors library.
inline constexpr uint64_t kMaxMetadataBytes = 100'000'000;
/// For one file. The largest models have a third of this in all their files.
inline constexpr uint64_t kMaxTensors = 1'000'000;
inline constexpr uint64_t kMaxRank = 32;

} // namespace mlir::bq

#endif // BQ_CHECKPOINT_LIMITS_H
