//===- Conventions.cpp - What a config says of its checkpoint -------------===//

#include "Conventions.h"

#include "bq/Checkpoint/Errors.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir;
using namespace mlir::bq;
using llvm::formatv;
namespace json = llvm::json;

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

static constexpr StringLiteral kFloatInput = "f8_e4m3";
static constexpr StringLiteral kIntegerInput = "rounded_int8";

static constexpr Layout kFloats = {
    .dtype = "F8_", .hasExponents = true, .input = kFloatInput};
static constexpr Layout kBytes = {.dtype = "I8", .input = kIntegerInput};
static constexpr Layout kFloatPairs = {.dtype = "U8", .codes = "e2m1"};
static constexpr Layout kMicroscaled = {
    .dtype = "U8", .codes = "e2m1", .hasExponents = true};
static constexpr Layout kRowPairs = {"U8", "int4", Packing::RowPairs};
static constexpr Layout kBiased = {"I32", "biased{0}", Packing::Rows,
                                   "biased{0}", Packing::Words};

static constexpr Layout getTransposed(StringLiteral codes, Packing packing,
                                      StringLiteral zeros) {
  return {"I32", codes, packing, zeros, Packing::Rows, /*transposed=*/true};
}
static constexpr Layout kGptqV1 =
    getTransposed("uint{0}", Packing::Words, "decremented{0}");
static constexpr Layout kGptqV2 =
    getTransposed("uint{0}", Packing::Words, "uint{0}");
/// By whether the nibbles are reordered, and whether they are signed.
static constexpr Layout kColumns[2][2] = {
    {getTransposed("uint{0}", Packing::Columns, "uint{0}"),
     getTransposed("int{0}", Packing::Columns, "int{0}")},
    {getTransposed("reordered_uint{0}", Packing::Columns, "reordered_uint{0}"),
     getTransposed("reordered_int{0}", Packing::Columns, "reordered_int{0}")}};

//===----------------------------------------------------------------------===//
// What producers share
//===----------------------------------------------------------------------===//

template <typename Row, size_t size>
static const Row *findRow(const Row (&table)[size], StringRef name) {
  const Row *row =
      llvm::find_if(table, [&](const Row &row) { return row.name == name; });
  return row == std::end(table) ? nullptr : row;
}

static std::string describeUnsupported(StringRef key, StringRef value) {
  return formatv("{0} {1} is not supported", key, quoteName(value));
}

static Scheme getUnsupported(StringRef key, StringRef value) {
  Scheme scheme;
  scheme.unsupported = describeUnsupported(key, value);
  return scheme;
}

static Scheme getScheme(ArrayRef<const Layout *> layouts, int64_t bits = 8) {
  Scheme scheme;
  scheme.layouts.assign(layouts);
  scheme.bits = bits;
  return scheme;
}

/// A size of -1 is a whole row.
static std::array<int64_t, 2> readGroup(Section config, int64_t otherwise) {
  int64_t size = config.getInteger({"group_size", "q_group_size"}, otherwise);
  if (size < 1 && size != -1)
    config.fail(formatv("'group_size' must be positive or -1, but is {0}",
                        config.find({"group_size", "q_group_size"})
                            ? std::to_string(size)
                            : "missing"));
  return {1, size == -1 ? Scheme::kWhole : size};
}

static void setStaticInput(Scheme &scheme, StringRef type) {
  struct Input {
    StringLiteral name, format;
  };
  static constexpr Input kInputs[] = {{"float8", kFloatInput},
                                      {"fp8", kFloatInput},
                                      {"fp8_e4m3", kFloatInput},
                                      {"fp8_e5m2", "f8_e5m2"},
                                      {"int8", kIntegerInput}};
  const Input *input = findRow(kInputs, type);
  if (!input) {
    scheme = getUnsupported("static activations of type", type);
    return;
  }
  scheme.inputScale = Need::Required;
  scheme.inputFormat = input->format;
}

/// A module's tensors show that it is not quantized, so an exclusion only
/// cross-checks them, and one that cannot be understood does no harm.
static void exclude(Quantization &result, ArrayRef<StringRef> patterns) {
  for (StringRef pattern : patterns)
    result.exclusions.add(pattern, 0);
}

static void excludeAsTransformers(Section config, Quantization &result) {
  for (StringRef key : {"modules_to_not_convert", "ignored_layers"})
    for (StringRef segments : config.getStrings(key))
      result.exclusions.addSegments(segments, 0);
}

static void addTarget(Section config, Quantization &result, StringRef pattern,
                      Scheme scheme) {
  if (!result.targets.add(pattern, result.schemes.size()))
    config.fail(describeUnsupported("the pattern", pattern));
  result.schemes.push_back(std::move(scheme));
}

/// Such as `int4`, from compressed-tensors' arguments.
static std::string readType(Section arguments) {
  return arguments.getWord({"type"}, "int") +
         std::to_string(arguments.getInteger({"num_bits"}, 8));
}

/// `dynamic` may also be the string `local`.
static bool isStatic(Section arguments) {
  const json::Value *dynamic = arguments.find({"dynamic"});
  return arguments && (!dynamic || dynamic->getAsBoolean() == false);
}

//===----------------------------------------------------------------------===//
// compressed-tensors
//===----------------------------------------------------------------------===//

static Scheme readCompressedCodes(Section weights) {
  std::string type = readType(weights);
  if (StringRef(type).starts_with("int"))
    return getScheme({&kBiased, &kBytes}, weights.getInteger({"num_bits"}, 8));
  if (type == "float8")
    return getScheme(&kFloats);
  if (type != "float4")
    return getUnsupported("the type", type);
  if (weights.getWord({"strategy"}) != "tensor_group" &&
      weights.getInteger({"group_size"}, 0) != 16)
    return getScheme(&kMicroscaled);
  Scheme scheme = getScheme(&kFloatPairs);
  scheme.globalDivisor = Need::Required;
  return scheme;
}

static Scheme readCompressedGroup(Section group, StringRef outerFormat) {
  static constexpr StringLiteral kFormats[] = {
      "dense",           "float-quantized",     "int-quantized",
      "naive-quantized", "pack-quantized",      "nvfp4-pack-quantized",
      "mixed-precision", "mxfp4-pack-quantized"};
  std::string format = group.getWord({"format"}, outerFormat);
  if (!llvm::is_contained(kFormats, format))
    return getUnsupported("the format", format);

  Section weights = group.getSection({"weights"});
  Scheme scheme = readCompressedCodes(weights);
  std::string strategy = weights.getWord(
      {"strategy"}, weights.find({"group_size"}) ? "group" : "tensor");
  if (strategy == "group" || strategy == "tensor_group")
    scheme.block = readGroup(weights, 0);
  else if (strategy == "block")
    scheme.block = weights.getBlock({"block_structure"});
  else if (strategy != "tensor" && strategy != "channel")
    return getUnsupported("the strategy", strategy);

  scheme.zeros =
      weights.getBool({"symmetric"}, true) ? Need::OnlyZeros : Need::Required;
  const json::Value *order = weights.find({"actorder"});
  bool hasGroups =
      order && (*order == true || *order == "group" || *order == "dynamic");
  scheme.groups = hasGroups ? Need::Required : Need::Optional;
  if (Section input = group.getSection({"input_activations"}); isStatic(input))
    setStaticInput(scheme, readType(input));
  return scheme;
}

static void readCompressedTensors(Section config, Quantization &result) {
  Section sparsity = config.getSection({"sparsity_config"});
  if (std::string format = sparsity.getWord({"format"}, "dense");
      format != "dense")
    result.unsupported = describeUnsupported("the sparsity format", format);
  if (config.getSection({"transform_config"}))
    result.unsupported = "a 'transform_config' is not supported";
  exclude(result, config.getStrings({"ignore"}));

  // The producer tries regular expressions in alphabetical order.
  std::map<StringRef, Scheme> targets;
  std::string format = config.getWord({"format"}, "dense");
  for (StringRef name : config.getKeysInOrder("config_groups")) {
    Section group = config.getSection({"config_groups"}).getSection(name);
    if (!group.getSection({"weights"}))
      continue;
    Scheme scheme = readCompressedGroup(group, format);
    for (StringRef target : group.getStrings({"targets"}))
      targets[target] = scheme;
  }
  // A checkpoint does not say what class a module has.
  for (auto &[target, scheme] : targets) {
    bool isClass = !target.contains('.') && llvm::isUpper(target.str()[0]);
    if (!isClass)
      addTarget(config, result, target, scheme);
    else if (target == "Linear" || !result.otherwise)
      result.otherwise = scheme;
  }
  if (targets.contains("Embedding"))
    addTarget(config, result, "re:.*(embed|wte|wpe)[^.]*$",
              targets["Embedding"]);

  if (Section cache = config.getSection({"kv_cache_scheme"})) {
    result.cacheType = readType(cache) == "float8" ? "fp8" : readType(cache);
    result.needsKVScales = isStatic(cache);
  }
}

//===----------------------------------------------------------------------===//
// ModelOpt and Quark
//===----------------------------------------------------------------------===//

static Scheme readModelOptLayer(Section config) {
  struct Algorithm {
    StringLiteral name;
    const Layout *layout;
    /// The size of a group if the config has none; zero without groups.
    int64_t group;
    Need globalScale, inputScale;
  };
  using enum Need;
  static constexpr Algorithm kAlgorithms[] = {
      {"fp8", &kFloats, 0, Never, Optional},
      {"fp8_per_channel_per_token", &kFloats, 0, Never, Never},
      {"nvfp4", &kFloatPairs, 16, Required, Optional},
      {"nvfp4_awq", &kFloatPairs, 16, Required, Optional},
      {"w4a16_nvfp4", &kFloatPairs, 16, Required, Optional},
      {"w4a16_awq", &kRowPairs, 128, Never, Never}};
  std::string name = config.getWord({"quant_algo"});
  const Algorithm *algorithm = findRow(kAlgorithms, name);
  if (!algorithm)
    return getUnsupported("the algorithm", name);
  Scheme scheme = getScheme(algorithm->layout);
  if (algorithm->group)
    scheme.block = readGroup(config, algorithm->group);
  scheme.globalScale = algorithm->globalScale;
  scheme.inputScale = algorithm->inputScale;
  scheme.inputFormat = algorithm->layout->input;
  return scheme;
}

static void readModelOpt(Section config, Quantization &result) {
  if (Section inner = config.getSection({"quantization"}))
    config = inner;
  exclude(result, config.getStrings({"exclude_modules", "ignore"}));
  if (Section layers = config.getSection({"quantized_layers"})) {
    for (StringRef name : config.getKeysInOrder("quantized_layers"))
      addTarget(config, result, name,
                readModelOptLayer(layers.getSection(name)));
  } else if (config.find({"quant_algo"})) {
    result.otherwise = readModelOptLayer(config);
  }

  const json::Value *cache =
      config.find({"kv_cache_quant_algo", "kv_cache_scheme"});
  if (!cache)
    return;
  std::string type = cache->getAsObject()
                         ? readType(config.getSection({"kv_cache_scheme"}))
                         : cache->getAsString().value_or("").lower();
  if (type != "fp8" && type != "float8")
    result.unsupported = describeUnsupported("the KV cache type", type);
  result.cacheType = "fp8";
  result.needsKVScales = result.hasUnitKVScales = true;
}

static Scheme readQuarkLayer(Section layer, bool isReordered) {
  Section weight = layer.getSection({"weight"});
  std::string type = weight.getWord({"dtype"});
  std::string granularity = weight.getWord({"qscheme"}, "per_tensor");
  bool isGrouped = granularity == "per_group";
  Scheme scheme;
  if (type == "fp8_e4m3" || type == "fp8_e5m2")
    scheme = getScheme(&kFloats);
  else if (type == "int8" && !isGrouped)
    scheme = getScheme(&kBytes);
  else if ((type == "int4" || type == "uint4") && isGrouped)
    scheme = getScheme(&kColumns[isReordered][type == "int4"], 4);
  else if (type == "fp4" && weight.getWord({"scale_format"}) == "e8m0")
    scheme = getScheme(&kMicroscaled);
  else
    return getUnsupported("the type", type + " " + granularity);

  if (isGrouped)
    scheme.block = readGroup(weight, 0);
  else if (granularity == "per_block")
    scheme.block = weight.getBlock({"block_size"});
  else if (granularity == "per_channel" && weight.getInteger({"ch_axis"}, 0))
    return getUnsupported("the granularity", "per input channel");
  bool isSymmetric = weight.getBool({"symmetric"}, true) && type != "uint4";
  scheme.zeros = isSymmetric ? Need::Optional : Need::Required;
  Section input = layer.getSection({"input_tensors"});
  if (input && !input.getBool({"is_dynamic"}))
    setStaticInput(scheme, input.getWord({"dtype"}));
  return scheme;
}

static void readQuark(Section config, Quantization &result) {
  Section output = config.getSection({"export"});
  bool isReordered = output.getWord({"pack_method"}, "reorder") == "reorder";
  exclude(result, config.getStrings({"exclude"}));
  if (config.getSection({"layer_type_quant_config"}))
    result.unsupported = "a 'layer_type_quant_config' is not supported";
  for (StringRef pattern : config.getKeysInOrder("layer_quant_config")) {
    Section layer =
        config.getSection({"layer_quant_config"}).getSection(pattern);
    if (layer.find({"weight"}))
      addTarget(config, result, pattern, readQuarkLayer(layer, isReordered));
  }
  Section global = config.getSection({"global_quant_config"});
  if (global.find({"weight"}))
    result.otherwise = readQuarkLayer(global, isReordered);
  if (!output.getStrings({"kv_cache_group"}).empty()) {
    result.cacheType = "fp8";
    result.needsKVScales = true;
  }
}

//===----------------------------------------------------------------------===//
// GPTQ and AWQ
//===----------------------------------------------------------------------===//

/// Changes what `config` mentions.
static Scheme overrideGptq(Section config, Scheme scheme) {
  scheme.bits = config.getInteger({"bits", "w_bit", "wbits"}, scheme.bits);
  if (config.find({"group_size"}))
    scheme.block = readGroup(config, 0);
  bool isReordered =
      config.getBool({"desc_act"}, scheme.groups == Need::Required);
  scheme.groups = isReordered ? Need::Required : Need::Optional;
  return scheme;
}

static void readGptq(Section config, Quantization &result) {
  std::string format = config.getWord({"checkpoint_format", "format"}, "gptq");
  if (config.getBool({"is_marlin_format"}))
    format = "marlin";
  if (format != "gptq" && format != "gptq_v2")
    result.unsupported = describeUnsupported("the format", format);
  Scheme scheme = getScheme(format == "gptq" ? &kGptqV1 : &kGptqV2, 4);
  scheme.block = {1, Scheme::kWhole};
  scheme.zeros = Need::Required;
  result.otherwise = overrideGptq(config, scheme);

  for (StringRef key : config.getKeysInOrder("dynamic")) {
    StringRef pattern = key;
    if (pattern.consume_front("-:")) {
      // It hides only the patterns after it.
      if (result.targets.add(("re:" + pattern).str(), result.schemes.size()))
        result.schemes.emplace_back();
      continue;
    }
    pattern.consume_front("+:");
    Section changes = config.getSection({"dynamic"}).getSection(key);
    addTarget(config, result, ("re:" + pattern).str(),
              overrideGptq(changes, *result.otherwise));
  }
}

static void readAwq(Section config, Quantization &result) {
  std::string version = config.getWord({"version", "format"}, "gemm");
  if (version != "gemm")
    result.unsupported = describeUnsupported("the version", version);
  // Only Quark is known to leave out zero points, and its codes are signed.
  bool isSigned = !config.getBool({"zero_point"}, true);
  if (isSigned && !config.find({"pack_method"}))
    result.unsupported = "without zero points or a 'pack_method', the codes "
                         "could be signed or unsigned";
  bool isReordered = config.getWord({"pack_method"}, "reorder") == "reorder";
  if (int64_t bits = config.getInteger({"bits", "w_bit"}, 4); bits != 4)
    result.unsupported = formatv("AWQ with {0} bits is not supported", bits);
  Scheme scheme = getScheme(&kColumns[isReordered][isSigned], 4);
  scheme.block = readGroup(config, 128);
  scheme.zeros = isSigned ? Need::Optional : Need::Required;
  result.otherwise = scheme;
  excludeAsTransformers(config, result);
}

//===----------------------------------------------------------------------===//
// The others
//===----------------------------------------------------------------------===//

/// AutoFP8, and with a block size DeepSeek and transformers.
static void readFp8(Section config, Quantization &result) {
  Scheme scheme = getScheme(&kFloats);
  scheme.block = config.getBlock({"weight_block_size"});
  std::string activations = config.getWord({"activation_scheme"});
  if (activations != "dynamic")
    setStaticInput(scheme, "fp8");
  if (activations.empty())
    scheme.inputScale = Need::Optional;
  result.otherwise = scheme;
  excludeAsTransformers(config, result);
  if (config.getWord({"kv_cache_scheme"}) == "static") {
    result.cacheType = "fp8";
    result.needsKVScales = true;
  }
}

static void readRbln(Section config, Quantization &result) {
  std::string weights = config.getWord({"weights"}, "fp16");
  std::string activations = config.getWord({"activations"}, "fp16");
  if (std::string precision = config.getWord({"precision"});
      !precision.empty()) {
    if (precision != "w4a16")
      result.unsupported = describeUnsupported("the precision", precision);
    if (config.find({"weights", "activations"}))
      config.fail("'precision' cannot accompany 'weights' or 'activations'");
    weights = "int4";
  }
  if (std::string cache = config.getWord({"kv_caches"}, "fp16");
      cache != "fp16") {
    if (cache != "fp8")
      result.unsupported = describeUnsupported("the KV cache type", cache);
    result.cacheType = cache;
    result.needsKVScales = true;
  }
  if (weights == "fp16")
    return;
  if (!llvm::is_contained({"int4", "int8", "fp8"}, StringRef(weights)))
    result.unsupported = describeUnsupported("the type", weights);
  Scheme scheme = getScheme(weights == "fp8" ? &kFloats : &kBytes);
  scheme.block = config.find({"group_size"})
                     ? readGroup(config, 0)
                     : config.getBlock({"weight_block_size"});
  scheme.infersGroups = true;
  scheme.zeros = scheme.groups = Need::Optional;
  if (activations != "fp16")
    setStaticInput(scheme, activations);
  result.otherwise = scheme;
  result.coversProjections = true;
}

/// Its 4-bit tensors describe themselves.
static void readBitsAndBytes(Section config, Quantization &result) {
  if (config.getBool({"load_in_8bit"}))
    result.unsupported = "'load_in_8bit' is not supported";
}

//===----------------------------------------------------------------------===//
// Quantization
//===----------------------------------------------------------------------===//

namespace {
struct Convention {
  StringLiteral name;
  void (*read)(Section, Quantization &);
};
} // namespace

static constexpr Convention kConventions[] = {
    {"compressed-tensors", readCompressedTensors},
    {"compressed_tensors", readCompressedTensors},
    {"fp8", readFp8},
    {"modelopt", readModelOpt},
    {"modelopt_fp4", readModelOpt},
    {"quark", readQuark},
    {"gptq", readGptq},
    {"awq", readAwq},
    {"mxfp4", excludeAsTransformers},
    {"bitsandbytes", readBitsAndBytes},
    {"rbln", readRbln}};

void Quantization::readConvention(Section config) {
  if (const Convention *convention = findRow(kConventions, method))
    convention->read(config, *this);
  else if (method.empty())
    unsupported = "the config has no 'quant_method'";
  else
    unsupported = describeUnsupported("the method", method);
}

void Quantization::assumeNoConfig() {
  otherwise = getScheme({&kFloats, &kBytes});
  otherwise->zeros = otherwise->inputScale = Need::Optional;
}

const Scheme *Quantization::findScheme(StringRef module) const {
  if (exclusions.find(module))
    return nullptr;
  std::optional<size_t> target = targets.find(module);
  if (!target)
    return otherwise ? &*otherwise : nullptr;
  const Scheme &scheme = schemes[*target];
  return scheme.layouts.empty() && scheme.unsupported.empty() ? nullptr
                                                              : &scheme;
}

const Scheme &Quantization::getBlocksScheme() {
  static const Scheme scheme = [] {
    Scheme blocks = getScheme(&kMicroscaled);
    blocks.block = {1, 32};
    return blocks;
  }();
  return scheme;
}
