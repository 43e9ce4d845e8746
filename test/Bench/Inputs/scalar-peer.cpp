// A peer that says it was built without AVX.

#include "../../../tools/bq-bench/Contender.h"

using namespace mlir::bq::bench;

namespace {
class ScalarPeer : public Peer {
  std::string describe() const override { return "scalar"; }
  bool usesAvx() const override { return false; }
  std::vector<std::unique_ptr<Matmul>> loadMatmuls(const PeerWeights &,
                                                   int64_t) override {
    return {};
  }
  Call bindDequantize(const PeerWeights &, float *) override { return {}; }
  std::vector<NamedCall> bindQuantizers(const PeerWeights &, const float *,
                                        uint8_t *) override {
    return {};
  }
  std::vector<NamedCall> bindAttention(const AttentionTask &) override {
    return {};
  }
};
} // namespace

Peer *bqCreatePeer(unsigned) { return new ScalarPeer; }
