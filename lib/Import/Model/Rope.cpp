//===- Rope.cpp - The frequencies of rotary positions ---------------------===//
//
// The settings mean what they do in transformers.
//
//===----------------------------------------------------------------------===//

#include "Model/Rope.h"

#include "bq/Checkpoint/Errors.h"
#include "bq/Dialect/BQ/IR/BQTypes.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::bq;

static constexpr double kTurn = 2 * std::numbers::pi;

/// Divides a frequency by `factor`, to an extent from 0 to 1.
static void stretch(double &frequency, double factor, double extent) {
  frequency =
      std::lerp(frequency, frequency / factor, std::clamp(extent, 0.0, 1.0));
}

/// The pairs that turn least often in the original context are stretched most.
static void scaleLikeLlama3(Section scaling, double factor, double original,
                            Rope &rope) {
  double fewest = scaling.getPositive({"low_freq_factor"}, 1);
  double most = scaling.getPositive({"high_freq_factor"}, 4);
  for (double &frequency : rope.frequencies) {
    double turns = original * frequency / kTurn;
    stretch(frequency, factor,
            most > fewest ? (most - turns) / (most - fewest) : turns < fewest);
  }
}

/// GGUF's `yarn_attn_factor` stands for either of two settings that differ, and
/// llama.cpp does not read it.
static double getYarnMagnitude(Section scaling, double factor) {
  auto magnitude = [&](double slope) {
    return 1 + 0.1 * slope * std::log(std::max(factor, 1.0));
  };
  double slope = scaling.getNumber({"mscale"}, 0);
  double overall = scaling.getNumber({"mscale_all_dim"}, 0);
  return scaling.getPositive({"attention_factor"},
                             slope != 0 && overall != 0
                                 ? magnitude(slope) / magnitude(overall)
                                 : magnitude(1));
}

/// The same, but the extent is linear in the number of the pair.
static void scaleLikeYarn(Section scaling, double base, double factor,
                          double original, Rope &rope) {
  for (StringRef key : {"extrapolation_factor", "rope.scaling.yarn_ext_factor"})
    if (scaling.getNumber(key, 1) != 1)
      scaling.failUnsupported(key);
  auto pairs = double(rope.frequencies.size());
  auto findPair = [&](Section::Keys keys, double turns) {
    return pairs *
           std::log(original / (scaling.getPositive(keys, turns) * kTurn)) /
           std::log(base);
  };
  double first = findPair({"beta_fast", "rope.scaling.yarn_beta_fast"}, 32);
  double last = findPair({"beta_slow", "rope.scaling.yarn_beta_slow"}, 1);
  if (scaling.getBool({"truncate", "rope.scaling.yarn_truncate"}, true)) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, 2 * pairs - 1);
  double span = last == first ? 0.001 : last - first;
  for (auto [pair, frequency] : llvm::enumerate(rope.frequencies))
    stretch(frequency, factor, (double(pair) - first) / span);
  rope.magnitude *= getYarnMagnitude(scaling, factor);
}

static void refuseUnsupported(Section config, int64_t headSize) {
  if (config.getNumber({"partial_rotary_factor"}, 1) != 1)
    config.failUnsupported("partial_rotary_factor");
  if (config.getInteger({"rope.dimension_count"}, headSize) != headSize)
    config.failUnsupported("rope.dimension_count");
  for (StringRef key : {"full_attention", "sliding_attention", "mrope_section",
                        "rope.dimension_sections", "rope.scaling.alpha",
                        "rope.scaling.yarn_log_multiplier"})
    if (config.find(key))
      config.failUnsupported(key);
  if (config.getBool({"rope_interleaved"}))
    config.failUnsupported("rope_interleaved");
}

Rope Rope::read(Section config, int64_t headSize, int64_t statedContext) {
  Section parameters = config.getSection({"rope_parameters"});
  Section scaling = config.getSection({"rope_scaling"});
  if (!scaling)
    scaling = parameters ? parameters : config;
  refuseUnsupported(config, headSize);
  refuseUnsupported(scaling, headSize);
  if (headSize % 2 != 0)
    config.fail("RoPE needs an even head size, not " + Twine(headSize));

  double base = 10000;
  for (Section section : {config, parameters, scaling})
    base = section.getPositive({"rope_theta", "rope.freq_base"}, base);
  if (base <= 1)
    config.fail("the base of RoPE must be more than 1");
  Rope rope;
  for (int64_t pair : llvm::seq(headSize / 2))
    rope.frequencies.push_back(
        std::pow(base, -2 * double(pair) / double(headSize)));
  rope.magnitude = config.getPositive({"rope.scaling.attn_factor"}, 1);

  // In GGUF, a factor is linear unless it says otherwise, and zero is none.
  double factor =
      config.getNumber({"rope.scaling.factor", "rope.scale_linear"}, 0);
  std::string kind = scaling.getWord({"rope_type", "type", "rope.scaling.type"},
                                     factor > 0 ? "linear" : "default");
  double original =
      scaling.getPositive({"original_max_position_embeddings",
                           "rope.scaling.original_context_length"},
                          double(statedContext));
  factor = scaling.getPositive(
      {"factor"}, factor > 0 ? factor : double(statedContext) / original);
  double stretched = original * factor;
  if (kind == "linear") {
    for (double &frequency : rope.frequencies)
      frequency /= factor;
  } else if (kind == "yarn") {
    scaleLikeYarn(scaling, base, factor, original, rope);
  } else if (kind == "llama3") {
    scaleLikeLlama3(scaling, factor, original, rope);
    stretched = 0;
  } else if (kind == "default" || kind == "none") {
    stretched = 0;
  } else {
    config.fail("the RoPE scaling " + quoteName(kind) + " is not implemented");
  }
  rope.contextLimit = int64_t(std::clamp<double>(
      stretched, double(statedContext), CacheType::kMaxTokens));
  return rope;
}
