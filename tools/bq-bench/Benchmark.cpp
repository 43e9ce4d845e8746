//===- Benchmark.cpp - Times the contenders in turn -----------------------===//

#include "Benchmark.h"

#include "Timing.h"
#include "Trial.h"
#include "bq/Analysis/BlockInterpreter.h"
#include "bq/Compiler/Diagnostics.h"

#include <random>

using namespace mlir;
using namespace mlir::bq;
using namespace mlir::bq::bench;

/// Each copy is a function to compile.
constexpr int64_t kMaxCopies = 8192;

/// The first trial is ours, and the rest are the peer's.
static Cell summarize(const NamedFormat &format, Shape shape,
                      ArrayRef<Trial> trials) {
  return {compare(trials.front(), trials.drop_front()), format.name.str(),
          shape};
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
  MutableArrayRef<float> input = buffers.draw(largest * shape.columns);
  MutableArrayRef<float> output = buffers.allocate(largest * shape.rows);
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
}

Ceilings Benchmark::runRounds(function_ref<void()> runRound,
                              CeilingMeter &meter, Results &results) const {
  for (unsigned round = 0; round < rounds; ++round) {
    runRound();
    waitForIdleThreads();
    results.ceilings.push_back(meter.sample());
  }
  return Ceilings::median(ArrayRef(results.ceilings).take_back(rounds));
}

LogicalResult Benchmark::runMatmul(const NamedFormat &format,
                                   const RandomWeights &weights, Shape shape,
                                   CeilingMeter &meter,
                                   Results &results) const {
  QuantizedType type = getType(format, shape);
  if (!type)
    return failure();
  std::vector<uint8_t> bytes = weights.getBytes(shape.rows * shape.columns);
  int64_t copies = countCopies(rotationBytes, bytes.size());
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
  Ceilings ceilings = runRounds([&] { contest.runRound(); }, meter, results);
  for (auto [batch, trials] : zip_equal(batches, contest.getTrials())) {
    Cell cell = summarize(format, shape, trials);
    Roofline roofline(double(bytes.size()),
                      2 * double(batch) * cell.getElements(), ours->precision,
                      ceilings);
    results.matmuls.push_back({cell, roofline, batch});
  }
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
  MutableArrayRef<float> input = buffers.draw(shape.rows * shape.columns);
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
