//===- GgmlPeer.cpp - ggml as the benchmark's peer ------------------------===//
//
// ggml runs as llama.cpp runs it: weights in its own buffers, threads that
// persist, and a graph that is planned once.
//
//===----------------------------------------------------------------------===//

#include "../Contender.h"

#include <ggml-cpp.h>
#include <ggml-cpu.h>

#include <cmath>

using namespace mlir::bq::bench;

namespace {

class GgmlMatmul : public Matmul {
public:
  GgmlMatmul(ggml_backend_buffer_type_t bufferType, const PeerWeights &source,
             int64_t count, ggml_threadpool *pool, int threads);

  /// Copies the weights in, unless `device` cannot multiply by them there.
  bool load(ggml_backend_dev_t device, std::span<const uint8_t> bytes);

  std::string getName() const override {
    return ggml_backend_buffer_name(buffer.get());
  }
  Call bind(int64_t batch, const float *input, float *output) override;

private:
  ggml_tensor *createProduct(ggml_context *owner, int64_t batch) const;

  ggml_threadpool *pool;
  int threads;
  ggml_context_ptr context;
  ggml_backend_buffer_ptr buffer;
  std::vector<ggml_tensor *> copies;
  size_t next = 0;
};

class GgmlPeer : public Peer {
public:
  explicit GgmlPeer(int threads);
  ~GgmlPeer() override { ggml_threadpool_free(pool); }

  std::string describe() const override;
  bool usesAvx() const override { return ggml_cpu_has_avx(); }
  std::vector<std::unique_ptr<Matmul>> loadMatmuls(const PeerWeights &weights,
                                                   int64_t copies) override;
  Call bindDequantize(const PeerWeights &weights, float *output) override;
  std::vector<NamedCall> bindQuantizers(const PeerWeights &weights,
                                        const float *input,
                                        uint8_t *output) override;
  std::vector<NamedCall> bindAttention(const AttentionTask &task) override;

private:
  Call bindAttention(const AttentionTask &task, ggml_type type);

  template <typename Function>
  Function getExtension(const char *name) const {
    return reinterpret_cast<Function>(
        ggml_backend_reg_get_proc_address(backend, name));
  }

  ggml_backend_reg_t backend = ggml_backend_cpu_reg();
  ggml_threadpool *pool;
  int threads;
};

} // namespace

/// Makes room to describe `tensors` tensors and a graph, but not for data.
static ggml_context_ptr createContext(size_t tensors) {
  size_t bytes = tensors * ggml_tensor_overhead() + ggml_graph_overhead();
  return ggml_context_ptr(ggml_init({bytes, nullptr, /*no_alloc=*/true}));
}

/// Plans the graph that ends in `result`, and returns a call that runs it.
static Call planGraph(const std::shared_ptr<ggml_context> &owner,
                      ggml_tensor *result, ggml_threadpool *pool, int threads) {
  ggml_cgraph *graph = ggml_new_graph(owner.get());
  ggml_build_forward_expand(graph, result);
  ggml_cplan plan = ggml_graph_plan(graph, threads, pool);
  std::shared_ptr<ggml_backend_buffer> work(
      ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(),
                                     plan.work_size),
      ggml_backend_buffer_free);
  plan.work_data =
      static_cast<uint8_t *>(ggml_backend_buffer_get_base(work.get()));
  return [owner, work, graph, plan]() mutable {
    GGML_ASSERT(ggml_graph_compute(graph, &plan) == GGML_STATUS_SUCCESS);
  };
}

/// A user's declaration may give a GGUF type a meaning that ggml does not.
static bool isGgmlType(const PeerWeights &weights) {
  if (weights.ggufType >= GGML_TYPE_COUNT)
    return false;
  auto type = static_cast<ggml_type>(weights.ggufType);
  auto [rows, columns] = weights.shape;
  return ggml_blck_size(type) != 0 && columns % ggml_blck_size(type) == 0 &&
         rows * ggml_row_size(type, columns) == weights.bytes.size();
}

GgmlMatmul::GgmlMatmul(ggml_backend_buffer_type_t bufferType,
                       const PeerWeights &source, int64_t count,
                       ggml_threadpool *pool, int threads)
    : pool(pool), threads(threads), context(createContext(count)),
      copies(count) {
  for (ggml_tensor *&copy : copies)
    copy = ggml_new_tensor_2d(context.get(),
                              static_cast<ggml_type>(source.ggufType),
                              source.shape.columns, source.shape.rows);
  buffer.reset(
      ggml_backend_alloc_ctx_tensors_from_buft(context.get(), bufferType));
  GGML_ASSERT(buffer && "out of memory");
}

ggml_tensor *GgmlMatmul::createProduct(ggml_context *owner,
                                       int64_t batch) const {
  ggml_tensor *weights = copies.front();
  return ggml_mul_mat(
      owner, weights,
      ggml_new_tensor_2d(owner, GGML_TYPE_F32, weights->ne[0], batch));
}

bool GgmlMatmul::load(ggml_backend_dev_t device,
                      std::span<const uint8_t> bytes) {
  ggml_context_ptr probe = createContext(2);
  if (!ggml_backend_dev_supports_op(device, createProduct(probe.get(), 1)))
    return false;
  for (ggml_tensor *copy : copies)
    ggml_backend_tensor_set(copy, bytes.data(), 0, bytes.size());
  return true;
}

Call GgmlMatmul::bind(int64_t batch, const float *input, float *output) {
  std::shared_ptr<ggml_context> owner = createContext(2);
  ggml_tensor *product = createProduct(owner.get(), batch);
  product->src[1]->data = const_cast<float *>(input);
  product->data = output;
  return [this, product, run = planGraph(owner, product, pool, threads)] {
    product->src[0] = copies[next++ % copies.size()];
    run();
  };
}

GgmlPeer::GgmlPeer(int threads) : threads(threads) {
  ggml_log_set(
      [](ggml_log_level level, const char *text, void *) {
        if (level == GGML_LOG_LEVEL_ERROR)
          fputs(text, stderr);
      },
      nullptr);
  ggml_threadpool_params params = ggml_threadpool_params_default(threads);
  // Idle threads spin for about a millisecond: far longer than the gap between
  // two calls, and soon over when another contender is to run.
  params.poll = 1;
  pool = ggml_threadpool_new(&params);
}

std::string GgmlPeer::describe() const {
  std::string text = std::string("ggml ") + ggml_version() + " with";
  auto getFeatures =
      getExtension<ggml_backend_get_features_t>("ggml_backend_get_features");
  for (auto *feature = getFeatures(backend); feature->name; ++feature)
    text.append(" ").append(feature->name);
  return text;
}

std::vector<std::unique_ptr<Matmul>>
GgmlPeer::loadMatmuls(const PeerWeights &weights, int64_t copies) {
  std::vector<std::unique_ptr<Matmul>> matmuls;
  if (!isGgmlType(weights) ||
      !ggml_get_type_traits_cpu(static_cast<ggml_type>(weights.ggufType))
           ->vec_dot)
    return matmuls;

  ggml_backend_dev_t device = ggml_backend_reg_dev_get(backend, 0);
  auto add = [&](ggml_backend_buffer_type_t bufferType) {
    auto matmul = std::make_unique<GgmlMatmul>(bufferType, weights, copies,
                                               pool, threads);
    if (matmul->load(device, weights.bytes))
      matmuls.push_back(std::move(matmul));
  };
  add(ggml_backend_cpu_buffer_type());
  auto getRepackingTypes = getExtension<ggml_backend_dev_get_extra_bufts_t>(
      "ggml_backend_dev_get_extra_bufts");
  for (auto *bufferType = getRepackingTypes(device); *bufferType; ++bufferType)
    add(*bufferType);
  return matmuls;
}

Call GgmlPeer::bindDequantize(const PeerWeights &weights, float *output) {
  if (!isGgmlType(weights))
    return {};
  ggml_to_float_t toFloat =
      ggml_get_type_traits(static_cast<ggml_type>(weights.ggufType))->to_float;
  if (!toFloat)
    return {};
  return [=] {
    toFloat(weights.bytes.data(), output,
            weights.shape.rows * weights.shape.columns);
  };
}

std::vector<NamedCall> GgmlPeer::bindQuantizers(const PeerWeights &weights,
                                                const float *input,
                                                uint8_t *output) {
  std::vector<NamedCall> calls;
  if (!isGgmlType(weights))
    return calls;
  int64_t elements = weights.shape.rows * weights.shape.columns;
  auto add = [&](const char *name, ggml_from_float_t fromFloat) {
    if (fromFloat)
      calls.push_back({name, [=] { fromFloat(input, output, elements); }});
  };
  auto type = static_cast<ggml_type>(weights.ggufType);
  add("from_float_ref", ggml_get_type_traits(type)->from_float_ref);
  add("from_float", ggml_get_type_traits_cpu(type)->from_float);
  return calls;
}

/// Makes the `[tokens, heads, size]` in memory look like `[heads, tokens,
/// size]`.
static ggml_tensor *createHeads(ggml_context *owner, ggml_type type,
                                int64_t tokens, int64_t heads, int64_t size,
                                const void *data) {
  ggml_tensor *tensor = ggml_new_tensor_3d(owner, type, size, tokens, heads);
  tensor->nb[2] = ggml_row_size(type, size);
  tensor->nb[1] = tensor->nb[2] * heads;
  tensor->data = const_cast<void *>(data);
  return tensor;
}

static void writeCausalMask(const AttentionShape &shape, ggml_tensor *mask) {
  auto *entry = static_cast<ggml_fp16_t *>(mask->data);
  for (int64_t query = 0; query < mask->ne[1]; ++query)
    for (int64_t key = 0; key < mask->ne[0]; ++key)
      *entry++ =
          ggml_fp32_to_fp16(key < shape.countVisible(query) ? 0 : -INFINITY);
}

/// Encodes `tokens` tokens into each of the matrices that `copies` stacks.
static void writeCopies(const float *source, int64_t tokens,
                        ggml_tensor *copies) {
  auto *first = static_cast<char *>(copies->data);
  ggml_get_type_traits_cpu(copies->type)
      ->from_float(source, first, tokens * copies->ne[0]);
  for (int64_t copy = 1; copy < copies->ne[2]; ++copy)
    std::copy_n(first, tokens * copies->nb[1], first + copy * copies->nb[2]);
}

Call GgmlPeer::bindAttention(const AttentionTask &task, ggml_type type) {
  const AttentionShape &shape = task.shape;
  int64_t copies =
      countCopies(task.rotationBytes,
                  shape.length * shape.heads *
                      ggml_row_size(type, shape.keySize + shape.valueSize));
  // llama.cpp attends to a multiple of 256 slots, and masks those not in use.
  int64_t slots = GGML_PAD(shape.length, 256);
  std::shared_ptr<ggml_context> owner = createContext(7);
  ggml_context *context = owner.get();
  ggml_tensor *keys = ggml_new_tensor_3d(
      context, type, shape.heads * shape.keySize, slots, copies);
  ggml_tensor *values = ggml_new_tensor_3d(
      context, type, shape.heads * shape.valueSize, slots, copies);
  ggml_tensor *mask =
      ggml_new_tensor_2d(context, GGML_TYPE_F16, slots, shape.queries);
  std::shared_ptr<ggml_backend_buffer> buffer(
      ggml_backend_alloc_ctx_tensors_from_buft(context,
                                               ggml_backend_cpu_buffer_type()),
      ggml_backend_buffer_free);
  GGML_ASSERT(buffer && "out of memory");
  ggml_backend_buffer_clear(buffer.get(), 0);
  writeCopies(task.keys, shape.length, keys);
  writeCopies(task.values, shape.length, values);
  writeCausalMask(shape, mask);

  ggml_tensor *result = ggml_flash_attn_ext(
      context,
      createHeads(context, GGML_TYPE_F32, shape.queries, shape.queryHeads,
                  shape.keySize, task.query),
      createHeads(context, type, slots, shape.heads, shape.keySize, keys->data),
      createHeads(context, type, slots, shape.heads, shape.valueSize,
                  values->data),
      mask, 1 / std::sqrt(float(shape.keySize)), /*max_bias=*/0,
      /*logit_softcap=*/0);
  ggml_prec_set_acc(result, GGML_PREC_F32);
  result->data = task.output;
  return [buffer, keys, values, result, copies, next = int64_t(0),
          run = planGraph(owner, result, pool, threads)]() mutable {
    int64_t copy = next++ % copies;
    result->src[1]->data = static_cast<char *>(keys->data) + copy * keys->nb[2];
    result->src[2]->data =
        static_cast<char *>(values->data) + copy * values->nb[2];
    run();
  };
}

std::vector<NamedCall> GgmlPeer::bindAttention(const AttentionTask &task) {
  std::vector<NamedCall> calls;
  for (ggml_type type : {GGML_TYPE_F16, GGML_TYPE_Q8_0})
    if (task.shape.keySize % ggml_blck_size(type) == 0 &&
        task.shape.valueSize % ggml_blck_size(type) == 0)
      calls.push_back({ggml_type_name(type), bindAttention(task, type)});
  return calls;
}

Peer *bqCreatePeer(unsigned threads) {
  return new GgmlPeer(static_cast<int>(threads));
}
