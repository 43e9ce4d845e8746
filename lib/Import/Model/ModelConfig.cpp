//===- ModelConfig.cpp - What a checkpoint says about its model -----------===//
//
// GGUF's metadata, less the architecture's prefix, is read as one more config
// file, so each setting is a list of its spellings.
//
//===----------------------------------------------------------------------===//

#include "Model/ModelConfig.h"

#include "bq/Checkpoint/Json.h"
#include "bq/Import/Checkpoint.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::bq;
namespace json = llvm::json;

static constexpr Architecture kArchitectures[] = {
    {.name = "gpt2", .ggufName = "gpt2", .isLikeGpt2 = true},
    {.name = "llama", .ggufName = "llama", .ggufPairsNeighbours = true},
    {.name = "mistral", .ggufName = ""},
    {.name = "qwen2",
     .ggufName = "qwen2",
     .biasesHeads = true,
     .windowIsOptIn = true},
    {.name = "qwen3",
     .ggufName = "qwen3",
     .normsHeads = true,
     .windowIsOptIn = true},
    {.name = "qwen3_moe",
     .ggufName = "qwen3moe",
     .normsHeads = true,
     .hasExperts = true,
     .windowIsOptIn = true}};

/// Options that change what a model computes, unless they are false or zero.
static constexpr StringLiteral kUnsupportedOptions[] = {
    "add_cross_attention",      "attention.clamp_kqv",
    "attention.max_alibi_bias", "attention.temperature_scale",
    "attn_logit_softcapping",   "expert_shared_count",
    "expert_weights_scale",     "final_logit_softcapping"};

static constexpr int64_t kMaxLayers = 1024, kMaxExperts = 4096,
                         kMaxWidth = 1 << 20;

/// Gives at least 1, so that a fault divides nothing by zero.
static int64_t getSize(Section config, Section::Keys keys, int64_t limit,
                       std::optional<int64_t> otherwise = std::nullopt) {
  int64_t size = config.getInteger(keys, otherwise.value_or(1));
  if (!otherwise && !config.find(keys))
    config.fail("it has none of the keys " + llvm::join(keys, ", "));
  else if (size < 1 || size > limit)
    config.fail(llvm::formatv("{0} must be from 1 to {1}, but is {2}",
                              quoteName(config.findKey(keys)), limit, size));
  return std::clamp<int64_t>(size, 1, limit);
}

static void readArchitecture(Section config, ModelConfig &model) {
  std::string name = config.getWord({"general.architecture", "model_type"});
  SmallVector<StringRef> known;
  for (const Architecture &architecture : kArchitectures) {
    StringRef spelling =
        model.isGguf ? architecture.ggufName : architecture.name;
    if (spelling.empty())
      continue;
    if (spelling == name) {
      model.architecture = architecture;
      return;
    }
    known.push_back(spelling);
  }
  config.fail("the architecture " + quoteName(name) +
              " is not implemented, only " + llvm::join(known, ", ") +
              "; --kernels gives the kernels of its weights");
}

static void readSizes(Section config, ModelConfig &model) {
  model.layers = getSize(
      config, {"num_hidden_layers", "n_layer", "block_count"}, kMaxLayers);
  model.width =
      getSize(config, {"hidden_size", "n_embd", "embedding_length"}, kMaxWidth);
  model.contextLimit = getSize(
      config, {"max_position_embeddings", "n_positions", "context_length"},
      CacheType::kMaxTokens);
  model.heads =
      getSize(config, {"num_attention_heads", "n_head", "attention.head_count"},
              CacheType::kMaxHeads);
  model.kvHeads =
      getSize(config, {"num_key_value_heads", "attention.head_count_kv"},
              model.heads, model.heads);
  model.headSize = getSize(config, {"head_dim", "attention.key_length"},
                           CacheType::kMaxHeads, model.width / model.heads);
  if (model.heads % model.kvHeads != 0)
    config.fail(llvm::formatv("{0} heads cannot share {1} KV heads",
                              model.heads, model.kvHeads));
  if (config.getInteger({"attention.value_length"}, model.headSize) !=
      model.headSize)
    config.failUnsupported("attention.value_length");
}

static void readActivation(Section config, ModelConfig &model) {
  std::string name =
      config.getWord({"hidden_act", "activation_function"},
                     model.architecture.isLikeGpt2 ? "gelu_new" : "silu");
  auto activation = llvm::StringSwitch<std::optional<Activation>>(name)
                        .Cases({"silu", "swish"}, Activation::SiLU)
                        .Cases({"gelu", "gelu_python"}, Activation::ErfGELU)
                        .Cases({"gelu_new", "gelu_fast", "gelu_pytorch_tanh"},
                               Activation::TanhGELU)
                        .Default(std::nullopt);
  if (!activation)
    config.fail("the activation " + quoteName(name) + " is not implemented");
  model.activation = activation.value_or(Activation::SiLU);
}

static void readWindows(Section config, ModelConfig &model) {
  const Architecture &architecture = model.architecture;
  // In transformers, only a null means that there is no window.
  bool isStated = model.isGguf || config.getObject()->get("sliding_window");
  int64_t window = config.getInteger(
      {"sliding_window", "attention.sliding_window"}, isStated ? 0 : 4096);
  int64_t fullLayers = 0;
  if (architecture.windowIsOptIn && !model.isGguf) {
    window *= config.getBool({"use_sliding_window"});
    if (!architecture.hasExperts)
      fullLayers = config.getInteger({"max_window_layers"}, 28);
  } else if (!model.isGguf && architecture.name != "mistral") {
    window = 0;
  }
  if (window < 0)
    config.fail("the sliding window is negative");
  if (config.find({"attention.sliding_window_pattern"}))
    config.failUnsupported("attention.sliding_window_pattern");

  SmallVector<StringRef> kinds = config.getStrings({"layer_types"});
  if (!kinds.empty() && std::ssize(kinds) != model.layers)
    return config.fail("'layer_types' must have an entry for each layer");
  for (int64_t layer : llvm::seq(model.layers)) {
    bool slides = layer >= fullLayers;
    if (!kinds.empty()) {
      slides = kinds[layer] == "sliding_attention";
      if (!slides && kinds[layer] != "full_attention")
        config.fail("the layer type " + quoteName(kinds[layer]) +
                    " is not implemented");
    }
    model.windows.push_back(slides && window < model.contextLimit ? window : 0);
  }
}

static void readAttentionScales(Section config, ModelConfig &model) {
  double scale = config.getNumber({"attention.scale"}, 0);
  if (scale == 0)
    scale = config.getBool({"scale_attn_weights"}, true)
                ? 1 / std::sqrt(model.headSize)
                : 1;
  bool byLayer = config.getBool({"scale_attn_by_inverse_layer_idx"});
  for (int64_t layer : llvm::seq(model.layers))
    model.attentionScales.push_back(byLayer ? scale / double(layer + 1)
                                            : scale);
}

static void readExperts(Section config, ModelConfig &model) {
  const StringRef keys[] = {"num_experts", "num_local_experts", "expert_count"};
  if (!model.architecture.hasExperts) {
    if (config.getInteger(keys, 0) > 0)
      config.failUnsupported(config.findKey(keys));
    return;
  }
  model.experts = getSize(config, keys, kMaxExperts);
  model.expertsPerToken = getSize(
      config, {"num_experts_per_tok", "expert_used_count"}, model.experts);
  model.normalizesChosenExperts =
      config.getBool({"norm_topk_prob", "expert_weights_norm"}, model.isGguf);
}

static void readTokens(Section config, ModelConfig &model) {
  model.begin = config.getInteger(
      {"bos_token_id", "tokenizer.ggml.bos_token_id"}, model.begin);
  model.padding = config.getInteger(
      {"pad_token_id", "tokenizer.ggml.padding_token_id"}, model.padding);
  for (StringRef key :
       {"eos_token_id", "tokenizer.ggml.eos_token_id",
        "tokenizer.ggml.eot_token_id", "tokenizer.ggml.eom_token_id"})
    for (int64_t token : config.getIntegers(key))
      if (token >= 0 && !llvm::is_contained(model.ends, token))
        model.ends.push_back(token);
}

static void readModel(Section config, ModelConfig &model) {
  readArchitecture(config, model);
  for (StringRef key : kUnsupportedOptions)
    if (const json::Value *value = config.find(key))
      if (value->getAsBoolean() != false && value->getAsNumber() != 0.0)
        config.failUnsupported(key);
  for (StringRef key : {"is_causal", "attention.causal"})
    if (!config.getBool(key, true))
      config.failUnsupported(key);
  readSizes(config, model);
  model.epsilon = config.getPositive(
      {"rms_norm_eps", "layer_norm_epsilon", "attention.layer_norm_rms_epsilon",
       "attention.layer_norm_epsilon"},
      model.architecture.isLikeGpt2 ? 1e-5 : 1e-6);
  readActivation(config, model);
  if (!model.architecture.isLikeGpt2) {
    model.rope = Rope::read(config, model.headSize, model.contextLimit);
    model.rope.pairsNeighbours =
        model.isGguf && model.architecture.ggufPairsNeighbours;
    model.contextLimit = model.rope.contextLimit;
  }
  model.biasesAttention =
      model.architecture.isLikeGpt2 || config.getBool({"attention_bias"});
  model.biasesFeedForward =
      model.architecture.isLikeGpt2 || config.getBool({"mlp_bias"});
  readWindows(config, model);
  readAttentionScales(config, model);
  readExperts(config, model);
  model.mayTieEmbeddings = config.getBool({"tie_word_embeddings"}, true);
  readTokens(config, model);
}

static json::Object getGgufSettings(const GgufFile &file) {
  json::Object metadata = file.getMetadata(), settings;
  std::string prefix =
      metadata.getString("general.architecture").value_or("").str() + ".";
  for (auto &[name, value] : metadata) {
    StringRef key = name;
    // The prefixed key wins over a bare one, whichever comes first.
    if (key.consume_front(prefix) || !settings.get(key))
      settings[key.str()] = value;
  }
  return settings;
}

static llvm::Error apply(const std::string &path, const json::Object &settings,
                         void (*read)(Section, ModelConfig &),
                         ModelConfig &model) {
  ConfigFile file{path, ""};
  read({file, &settings}, model);
  return file.getError();
}

static llvm::Error applyFile(const std::string &path,
                             void (*read)(Section, ModelConfig &),
                             ModelConfig &model) {
  llvm::Expected<json::Object> settings = readJsonObject(path);
  return settings ? apply(path, *settings, read, model) : settings.takeError();
}

llvm::Expected<ModelConfig> ModelConfig::read(const Checkpoint &checkpoint) {
  ModelConfig model;
  if (const GgufFile *file = checkpoint.getGguf()) {
    model.isGguf = true;
    model.path = file->getPath();
    if (llvm::Error error =
            apply(model.path, getGgufSettings(*file), readModel, model))
      return error;
    return model;
  }
  model.path = checkpoint.getSibling("config.json");
  if (llvm::Error error = applyFile(model.path, readModel, model))
    return error;
  std::string generation = checkpoint.getSibling("generation_config.json");
  if (llvm::sys::fs::exists(generation))
    if (llvm::Error error = applyFile(generation, readTokens, model))
      return error;
  return model;
}

bool ModelConfig::isIn(const Checkpoint &checkpoint) {
  if (const GgufFile *file = checkpoint.getGguf())
    return getGgufSettings(*file).get("block_count");
  auto settings = llvm::expectedToOptional(
      readJsonObject(checkpoint.getSibling("config.json")));
  return settings && settings->get("model_type");
}
