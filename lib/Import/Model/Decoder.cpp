//===- Decoder.cpp - Composes a decoder from its blocks -------------------===//

#include "Model/Decoder.h"

#include "Model/Blocks.h"
#include "Model/ModelTensors.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::bq;

// A leading slash marks a name without the prefix of the model's body.
// clang-format off
static constexpr ModuleName
  kEmbedding{"token_embd", "embed_tokens", "wte"},
  kPositions{"position_embd", "", "wpe"},
  kRopeDivisors{"rope_freqs", "rope_freqs", ""},
  kFinalNorm{"output_norm", "norm", "ln_f"},
  kHead{"output", "/lm_head", "/lm_head"},
  kAttention{"", "layers.{0}.self_attn", "h.{0}.attn"},
  kAttentionNorm{"blk.{0}.attn_norm", "layers.{0}.input_layernorm", "h.{0}.ln_1"},
  kQueryKeyValue{"blk.{0}.attn_qkv", "layers.{0}.self_attn.qkv_proj", "h.{0}.attn.c_attn"},
  kQuery{"blk.{0}.attn_q", "layers.{0}.self_attn.q_proj", ""},
  kKey{"blk.{0}.attn_k", "layers.{0}.self_attn.k_proj", ""},
  kValue{"blk.{0}.attn_v", "layers.{0}.self_attn.v_proj", ""},
  kQueryNorm{"blk.{0}.attn_q_norm", "layers.{0}.self_attn.q_norm", ""},
  kKeyNorm{"blk.{0}.attn_k_norm", "layers.{0}.self_attn.k_norm", ""},
  kOutput{"blk.{0}.attn_output", "layers.{0}.self_attn.o_proj", "h.{0}.attn.c_proj"},
  kFeedNorm{"blk.{0}.ffn_norm", "layers.{0}.post_attention_layernorm", "h.{0}.ln_2"},
  kGate{"blk.{0}.ffn_gate", "layers.{0}.mlp.gate_proj", ""},
  kUp{"blk.{0}.ffn_up", "layers.{0}.mlp.up_proj", "h.{0}.mlp.c_fc"},
  kDown{"blk.{0}.ffn_down", "layers.{0}.mlp.down_proj", "h.{0}.mlp.c_proj"},
  kRouter{"blk.{0}.ffn_gate_inp", "layers.{0}.mlp.gate", ""},
  kExpertGate{"blk.{0}.ffn_gate_exps", "layers.{0}.mlp.experts.{1}.gate_proj", ""},
  kExpertUp{"blk.{0}.ffn_up_exps", "layers.{0}.mlp.experts.{1}.up_proj", ""},
  kExpertDown{"blk.{0}.ffn_down_exps", "layers.{0}.mlp.experts.{1}.down_proj", ""},
  kStackedGateUp{"blk.{0}.ffn_gate_up_exps.weight", "layers.{0}.mlp.experts.gate_up_proj", ""},
  kStackedDown{"blk.{0}.ffn_down_exps.weight", "layers.{0}.mlp.experts.down_proj", ""};
// clang-format on

static constexpr int64_t kAnySize = ModelTensors::kAnySize;

static int64_t getColumns(Value matrix) {
  return cast<ShapedType>(matrix.getType()).getShape().back();
}

namespace {

class Decoder {
public:
  Decoder(ImplicitLocOpBuilder &b, const Checkpoint &checkpoint,
          const ModelConfig &config, const DecoderStep &step)
      : b(b), blocks(b), checkpoint(checkpoint), config(config), step(step),
        tensors(b.getContext(), checkpoint, config, kFinalNorm),
        batch(blocks.getSize(step.tokens, 0)),
        length(blocks.getSize(step.tokens, 1)) {}

  FailureOr<Value> emit();

private:
  // Modules of the current layer.
  std::string spell(const ModuleName &module, int64_t expert = 0) const {
    return tensors.spell(module, layer, expert);
  }
  bool has(const ModuleName &module) const {
    return tensors.has(spell(module) + ".weight");
  }
  Value getVector(const Twine &name, int64_t size);
  bool needsBias(const ModuleName &module) const;
  Value getBias(const ModuleName &module, int64_t size);
  Value getStack(const Twine &name, int64_t rows, int64_t columns);
  Value getExperts(const ModuleName &module, int64_t rows, int64_t columns);
  Value lookUp(const ModuleName &module, int64_t size, Value rows);
  Value project(const ModuleName &module, Value x, int64_t rows = kAnySize);
  Value normalize(const ModuleName &module, Value x);

  Value getPositions();
  Value getHeads(Value x);
  Value keepWanted(Value x);
  std::array<Value, 3> getQueryKeyValue(Value x);
  Value attend(Value queries, Value keys, Value values, OpFoldResult count);
  Value addAttention(Value x);
  Value addFeedForward(Value x);
  Value addExperts(Value x);

  ImplicitLocOpBuilder &b;
  DecoderBlocks blocks;
  const Checkpoint &checkpoint;
  const ModelConfig &config;
  const DecoderStep &step;
  ModelTensors tensors;
  OpFoldResult batch, length;
  Rotation rotation;
  int64_t layer = 0;
  bool hasReported = false;
};

} // namespace

//===----------------------------------------------------------------------===//
// Modules
//===----------------------------------------------------------------------===//

Value Decoder::getVector(const Twine &name, int64_t size) {
  return blocks.join(
      DequantizeOp::create(b, tensors.get(name, 1, size).emit(b)), 0);
}

bool Decoder::needsBias(const ModuleName &module) const {
  if (llvm::is_contained({&kQueryKeyValue, &kQuery, &kKey, &kValue}, &module))
    return config.biasesAttention || config.architecture.biasesHeads;
  if (llvm::is_contained({&kGate, &kUp, &kDown}, &module))
    return config.biasesFeedForward;
  if (llvm::is_contained({&kAttentionNorm, &kFeedNorm, &kFinalNorm}, &module))
    return config.architecture.isLikeGpt2;
  return &module == &kOutput && config.biasesAttention &&
         !config.architecture.biasesHeads;
}

Value Decoder::getBias(const ModuleName &module, int64_t size) {
  std::string name = spell(module) + ".bias";
  return needsBias(module) || tensors.has(name) ? getVector(name, size)
                                                : nullptr;
}

/// `rows` are those of one expert.
Value Decoder::getStack(const Twine &name, int64_t rows, int64_t columns) {
  const Weight *weight = &tensors.get(name, rows * config.experts, columns);
  if (weight->rows % config.experts != 0)
    weight = &tensors.get(name, config.experts, columns);
  return StackOp::create(b, weight->emit(b), config.experts);
}

Value Decoder::getExperts(const ModuleName &module, int64_t rows,
                          int64_t columns) {
  if (config.isGguf)
    return getStack(spell(module) + ".weight", rows, columns);
  SmallVector<Value> matrices;
  for (int64_t expert : llvm::seq(config.experts)) {
    const Weight &weight =
        tensors.get(spell(module, expert) + ".weight", rows, columns);
    if (weight.needsInput)
      tensors.fail(weight,
                   "an expert that scales its input is not implemented");
    rows = weight.rows;
    matrices.push_back(weight.emit(b));
  }
  return StackOp::create(b, ConcatOp::create(b, matrices), config.experts);
}

Value Decoder::lookUp(const ModuleName &module, int64_t size, Value rows) {
  Value table =
      tensors.get(spell(module) + ".weight", size, config.width).emit(b);
  return GatherOp::create(
      b,
      RankedTensorType::get({ShapedType::kDynamic, config.width},
                            b.getF32Type()),
      table, rows);
}

Value Decoder::project(const ModuleName &module, Value x, int64_t rows) {
  const Weight &weight =
      tensors.get(spell(module) + ".weight", rows, getColumns(x));
  b.setLoc(NameLoc::get(b.getStringAttr(weight.name)));
  FailureOr<Value> input =
      weight.emitInput(b, x, step.roundsWithInputScales && !hasReported);
  hasReported |= failed(input);
  Value product = MatmulOp::create(b, input.value_or(x), weight.emit(b));
  return blocks.add(product, getBias(module, weight.rows));
}

Value Decoder::normalize(const ModuleName &module, Value x) {
  bool centers = config.architecture.isLikeGpt2;
  Value weight = getVector(spell(module) + ".weight", getColumns(x));
  return blocks.normalize(x, weight,
                          centers ? getBias(module, getColumns(x)) : nullptr,
                          config.epsilon, centers);
}

//===----------------------------------------------------------------------===//
// Attention
//===----------------------------------------------------------------------===//

Value bq::getCacheSequence(ImplicitLocOpBuilder &b, const ModelConfig &config,
                           Value sequence, Value layer) {
  Value layers = arith::ConstantIndexOp::create(b, config.layers);
  return b.createOrFold<arith::AddIOp>(
      arith::MulIOp::create(b, sequence, layers), layer);
}

Value Decoder::getPositions() {
  Emitter e(b.getLoc(), b.getBlock());
  Val empty = e.emit<tensor::EmptyOp>(ArrayRef(batch), e.i32);
  Value starts = e.loop(
      e.index(0), e.emit<tensor::DimOp>(step.tokens, 0), 1, empty,
      [&](Val row, Emitter::Carried soFar) -> Emitter::Carried {
        Val sequence = e.emit<arith::IndexCastOp>(
            e.getIndexType(),
            e.emit<tensor::ExtractOp>(step.sequences, Value(row)));
        Val start = e.emit<CacheLengthOp>(
            step.cache, getCacheSequence(e, config, sequence, e.index(0)));
        return {
            e.emit<tensor::InsertOp>(start.to(e.i32), soFar[0], Value(row))};
      })[0];
  auto count = [](Emitter &inner, ArrayRef<Val> start) {
    return start[0] + getIndex(inner, 1).to(inner.i32);
  };
  return blocks.join(blocks.map("b->bl", starts, count, length, e.i32), 0);
}

Value Decoder::getHeads(Value x) {
  return blocks.split(x, 1,
                      {b.getIndexAttr(getColumns(x) / config.headSize),
                       b.getIndexAttr(config.headSize)});
}

Value Decoder::keepWanted(Value x) {
  Value first = arith::SubIOp::create(b, cast<Value>(length), step.wanted);
  return blocks.join(
      blocks.slice(blocks.split(x, 0, {batch, length}), 1, first, step.wanted),
      0);
}

std::array<Value, 3> Decoder::getQueryKeyValue(Value x) {
  int64_t queries = config.heads * config.headSize;
  int64_t keys = config.kvHeads * config.headSize;
  if (!config.architecture.isLikeGpt2 && !has(kQueryKeyValue))
    return {project(kQuery, x, queries), project(kKey, x, keys),
            project(kValue, x, keys)};
  Value all = project(kQueryKeyValue, x, queries + 2 * keys);
  auto take = [&](int64_t first, int64_t size) {
    return blocks.slice(all, 1, b.getIndexAttr(first), b.getIndexAttr(size));
  };
  return {take(0, queries), take(queries, keys), take(queries + keys, keys)};
}

/// Each sequence has `count` queries.
Value Decoder::attend(Value queries, Value keys, Value values,
                      OpFoldResult count) {
  auto locate = [&](Emitter &e, ArrayRef<Val> sequence) {
    return e
        .wrap(getCacheSequence(e, config, sequence[0].to(e.getIndexType()),
                               e.index(layer)))
        .to(e.i32);
  };
  Value sequences =
      blocks.map("b->b", step.sequences, locate, {}, b.getI32Type());
  const KVScales *stored =
      step.usesKVScales ? checkpoint.findKVScales(spell(kAttention)) : nullptr;
  if (step.usesKVScales && !stored)
    tensors.fail("the checkpoint has KV scales, but none for " +
                 quoteName(spell(kAttention)));
  ValueRange scales = stored ? stored->emit(b) : ValueRange();
  Value keyScale = stored ? scales[0] : Value();
  Value valueScale = stored ? scales[1] : Value();
  keys = blocks.split(keys, 0, {batch, length});
  values = blocks.split(values, 0, {batch, length});
  CacheAppendOp::create(b, step.cache, sequences, keys, values, keyScale,
                        valueScale);

  Value scale = blocks.constant(float(config.attentionScales[layer]));
  auto attention = AttentionOp::create(
      b, blocks.split(queries, 0, {batch, count}), ValueRange(step.cache));
  attention.getSequencesMutable().assign(sequences);
  attention.getScaleMutable().assign(scale);
  if (stored) {
    attention.getKeyScaleMutable().assign(keyScale);
    attention.getValueScaleMutable().assign(valueScale);
  }
  attention.setCausal(true);
  if (config.windows[layer] > 0)
    attention.setWindow(config.windows[layer]);
  return blocks.join(blocks.join(attention.getOutput(), 0), 1);
}

Value Decoder::addAttention(Value x) {
  auto [queries, keys, values] = getQueryKeyValue(normalize(kAttentionNorm, x));
  for (auto [heads, norm] :
       {std::pair(&queries, &kQueryNorm), std::pair(&keys, &kKeyNorm)}) {
    *heads = getHeads(*heads);
    if (config.architecture.normsHeads)
      *heads = normalize(*norm, *heads);
    if (rotation.cosines)
      *heads = blocks.rotate(*heads, rotation);
  }
  // Past its keys and values, the last layer matters only to logits.
  OpFoldResult count = length;
  if (layer == config.layers - 1) {
    queries = keepWanted(queries);
    x = keepWanted(x);
    count = step.wanted;
  }
  Value attended = attend(queries, keys, getHeads(values), count);
  return blocks.add(project(kOutput, attended, config.width), x);
}

//===----------------------------------------------------------------------===//
// Feed-forward blocks
//===----------------------------------------------------------------------===//

Value Decoder::addFeedForward(Value x) {
  Value input = normalize(kFeedNorm, x), inner;
  if (config.architecture.isLikeGpt2) {
    inner = blocks.activate(config.activation, project(kUp, input), nullptr);
  } else {
    Value gate = project(kGate, input);
    inner = blocks.activate(config.activation, gate,
                            project(kUp, input, getColumns(gate)));
  }
  return blocks.add(project(kDown, inner, config.width), x);
}

Value Decoder::addExperts(Value x) {
  Value input = normalize(kFeedNorm, x);
  Routing routing =
      blocks.route(project(kRouter, input, config.experts),
                   config.expertsPerToken, config.normalizesChosenExperts);
  input = blocks.repeatRows(input, config.expertsPerToken);
  Value experts = blocks.join(routing.experts, 0);
  auto multiply = [&](Value rows, Value weights) -> Value {
    return ExpertMatmulOp::create(b, rows, weights, experts);
  };

  Value gate, up, down;
  if (tensors.has(spell(kStackedGateUp))) {
    Value both = multiply(
        input, getStack(spell(kStackedGateUp), kAnySize, config.width));
    int64_t size = getColumns(both) / 2;
    tensors.get(spell(kStackedGateUp), 2 * size * config.experts, config.width);
    gate = blocks.slice(both, 1, b.getIndexAttr(0), b.getIndexAttr(size));
    up = blocks.slice(both, 1, b.getIndexAttr(size), b.getIndexAttr(size));
    down = getStack(spell(kStackedDown), config.width, size);
  } else {
    gate = multiply(input, getExperts(kExpertGate, kAnySize, config.width));
    up = multiply(input, getExperts(kExpertUp, getColumns(gate), config.width));
    down = getExperts(kExpertDown, config.width, getColumns(gate));
  }
  return blocks.combine(
      multiply(blocks.activate(config.activation, gate, up), down), routing, x);
}

//===----------------------------------------------------------------------===//
// The whole
//===----------------------------------------------------------------------===//

FailureOr<Value> Decoder::emit() {
  Value positions = getPositions();
  // A file may keep either one of two tied matrices.
  auto orTied = [&](const ModuleName &own, const ModuleName &other) {
    return config.mayTieEmbeddings && !has(own) && has(other) ? other : own;
  };
  ModuleName embedding = orTied(kEmbedding, kHead);
  Value x = lookUp(embedding, kAnySize, blocks.join(step.tokens, 0));
  if (config.architecture.isLikeGpt2) {
    x = blocks.add(x, lookUp(kPositions, config.contextLimit, positions));
  } else {
    // This is how GGUF states Llama 3's scaling.
    Value divisors =
        has(kRopeDivisors)
            ? getVector(spell(kRopeDivisors) + ".weight", config.headSize / 2)
            : nullptr;
    rotation = blocks.getRotation(config.rope, positions, divisors);
  }

  for (layer = 0; layer < config.layers && tensors.isSound(); ++layer) {
    x = addAttention(x);
    x = config.experts > 0 && !has(kGate) ? addExperts(x) : addFeedForward(x);
  }
  int64_t vocabulary =
      tensors.get(spell(embedding) + ".weight", kAnySize, config.width).rows;
  x = project(orTied(kHead, kEmbedding), normalize(kFinalNorm, x), vocabulary);
  if (hasReported || failed(tensors.finish()))
    return failure();
  return x;
}

FailureOr<Value> bq::emitDecoder(ImplicitLocOpBuilder &builder,
                                 const Checkpoint &checkpoint,
                                 const ModelConfig &config,
                                 const DecoderStep &step) {
  return Decoder(builder, checkpoint, config, step).emit();
}
