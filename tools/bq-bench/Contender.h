//===- Contender.h - What the benchmark times -------------------*- C++ -*-===//
//
// A peer is a separate module that implements these interfaces, so bq-bench
// needs none to build, and can load one that was built for any target.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_TOOLS_BQ_BENCH_CONTENDER_H
#define BQ_TOOLS_BQ_BENCH_CONTENDER_H

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace mlir::bq::bench {

/// One call to be timed, with all preparation done.
using Call = std::function<void()>;

struct NamedCall {
  std::string name;
  Call call;
};

struct Shape {
  int64_t rows;
  int64_t columns;
};

/// One implementation of matmul, holding its own copies of the weights.
class Matmul {
public:
  virtual ~Matmul() = default;

  virtual std::string getName() const = 0;

  /// Each time that the result is called, it reads the next copy.
  virtual Call bind(int64_t batch, const float *input, float *output) = 0;
};

/// Weights as a GGUF file would hold them.
struct PeerWeights {
  uint32_t ggufType;
  Shape shape;
  std::span<const uint8_t> bytes;
};

/// The number of copies of `bytes` bytes that a rotation goes round.
inline int64_t countCopies(size_t rotationBytes, size_t bytes) {
  return std::max<int64_t>(int64_t((rotationBytes + bytes - 1) / bytes), 1);
}

/// Causal attention from the last `queries` of `length` tokens.
struct AttentionShape {
  int64_t queryHeads;
  int64_t heads;
  int64_t keySize;
  int64_t valueSize;
  int64_t queries;
  int64_t length;

  /// The number of keys that `query` sees.
  int64_t countVisible(int64_t query) const {
    return length - queries + query + 1;
  }
};

/// Each array is `[tokens, heads, size]`.
struct AttentionTask {
  AttentionShape shape;
  const float *query;
  const float *keys;
  const float *values;
  float *output;
  /// Calls go round copies of the cache that have this many bytes in all.
  size_t rotationBytes;
};

class Peer {
public:
  virtual ~Peer() = default;

  /// The version, and the instructions that the build uses.
  virtual std::string describe() const = 0;
  virtual bool usesAvx() const = 0;

  /// Returns each way that the peer has to multiply by `weights`, if any.
  virtual std::vector<std::unique_ptr<Matmul>>
  loadMatmuls(const PeerWeights &weights, int64_t copies) = 0;

  /// Returns an empty function if the peer cannot decode `weights`.
  virtual Call bindDequantize(const PeerWeights &weights, float *output) = 0;

  /// Returns each way that the peer has to encode `input` as `weights` are
  /// encoded. Only the size of their bytes matters.
  virtual std::vector<NamedCall> bindQuantizers(const PeerWeights &weights,
                                                const float *input,
                                                uint8_t *output) = 0;

  /// Returns a call for each type of cache that the peer can attend to.
  virtual std::vector<NamedCall> bindAttention(const AttentionTask &task) = 0;
};

} // namespace mlir::bq::bench

/// The one symbol that a peer's module exports. The caller owns the result.
extern "C" __attribute__((visibility("default"))) mlir::bq::bench::Peer *
bqCreatePeer(unsigned threads);

#endif // BQ_TOOLS_BQ_BENCH_CONTENDER_H
