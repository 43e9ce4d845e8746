//===- MatmulTask.cpp - One task of a matmul ------------------------------===//

#include "BQToVector/MatmulTask.h"

using namespace mlir;
using namespace mlir::bq;

Batch::Batch(const Kernel &kernel, const Product &product)
    : kernel(kernel), product(product), schedule(product.getSchedule()),
      steps(PackedLayout::getStepCount(kernel.type)) {
  assert(schedule.staged.tokens <= schedule.streaming.back().tokens + 1 &&
         "a staged batch must fill its first tile");
  int64_t stagedStepBytes =
      getRows(schedule.staged) * product.getOperandCount() * 4;
  chunks =
      llvm::divideCeilSigned(steps, schedule.stagedBytes / stagedStepBytes);
  chunkSteps = llvm::divideCeilSigned(steps, chunks);
}

MatmulTask::MatmulTask(const Batch &batch, Tile tile, Val rowGroup)
    : batch(batch), tile(tile), b(rowGroup.getEmitter()),
      lanes(batch.kernel.isa.getLanes()), wordBytes(lanes * 4),
      panelBytes(Panels::getPanelBytes(batch.kernel)),
      stepBytes(llvm::divideCeilSigned(panelBytes, batch.steps)),
      firstRow(rowGroup * batch.getRows(tile)),
      panels(batch.kernel, batch.weights, batch.matrix, firstRow,
             batch.getRows(tile)) {}

SmallVector<WeightOperands> MatmulTask::decodeStep(StepIndex step) {
  panels.advanceTo(step);
  SmallVector<WeightOperands> strips;
  for (int64_t strip : llvm::seq(tile.strips))
    strips.push_back(batch.product.decode(readers.emplace_back(
        batch.kernel, panels.getStep(strip * lanes, step))));
  return strips;
}

SmallVector<Address> MatmulTask::getRecords(Val firstToken, int64_t count,
                                            Val chunk, Val stepInChunk) const {
  Address first = batch.getRecord(firstToken, chunk, stepInChunk);
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t token) {
    return first + token * batch.chunkSteps * batch.product.getRecordBytes();
  });
}

void MatmulTask::storeResults(Val firstToken, Val count, Address sums) {
  int64_t rows = batch.kernel.type.getMatrixRows();
  Val strips = rows % batch.getRows(tile) == 0
                   ? b.index(tile.strips)
                   : min(divideCeil(b.index(rows) - firstRow, b.index(lanes)),
                         tile.strips);
  b.repeat(count, [&](Val token) {
    b.repeat(strips, [&](Val strip) {
      batch.storeProducts(firstToken + token, firstRow + strip * lanes,
                          (sums + (token * tile.strips + strip) * wordBytes)
                              .load(b.f32, lanes));
    });
  });
}

/// A burst of prefetches would fill the miss queue and stall the arithmetic,
/// so each operand fetches its share of a step.
WeightOperands MatmulTask::prefetchAlong(WeightOperands operands, Val offset) {
  int64_t lines = llvm::divideCeilSigned(stepBytes, kCacheLine);
  int64_t count = batch.product.getOperandCount();
  // Fewer lines are left to LLVM, which issues them together.
  constexpr int64_t kBurstLines = 8;
  return [=, this, operands = std::move(operands)](int64_t operand) {
    int64_t first = operand * lines / count;
    panels.prefetch(offset, b.index(first * kCacheLine),
                    (operand + 1) * lines / count - first);
    if (lines >= kBurstLines && operand % 2 == 0)
      keepMemoryOrder(b);
    return operands(operand);
  };
}

void MatmulTask::emitStreaming() {
  // Far enough ahead to cover the latency of DRAM and of a page walk.
  constexpr int64_t kPrefetchBytes = 8192;
  int64_t distance =
      std::min(kPrefetchBytes * kPanelRows / batch.getRows(tile), panelBytes);

  partialSums =
      Address::allocateOnStack(b, tile.tokens * tile.strips * wordBytes);
  int64_t stepsPerBlock = batch.kernel.layout.getStepsPerBlock();
  auto multiplyStep = [&](Val block, Val stepInBlock, Emitter::Carried sums) {
    Val step = block * stepsPerBlock + stepInBlock;
    SmallVector<WeightOperands> strips = decodeStep({block, stepInBlock});
    strips[0] = prefetchAlong(strips[0], step * stepBytes + distance);
    auto records =
        llvm::map_to_vector(llvm::seq(tile.tokens), [&](int64_t token) {
          return batch.getStreamedRecord(b.index(token), step);
        });
    batch.product.accumulate(strips, records, sums);
    return sums;
  };
  // With a loop for each block, its header is decoded once.
  Emitter::Carried totals =
      b.loop(b.index(0), b.index(batch.steps / stepsPerBlock), 1,
             Emitter::Carried(tile.strips * tile.tokens, getZeros()),
             [&](Val block, const Emitter::Carried &before) {
               return b.loop(b.index(0), b.index(stepsPerBlock), 1, before,
                             std::bind_front(multiplyStep, block));
             });
  for (auto [index, total] : llvm::enumerate(totals))
    (partialSums + int64_t(index) * wordBytes).store(total);
  storeResults(b.index(0), batch.tokens, partialSums);
}

SmallVector<WeightOperands> MatmulTask::decodeAndStage(Val chunk, Val step) {
  SmallVector<WeightOperands> strips = decodeStep(
      StepIndex::get(batch.kernel.layout, chunk * batch.chunkSteps + step));
  for (auto [index, strip] : llvm::enumerate(strips))
    strip = [this, step, index = int64_t(index),
             decode = strip](int64_t operand) {
      Val word = decode(operand);
      getStaged(step, index, operand).store(word);
      return word;
    };
  return strips;
}

SmallVector<WeightOperands> MatmulTask::loadStaged(Val step) {
  return llvm::map_to_vector(
      llvm::seq(tile.strips), [&](int64_t strip) -> WeightOperands {
        return [this, step, strip](int64_t operand) {
          return getStaged(step, strip, operand).load(b.i32, lanes);
        };
      });
}

void MatmulTask::multiplyTile(
    Val chunk, Val token, int64_t count, Address sums,
    function_ref<SmallVector<WeightOperands>(Val step)> getWeights) {
  Emitter::Carried partial;
  for (int64_t index : llvm::seq(count * tile.strips))
    partial.push_back((sums + index * wordBytes).load(b.f32, lanes));
  partial =
      b.loop(b.index(0), getChunkSteps(chunk), 1, partial,
             [&](Val step, Emitter::Carried running) {
               SmallVector<WeightOperands> strips = getWeights(step);
               batch.product.accumulate(
                   strips, getRecords(token, count, chunk, step), running);
               return running;
             });
  for (auto [index, sum] : llvm::enumerate(partial))
    (sums + int64_t(index) * wordBytes).store(sum);
}

Val MatmulTask::getChunkSteps(Val chunk) {
  if (batch.steps % batch.chunkSteps == 0)
    return b.index(batch.chunkSteps);
  return min(b.index(batch.steps) - chunk * batch.chunkSteps, batch.chunkSteps);
}

/// Fetches one step's share of a tile's records, which are contiguous.
void MatmulTask::prefetchRecords(Val token, Val chunk, Val step) {
  int64_t share = tile.tokens * batch.product.getRecordBytes();
  Address first = batch.getRecord(token, chunk, b.index(0)) + step * share;
  for (int64_t offset = 0; offset < share; offset += kCacheLine)
    (first + offset).prefetch(/*soon=*/true);
}

void MatmulTask::multiplyChunk(Val chunk, Val firstToken, Val tokens) {
  // The steps of the full tiles share out the fetching of the next chunk, so
  // that reading memory overlaps the arithmetic.
  int64_t chunkBytes = stepBytes * batch.chunkSteps;
  Val share = divideCeil(b.index(stepBytes), tokens / tile.tokens);
  Val ahead = min((chunk + 1) * chunkBytes, panelBytes);

  b.loop(b.index(0), tokens, tile.tokens, [&](Val token) {
    Val count = min(tokens - token, tile.tokens),
        isFirst = isEqual(token, b.index(0));
    Val fetchFrom = ahead + token / tile.tokens * getChunkSteps(chunk) * share;
    auto multiplyFullTile = [&](bool decodes) {
      multiplyTile(
          chunk, firstToken + token, tile.tokens, getPartialSums(token),
          [&](Val step) {
            b.loop(b.index(0), share, kCacheLine, [&](Val offset) {
              panels.prefetch(fetchFrom, step * share + offset, 1);
            });
            prefetchRecords(firstToken + token + tile.tokens, chunk, step);
            return decodes ? decodeAndStage(chunk, step) : loadStaged(step);
          });
    };
    b.when(isFirst, [&] { multiplyFullTile(/*decodes=*/true); });
    b.when((b.index(0) < token) & isEqual(count, b.index(tile.tokens)),
           [&] { multiplyFullTile(/*decodes=*/false); });

    // A last, partial tile is a sum of powers of two.
    b.when(count < tile.tokens, [&] {
      for (int64_t part = 1; part < tile.tokens; part *= 2)
        b.when(b.index(0) < (count & part), [&] {
          Val first = token + (count & (part - 1));
          multiplyTile(chunk, firstToken + first, part, getPartialSums(first),
                       [&](Val step) { return loadStaged(step); });
        });
    });
    // These stores miss the cache, and drain during the next tile.
    b.when(isEqual(chunk, b.index(batch.chunks - 1)), [&] {
      storeResults(firstToken + token, count, getPartialSums(token));
    });
  });
}

void MatmulTask::emitStaged(Val firstToken, Val tokens) {
  int64_t tileBytes = tile.strips * wordBytes;
  staged = Address::allocateOnStack(
      b, batch.chunkSteps * batch.product.getOperandCount() * tileBytes);
  partialSums = Address::allocateOnStack(b, batch.schedule.stagedTiles *
                                                tile.tokens * tileBytes);
  b.repeat(tokens * tile.strips, [&](Val word) {
    (partialSums + word * wordBytes).store(getZeros());
  });
  b.repeat(b.index(batch.chunks),
           [&](Val chunk) { multiplyChunk(chunk, firstToken, tokens); });
}
