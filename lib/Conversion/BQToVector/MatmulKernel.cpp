//===- MatmulKernel.cpp - The loops of a matmul ---------------------------===//
//
// Activations are first rounded into records, one for each token and step.
// Then each task computes all of some weight rows for some tokens, by one of
// the two plans that `Schedule` describes.
//
//===----------------------------------------------------------------------===//

#include "BQToVector/Product.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <deque>

using namespace mlir;
using namespace mlir::bq;

namespace {

constexpr int64_t kCacheLine = 64;
static int64_t knob(const char *name, int64_t value) {
  return getenv(name) ? atol(getenv(name)) : value;
}

/// What the tasks of a kernel share.
struct Plan {
  Plan(const Kernel &kernel, const Product &product);

  int64_t getRows(Tile tile) const { return tile.strips * lanes; }
  int64_t getRowGroups(Tile tile) const {
    return llvm::divideCeilSigned(kernel.type.getRows(), getRows(tile));
  }
  int64_t getPanels(Tile tile) const {
    return llvm::divideCeilSigned(getRows(tile), kPanelRows);
  }

  /// Records are ordered by chunk, token and step, so that a staged chunk reads
  /// one sequential stream.
  Address getRecord(Value records, Val tokens, Val token, Val chunk,
                    Val stepInChunk) const {
    return {records, ((chunk * tokens + token) * chunkSteps + stepInChunk) *
                         product.getRecordBytes()};
  }

  const Kernel &kernel;
  const Product &product;
  Schedule schedule;
  FormatFacts facts{kStepColumns};
  int64_t lanes, wordBytes, steps, panelBytes, chunkSteps, chunks;
};

/// Emits the body of one task.
class Task {
public:
  Task(const Plan &plan, Emitter &b, Tile tile, ValueRange arguments)
      : plan(plan), b(b), tile(tile), records(arguments[0]),
        packed(arguments[1]), results{arguments[2]},
        tokens(b.wrap(arguments[3])) {}

  void emitStreaming(Val rowGroup);
  void emitStaged(Val task, Val blockTokens);

private:
  SmallVector<WeightOperands> decodeStep(Val step);
  SmallVector<Address> getRecords(Val recordTokens, Val firstToken,
                                  int64_t count, Val chunk, Val stepInChunk);
  Val getZeros() { return b.constant(VectorType::get(plan.lanes, b.f32), 0); }
  void storeResults(Val token, ArrayRef<Val> sums);
  void prefetchAhead(Val offsetInPanel, int64_t lines, bool soon);

  void stageChunk(Val chunk, Val chunkSteps);
  void multiplyChunk(Val chunk, Val chunkSteps, Val firstToken, Val endToken);
  Address getStaged(Val stepInChunk, int64_t strip, int64_t operand) const {
    return staged +
           (stepInChunk * plan.product.getOperandCount() + operand) *
               (tile.strips * plan.wordBytes) +
           strip * plan.wordBytes;
  }
  Address getPartialSum(Val tokenInBlock, int64_t index) const {
    return partialSums + (tokenInBlock * tile.strips + index) * plan.wordBytes;
  }

  const Plan &plan;
  Emitter &b;
  Tile tile;
  Value records, packed;
  Matrix results;
  Val tokens, firstRow;
  Address staged, partialSums;
  std::deque<StepReader> readers;
};

} // namespace

Plan::Plan(const Kernel &kernel, const Product &product)
    : kernel(kernel), product(product), schedule(product.getSchedule()),
      lanes(kernel.isa.getLanes()), wordBytes(lanes * 4),
      steps(PackedLayout::getStepCount(kernel.type)),
      panelBytes(kernel.layout.getPanelBytes(kernel.type)) {
  int64_t stagedStepBytes =
      schedule.staged.strips * product.getOperandCount() * wordBytes;
  chunks =
      llvm::divideCeilSigned(steps, schedule.stagedBytes / stagedStepBytes);
  chunkSteps = llvm::divideCeilSigned(steps, chunks);
}

SmallVector<WeightOperands> Task::decodeStep(Val step) {
  SmallVector<WeightOperands> strips;
  for (int64_t strip : llvm::seq(tile.strips))
    strips.push_back(plan.product.decode(readers.emplace_back(
        plan.kernel, plan.facts, packed, firstRow + strip * plan.lanes, step)));
  return strips;
}

SmallVector<Address> Task::getRecords(Val recordTokens, Val firstToken,
                                      int64_t count, Val chunk,
                                      Val stepInChunk) {
  Address first =
      plan.getRecord(records, recordTokens, firstToken, chunk, stepInChunk);
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t token) {
    return first + token * plan.chunkSteps * plan.product.getRecordBytes();
  });
}

void Task::storeResults(Val token, ArrayRef<Val> sums) {
  int64_t rows = plan.kernel.type.getRows();
  for (auto [strip, sum] : llvm::enumerate(sums)) {
    Val row = firstRow + int64_t(strip) * plan.lanes;
    if (strip == 0 || rows % plan.getRows(tile) == 0)
      results.store(token, row, sum);
    else
      b.when(row < rows, [&] { results.store(token, row, sum); });
  }
}

/// Prefetches from each of the task's panels. Past their end lie the panels of
/// the next task, which the same thread is likely to take.
void Task::prefetchAhead(Val offsetInPanel, int64_t lines, bool soon) {
  int64_t panels = plan.getPanels(tile);
  Val skipped = select(offsetInPanel < plan.panelBytes, b.index(0),
                       b.index((panels - 1) * plan.panelBytes));
  Address first{packed, firstRow / kPanelRows * plan.panelBytes +
                            offsetInPanel + skipped};
  for (int64_t panel : llvm::seq(panels))
    for (int64_t line : llvm::seq(lines))
      (first + (panel * plan.panelBytes + line * kCacheLine)).prefetch(soon);
}

void Task::emitStreaming(Val rowGroup) {
  // Far enough ahead to cover the latency of DRAM and of a page walk.
  int64_t kPrefetchBytes = knob("BQD", 4096);
  int64_t distance =
      std::min(kPrefetchBytes / plan.getPanels(tile), plan.panelBytes);
  int64_t bytesPerStep = llvm::divideCeilSigned(plan.panelBytes, plan.steps);

  firstRow = rowGroup * plan.getRows(tile);
  Emitter::Carried zeros(tile.strips * tile.tokens, getZeros());
  Emitter::Carried totals =
      b.loop(b.index(0), b.index(plan.steps), 1, zeros,
             [&](Val step, Emitter::Carried sums) {
               if (distance)
                 prefetchAhead(step * bytesPerStep + distance,
                               llvm::divideCeilSigned(bytesPerStep, kCacheLine),
                               /*soon=*/knob("BQS", 1));
               plan.product.accumulate(
                   decodeStep(step),
                   getRecords(b.index(tile.tokens), b.index(0), tile.tokens,
                              step / plan.chunkSteps, step % plan.chunkSteps),
                   sums);
               return sums;
             });

  for (int64_t token : llvm::seq(tile.tokens))
    b.when(b.index(token) < tokens, [&] {
      storeResults(b.index(token),
                   ArrayRef(totals).slice(token * tile.strips, tile.strips));
    });
}

void Task::stageChunk(Val chunk, Val chunkSteps) {
  b.repeat(chunkSteps, [&](Val step) {
    SmallVector<WeightOperands> strips =
        decodeStep(chunk * plan.chunkSteps + step);
    for (int64_t strip : llvm::seq(tile.strips))
      for (int64_t operand : llvm::seq(plan.product.getOperandCount()))
        getStaged(step, strip, operand).store(strips[strip](operand));
  });
}

void Task::multiplyChunk(Val chunk, Val chunkSteps, Val firstToken,
                         Val endToken) {
  auto multiplyTile = [&](Val token, int64_t count) {
    Emitter::Carried partial;
    for (int64_t index : llvm::seq(count * tile.strips))
      partial.push_back(
          getPartialSum(token - firstToken, index).load(b.f32, plan.lanes));
    partial = b.loop(
        b.index(0), chunkSteps, 1, partial,
        [&](Val step, Emitter::Carried sums) {
          SmallVector<WeightOperands> strips;
          for (int64_t strip : llvm::seq(tile.strips))
            strips.push_back([this, step, strip](int64_t operand) {
              return getStaged(step, strip, operand).load(b.i32, plan.lanes);
            });
          plan.product.accumulate(
              strips, getRecords(tokens, token, count, chunk, step), sums);
          return sums;
        });
    for (auto [index, sum] : llvm::enumerate(partial))
      getPartialSum(token - firstToken, int64_t(index)).store(sum);
  };

  // Each full tile fetches its share of the next chunk, so that reading memory
  // overlaps the arithmetic.
  int64_t chunkBytes = plan.panelBytes * plan.chunkSteps / plan.steps;
  Val share =
      divideCeil(b.index(chunkBytes / kCacheLine + 1),
                 max((endToken - firstToken) / tile.tokens, b.index(1)));
  Val nextChunk = min((chunk + 1) * chunkBytes, plan.panelBytes);

  Val next = firstToken;
  for (int64_t count = tile.tokens; count > 0;
       count = int64_t(llvm::bit_ceil(uint64_t(count))) / 2) {
    Val end = endToken - (endToken - next) % count;
    b.loop(next, end, count, [&](Val token) {
      if (count == tile.tokens)
        b.repeat(share, [&](Val line) {
          Val lines = (token - firstToken) / count * share + line;
          prefetchAhead(nextChunk + lines * kCacheLine, 1, /*soon=*/false);
        });
      multiplyTile(token, count);
    });
    next = end;
  }
}

void Task::emitStaged(Val task, Val blockTokens) {
  int64_t tileBytes = tile.strips * plan.wordBytes;
  staged = Address::allocateOnStack(
      b, plan.chunkSteps * plan.product.getOperandCount() * tileBytes);
  partialSums =
      Address::allocateOnStack(b, plan.schedule.stagedTokens * tileBytes);

  // Consecutive tasks share their tokens, which then stay in the cache.
  firstRow = task % plan.getRowGroups(tile) * plan.getRows(tile);
  Val firstToken = task / plan.getRowGroups(tile) * blockTokens;
  Val endToken = min(firstToken + blockTokens, tokens);

  b.repeat(endToken - firstToken, [&](Val token) {
    for (int64_t strip : llvm::seq(tile.strips))
      getPartialSum(token, strip).store(getZeros());
  });
  b.repeat(b.index(plan.chunks), [&](Val chunk) {
    Val chunkSteps = plan.steps % plan.chunkSteps == 0
                         ? b.index(plan.chunkSteps)
                         : min(b.index(plan.steps) - chunk * plan.chunkSteps,
                               plan.chunkSteps);
    stageChunk(chunk, chunkSteps);
    multiplyChunk(chunk, chunkSteps, firstToken, endToken);
  });
  b.repeat(endToken - firstToken, [&](Val token) {
    storeResults(
        firstToken + token,
        llvm::map_to_vector(llvm::seq(tile.strips), [&](int64_t strip) {
          return getPartialSum(token, strip).load(b.f32, plan.lanes);
        }));
  });
}

/// Returns the records of `recordTokens` tokens. Those past the input's last
/// repeat it.
static Value roundActivations(const Plan &plan, Value input, Val tokens,
                              Val recordTokens) {
  // Fewer steps than this are not worth waking a thread for.
  constexpr int64_t kStepsPerTask = 256;
  int64_t tokensPerTask = llvm::divideCeilSigned(kStepsPerTask, plan.steps);

  Emitter &outer = tokens.getEmitter();
  Val bytes = recordTokens *
              (plan.chunks * plan.chunkSteps * plan.product.getRecordBytes());
  Value buffer = memref::AllocOp::create(
      outer, MemRefType::get(ShapedType::kDynamic, outer.i8), Value(bytes),
      outer.getI64IntegerAttr(kCacheLine));

  plan.kernel.parallel(
      "round", divideCeil(recordTokens, outer.index(tokensPerTask)),
      {input, buffer, tokens, recordTokens},
      [&](Emitter &b, Val task, ValueRange arguments) {
        Val lastToken = b.wrap(arguments[2]) - 1, count = b.wrap(arguments[3]);
        Val first = task * tokensPerTask;
        b.loop(first, min(first + tokensPerTask, count), 1, [&](Val token) {
          b.repeat(b.index(plan.steps), [&](Val step) {
            Val values = Matrix{arguments[0]}.load(
                min(token, lastToken), step * kStepColumns, kStepColumns);
            plan.product.storeActivations(
                values,
                plan.getRecord(arguments[1], count, token,
                               step / plan.chunkSteps, step % plan.chunkSteps));
          });
        });
      });
  return buffer;
}

void bq::emitMatmul(const Kernel &kernel, const Product &product, Emitter &b,
                    ValueRange arguments) {
  Plan plan(kernel, product);
  Val tokens = b.emit<memref::DimOp>(arguments[0], 0);

  // A streaming tile always reads the records of all its tokens.
  Val recordTokens = tokens;
  for (Tile tile : llvm::reverse(plan.schedule.streaming))
    recordTokens = select(b.index(tile.tokens) < tokens, recordTokens,
                          b.index(tile.tokens));
  recordTokens = select(b.index(0) < tokens, recordTokens, tokens);

  SmallVector<Value> shared{
      roundActivations(plan, arguments[0], tokens, recordTokens), arguments[1],
      arguments[2], tokens};

  for (Tile tile : plan.schedule.streaming)
    b.when(isEqual(recordTokens, b.index(tile.tokens)), [&] {
      kernel.parallel("stream" + Twine(tile.tokens),
                      b.index(plan.getRowGroups(tile)), shared,
                      [&](Emitter &inner, Val task, ValueRange operands) {
                        Task(plan, inner, tile, operands).emitStreaming(task);
                      });
    });

  b.when(b.index(plan.schedule.streaming.back().tokens) < tokens, [&] {
    Tile tile = plan.schedule.staged;
    // Blocks of tokens are nearly equal, and whole tiles but for the last.
    Val blocks = divideCeil(tokens, b.index(plan.schedule.stagedTokens));
    Val blockTokens = divideCeil(tokens, blocks * tile.tokens) * tile.tokens;
    shared.push_back(blockTokens);
    kernel.parallel("staged",
                    divideCeil(tokens, blockTokens) * plan.getRowGroups(tile),
                    shared, [&](Emitter &inner, Val task, ValueRange operands) {
                      Task(plan, inner, tile, operands)
                          .emitStaged(task, inner.wrap(operands.back()));
                    });
  });
}
