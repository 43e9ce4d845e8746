//===- Spellings.cpp - What a tensor is, by its name ----------------------===//

#include "Spellings.h"

#include "llvm/ADT/StringMap.h"

using namespace mlir;
using namespace mlir::bq;
using enum Role;

namespace {
struct Spelling {
  /// Follows the module's name and a dot, or starts with its own separator.
  StringLiteral suffix;
  Role role;
  bool isCommonName = false;
};
} // namespace

static constexpr bool kCommon = true;

/// The first match counts.
static constexpr Spelling kSpellings[] = {
    {"weight", Role::Weight},
    {"bias", Bias, kCommon},
    {"weight_packed", PackedCodes},
    {"qweight", PackedCodes},
    {"blocks", Blocks, kCommon},
    {"_blocks", Blocks, kCommon},

    {"k_proj.output_scale", KeyScale},
    {"v_proj.output_scale", ValueScale},
    {"q_proj.output_scale", ProductScale},
    {"prob_output_scale", ProductScale},
    {"q_scale", ProductScale},
    {"k_scale", KeyScale},
    {"k_scales", KeyScale},
    {"v_scale", ValueScale},
    {"v_scales", ValueScale},
    {"kv_scale", JointScale},
    {"kv_scales", JointScale},
    {"k_proj.k_bias", CacheOffset},
    {"v_proj.v_bias", CacheOffset},
    {"k_proj.output_zero_point", CacheOffset},
    {"v_proj.output_zero_point", CacheOffset},
    {"q_zero_point", CacheOffset},
    {"k_zero_point", CacheOffset},
    {"v_zero_point", CacheOffset},

    {"weight_scale", Scale},
    {"weight_scale_inv", Scale},
    {"w_scale", Scale},
    {"weight.absmax", Scale},
    {"scale", Scale, kCommon},
    {"scales", Scale, kCommon},
    {"weight_scale_2", GlobalScale},
    {"weight_global_scale", GlobalDivisor},
    {"weight_zero_point", ZeroPoint},
    {"qzeros", ZeroPoint},
    {"zero_point", ZeroPoint, kCommon},
    {"weight_g_idx", Groups},
    {"g_idx", Groups},
    {"weight_shape", Shape},

    {"input_scale", InputScale},
    {"act_scale", InputScale},
    {"activation_scale", InputScale},
    {"a_scale", InputScale},
    {"input_global_scale", InputDivisor},
    {"input_zero_point", InputZeroPoint},
    {"pre_quant_scale", InputMultiplier},
    {"input_quantizer._pre_quant_scale", InputMultiplier},

    {"weight.quant_state.bitsandbytes__nf4", State},
    {"weight.quant_state.bitsandbytes__fp4", State},
    {"weight.quant_map", Table},
    {"weight.nested_absmax", NestedScale},
    {"weight.nested_quant_map", NestedTable},

    {"_scales", Scale, kCommon},
    {"_scale_inv", Scale},
    {"_weight_scale", Scale}};

/// A cache's scales may be stored under any of these.
static constexpr StringLiteral kProjections[] = {"q_proj", "k_proj", "v_proj",
                                                 "qkv_proj"};

StringRef bq::describeRole(Role role) {
  switch (role) {
  case Role::Weight:
  case PackedCodes:
  case Blocks:
    return "weight";
  case Scale:
    return "scale";
  case GlobalScale:
  case GlobalDivisor:
    return "global scale";
  case ZeroPoint:
    return "zero point";
  case Groups:
    return "group index";
  case InputScale:
  case InputDivisor:
  case InputMultiplier:
    return "input scale";
  case Table:
  case NestedTable:
    return "table of codes";
  case NestedScale:
    return "nested scale";
  case KeyScale:
    return "K scale";
  case ValueScale:
    return "V scale";
  case JointScale:
    return "KV scale";
  default:
    return "tensor";
  }
}

bool bq::isWideFloat(const SafeTensor &tensor) {
  return llvm::is_contained({"F16", "BF16", "F32", "F64"}, tensor.dtype);
}

const SafeTensor *Module::find(Role role) const {
  const Part *part =
      llvm::find_if(parts, [&](const Part &part) { return part.role == role; });
  return part == parts.end() ? nullptr : part->tensor;
}

llvm::Error Module::checkDistinct() const {
  for (const Part &part : parts) {
    if (llvm::is_contained({Unknown, ProductScale, CacheOffset}, part.role))
      continue;
    if (const SafeTensor *first = find(part.role); first != part.tensor)
      return part.tensor->error("it is a second " + describeRole(part.role) +
                                ", beside " + quoteName(first->name));
  }
  return llvm::Error::success();
}

/// Removes `suffix` and the dot before it.
static bool consumeSuffix(StringRef &name, StringRef suffix) {
  StringRef rest = name;
  if (!rest.consume_back(suffix) ||
      !(suffix.starts_with("_") || rest.empty() || rest.consume_back(".")))
    return false;
  name = rest;
  return true;
}

/// Leaves `name` as that of the tensor's module.
static Part recognize(const SafeTensor &tensor, StringRef &name) {
  for (const Spelling &spelling : kSpellings) {
    if (!consumeSuffix(name, spelling.suffix))
      continue;
    if (spelling.role >= KeyScale)
      (void)llvm::any_of(kProjections, [&](StringRef projection) {
        return consumeSuffix(name, projection);
      });
    // Quark's AWQ export also renames the weights that it does not quantize.
    if (spelling.role == PackedCodes && isWideFloat(tensor))
      return {&tensor, Role::Weight, /*isCommonName=*/false};
    return {&tensor, spelling.role, spelling.isCommonName};
  }
  name = name.contains('.') ? name.rsplit('.').first : "";
  return {&tensor, Unknown, kCommon};
}

Modules bq::groupByModule(ArrayRef<const SafeTensor *> tensors) {
  Modules modules;
  llvm::StringMap<size_t> ordinary, attention;
  for (const SafeTensor *tensor : tensors) {
    StringRef name = tensor->name;
    Part part = recognize(*tensor, name);
    bool isAttention = part.role >= KeyScale;
    std::vector<Module> &list =
        isAttention ? modules.attention : modules.ordinary;
    auto [entry, isNew] =
        (isAttention ? attention : ordinary).try_emplace(name, list.size());
    if (isNew)
      list.push_back({name, {}});
    list[entry->second].parts.push_back(part);
  }
  return modules;
}
