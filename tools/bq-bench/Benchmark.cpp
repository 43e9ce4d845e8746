//===- Benchmark.cpp - Times the contenders in turn -----------------------===//

#include "Benchmark.h"

#include "BlockInterpreter.h"
#include "Timing.h"
#include "bq/Compiler/Diagnostics.h"
#include "llvm/Support/Allocator.h"

#include <cmath>
#include <random>

using namespace mlir;
using namespace mlir::bq;
using namespace mlir::bq::bench;

/// Each copy is a function to compile.
constexpr int64_t kMaxCopies = 8192;
constexpr int64_t kCheckedOutputs = 4096;

namespace {

/// Some of the right results of an operation, by their place in its output.
using Reference = std::vector<std::pair<int64_t, double>>;

/// One contender's part in one cell.
class Trial {
public:
  /// Makes one call, to measure its error and to let its scratch memory grow.
  /// If the call writes elsewhere, `decode` then fills `output`.
  Trial(std::string contender, Call call, MutableArrayRef<float> output,
        const Reference &reference, function_ref<void()> decode = {});

  void sample() { seconds.push_back(sampleSeconds(call)); }
  Measurement summarize() const { return {contender, median(seconds), nmse}; }

private:
  std::string contender;
  Call call;
  double nmse;
  std::vector<double> seconds;
};

/// Hands out arrays that start on a cache line, as an engine's tensors do.
class Buffers {
public:
  template <typename T = float>
  MutableArrayRef<T> allocate(int64_t size) {
    void *data = allocator.Allocate(size * sizeof(T), /*Alignment=*/64);
    return {static_cast<T *>(data), size_t(size)};
  }

private:
  llvm::BumpPtrAllocator allocator;
};

} // namespace

Trial::Trial(std::string contender, Call call, MutableArrayRef<float> output,
             const Reference &reference, function_ref<void()> decode)
    : contender(std::move(contender)), call(std::move(call)) {
  llvm::fill(output, NAN);
  this->call();
  if (decode)
    decode();
  double error = 0, power = 0;
  for (auto [index, expected] : reference) {
    error += std::pow(output[index] - expected, 2);
    power += std::pow(expected, 2);
  }
  nmse = error / power;
}

/// The first trial is ours, and the rest are the peer's.
static Cell summarize(const NamedFormat &format, Shape shape,
                      ArrayRef<Trial> trials) {
  Cell cell{format.name.str(), shape, trials.front().summarize(), {}};
  for (const Trial &trial : trials.drop_front())
    if (!cell.peer || trial.summarize().seconds < cell.peer->seconds)
      cell.peer = trial.summarize();
  return cell;
}

static InFlightDiagnostic emitCellError(const NamedFormat &format,
                                        Shape shape) {
  return refuse(format.name.getContext())
         << format.name.getValue() << " at " << shape.rows << "x"
         << shape.columns << ": ";
}

static QuantizedType getType(const NamedFormat &format, Shape shape) {
  return QuantizedType::getChecked(
      [&] { return emitCellError(format, shape); }, format.name.getContext(),
      shape.rows, shape.columns, format.format, /*packed=*/false);
}

static Reference sampleProduct(const RandomWeights &weights, Shape shape,
                               ArrayRef<float> input, int64_t batch) {
  std::mt19937_64 random;
  Reference reference(kCheckedOutputs);
  for (auto &[index, value] : reference) {
    index = int64_t(random() % (batch * shape.rows));
    int64_t m = index / shape.rows, n = index % shape.rows;
    value = weights.dot(n * shape.columns,
                        input.slice(m * shape.columns, shape.columns));
  }
  return reference;
}

static double getPeak(const Ceilings &ceilings, Precision precision) {
  switch (precision) {
  case Precision::Int8:
    return ceilings.int8;
  case Precision::BF16:
    return ceilings.bf16;
  case Precision::F32:
    return ceilings.f32;
  }
  llvm_unreachable("every precision is handled");
}

namespace {

/// The matmuls of all contenders on one tensor, at every batch size.
class MatmulContest {
public:
  MatmulContest(std::vector<std::unique_ptr<Matmul>> contenders, int64_t copies,
                const RandomWeights &weights, Shape shape,
                ArrayRef<int64_t> batches);

  /// Gives each contender one turn, with the cores to itself.
  void runRound();

  /// For each batch size, the trial of each contender.
  ArrayRef<std::vector<Trial>> getTrials() const { return trials; }

private:
  Buffers buffers;
  std::vector<std::unique_ptr<Matmul>> contenders;
  std::vector<Call> warmUps;
  std::vector<std::vector<Trial>> trials;
};

} // namespace

MatmulContest::MatmulContest(std::vector<std::unique_ptr<Matmul>> matmuls,
                             int64_t copies, const RandomWeights &weights,
                             Shape shape, ArrayRef<int64_t> batches)
    : contenders(std::move(matmuls)), trials(batches.size()) {
  int64_t largest = *llvm::max_element(batches);
  MutableArrayRef<float> input = buffers.allocate(largest * shape.columns);
  MutableArrayRef<float> output = buffers.allocate(largest * shape.rows);
  std::mt19937 random;
  std::normal_distribution<float> gaussian;
  std::ranges::generate(input, [&] { return gaussian(random); });
  auto references = llvm::map_to_vector(batches, [&](int64_t batch) {
    return sampleProduct(weights, shape, input, batch);
  });

  for (const std::unique_ptr<Matmul> &contender : contenders) {
    waitForIdleThreads();
    warmUps.push_back(contender->bind(1, input.data(), output.data()));
    // Takes every page fault now.
    for (int64_t copy = 0; copy < copies; ++copy)
      warmUps.back()();
    for (auto [batch, reference, cell] : zip_equal(batches, references, trials))
      cell.emplace_back(contender->getName(),
                        contender->bind(batch, input.data(), output.data()),
                        output.take_front(batch * shape.rows), reference);
  }
}

void MatmulContest::runRound() {
  for (auto [index, warmUp] : llvm::enumerate(warmUps)) {
    waitForIdleThreads();
    sampleSeconds(warmUp);
    for (std::vector<Trial> &cell : trials)
      cell[index].sample();
  }
  waitForIdleThreads();
}

LogicalResult Benchmark::runMatmul(const NamedFormat &format,
                                   const RandomWeights &weights, Shape shape,
                                   CeilingMeter &meter,
                                   Results &results) const {
  QuantizedType type = getType(format, shape);
  if (!type)
    return failure();
  std::vector<uint8_t> bytes = weights.getBytes(shape.rows * shape.columns);
  auto copies = std::max<int64_t>(
      int64_t(llvm::divideCeil(rotationBytes, bytes.size())), 1);
  if (copies > kMaxCopies)
    return emitCellError(format, shape)
           << "rotation needs " << copies << " copies, and the limit is "
           << kMaxCopies << "; lower --rotate";
  FailureOr<CompiledMatmul> ours = compileMatmul(type, bytes, copies, kernels);
  if (failed(ours))
    return failure();
  std::vector<std::unique_ptr<Matmul>> contenders;
  if (peer && format.ggufType)
    contenders = peer->loadMatmuls({*format.ggufType, shape, bytes}, copies);
  contenders.insert(contenders.begin(), std::move(ours->matmul));

  MatmulContest contest(std::move(contenders), copies, weights, shape, batches);
  for (unsigned round = 0; round < rounds; ++round) {
    contest.runRound();
    results.ceilings.push_back(meter.sample());
  }
  Ceilings ceilings =
      Ceilings::median(ArrayRef(results.ceilings).take_back(rounds));
  for (auto [batch, trials] : zip_equal(batches, contest.getTrials()))
    results.matmuls.push_back({summarize(format, shape, trials), batch,
                               stringifyPrecision(ours->precision).str(),
                               double(bytes.size()), ceilings.read,
                               getPeak(ceilings, ours->precision)});
  return success();
}

/// As f32, this is at most 256 KiB, which fits in a core's L2 cache.
static Shape getCachedShape(FormatAttr format) {
  return {64, 1024 - 1024 % format.getElements()};
}

static void sampleInTurn(MutableArrayRef<Trial> trials, unsigned rounds) {
  waitForIdleThreads();
  for (unsigned round = 0; round < rounds; ++round)
    for (Trial &trial : trials)
      trial.sample();
}

LogicalResult Benchmark::runDequantize(const NamedFormat &format,
                                       const RandomWeights &weights,
                                       Results &results) const {
  Shape shape = getCachedShape(format.format);
  int64_t elements = shape.rows * shape.columns;
  std::vector<uint8_t> bytes = weights.getBytes(elements);
  Buffers buffers;
  MutableArrayRef<float> output = buffers.allocate(elements);
  Reference reference;
  for (int64_t element = 0; element < elements; ++element)
    reference.emplace_back(element, weights.getValue(element));

  FailureOr<Call> ours =
      compileDequantize(getType(format, shape), bytes, output.data(), kernels);
  if (failed(ours))
    return failure();
  std::vector<Trial> trials = {{"bq", *ours, output, reference}};
  if (peer && format.ggufType)
    if (Call call = peer->bindDequantize({*format.ggufType, shape, bytes},
                                         output.data()))
      trials.emplace_back("to_float", call, output, reference);

  sampleInTurn(trials, rounds);
  results.dequantizes.push_back(summarize(format, shape, trials));
  return success();
}

LogicalResult Benchmark::runQuantize(const NamedFormat &format,
                                     Results &results) const {
  Shape shape = getCachedShape(format.format);
  QuantizedType type = getType(format, shape);
  Buffers buffers;
  MutableArrayRef<float> input = buffers.allocate(shape.rows * shape.columns);
  std::mt19937 random;
  std::normal_distribution<float> gaussian;
  std::ranges::generate(input, [&] { return gaussian(random); });
  MutableArrayRef<uint8_t> bytes =
      buffers.allocate<uint8_t>(shape.rows * type.getRowBytes());

  // The error is what quantizing loses, on the first few blocks.
  std::vector<float> decoded(kCheckedOutputs);
  Reference reference;
  for (int64_t element = 0; element < kCheckedOutputs; ++element)
    reference.emplace_back(element, input[element]);
  BlockInterpreter interpreter(format.format);
  auto decode = [&, elements = format.format.getElements(),
                 size = format.format.getBytes()] {
    for (int64_t element = 0; element < kCheckedOutputs; ++element)
      decoded[element] = interpreter.run(
          bytes.slice(element / elements * size, size), element % elements);
    llvm::fill(bytes, 0);
  };

  FailureOr<Call> ours =
      compileQuantize(type, input.data(), bytes.data(), kernels);
  if (failed(ours))
    return failure();
  std::vector<Trial> trials = {{"bq", *ours, decoded, reference, decode}};
  if (peer && format.ggufType)
    for (const auto &[name, call] : peer->bindQuantizers(
             {*format.ggufType, shape, {bytes.data(), bytes.size()}},
             input.data(), bytes.data()))
      trials.emplace_back(name, call, decoded, reference, decode);

  sampleInTurn(trials, rounds);
  results.quantizes.push_back(summarize(format, shape, trials));
  return success();
}
