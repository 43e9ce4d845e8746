//===- MatmulTask.cpp - One task of a matmul ------------------------------===//

#include "BQToVector/MatmulTask.h"

using namespace mlir;
using namespace mlir::bq;

static int64_t knob(const char *name, int64_t value) {
  return getenv(name) ? atol(getenv(name)) : value;
}

Batch::Batch(const Kernel &kernel, const Product &product)
    : kernel(kernel), product(product), schedule(product.getSchedule()),
      steps(PackedLayout::getStepCount(kernel.type)) {
  int64_t stagedStepBytes =
      getRows(schedule.staged) * product.getOperandCount() * 4;
  chunks =
      llvm::divideCeilSigned(steps, schedule.stagedBytes / stagedStepBytes);
  chunkSteps = llvm::divideCeilSigned(steps, chunks);
}

MatmulTask::MatmulTask(const Batch &batch, Tile tile, Val rowGroup)
    : batch(batch), tile(tile), b(rowGroup.getEmitter()),
      lanes(batch.kernel.isa.getLanes()), wordBytes(lanes * 4),
      firstRow(rowGroup * batch.getRows(tile)),
      panels(batch.kernel, batch.weights, batch.matrix, firstRow,
             batch.getRows(tile)) {}

SmallVector<WeightOperands> MatmulTask::decodeStep(Val step) {
  panels.advanceTo(step);
  SmallVector<WeightOperands> strips;
  for (int64_t strip : llvm::seq(tile.strips))
    strips.push_back(batch.product.decode(readers.emplace_back(
        batch.kernel, facts, panels.getStep(strip * lanes, step))));
  return strips;
}

SmallVector<Address> MatmulTask::getRecords(Val firstToken, int64_t count,
                                            Val chunk, Val stepInChunk) const {
  Address first = batch.getRecord(firstToken, chunk, stepInChunk);
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t token) {
    return first + token * batch.chunkSteps * batch.product.getRecordBytes();
  });
}

/// Stores the results of `count` tokens from `partialSums`.
void MatmulTask::storeResults(Val firstToken, Val count) {
  int64_t rows = batch.kernel.type.getMatrixRows();
  Val strips = rows % batch.getRows(tile) == 0
                   ? b.index(tile.strips)
                   : min(divideCeil(b.index(rows) - firstRow, b.index(lanes)),
                         tile.strips);
  b.repeat(count, [&](Val token) {
    b.repeat(strips, [&](Val strip) {
      batch.storeProducts(
          firstToken + token, firstRow + strip * lanes,
          (getPartialSums(token) + strip * wordBytes).load(b.f32, lanes));
    });
  });
}

void MatmulTask::emitStreaming() {
  // Far enough ahead to cover the latency of DRAM and of a page walk.
  int64_t kPrefetchBytes = knob("BQD", 4096);
  int64_t panelBytes = Panels::getPanelBytes(batch.kernel);
  int64_t distance =
      std::min(kPrefetchBytes * kPanelRows / batch.getRows(tile), panelBytes);
  int64_t bytesPerStep = llvm::divideCeilSigned(panelBytes, batch.steps);

  partialSums =
      Address::allocateOnStack(b, tile.tokens * tile.strips * wordBytes);
  Emitter::Carried zeros(tile.strips * tile.tokens, getZeros());
  Emitter::Carried totals = b.loop(
      b.index(0), b.index(batch.steps), 1, zeros,
      [&](Val step, Emitter::Carried sums) {
        if (distance)
          panels.prefetch(step * bytesPerStep + distance,
                          llvm::divideCeilSigned(bytesPerStep, kCacheLine),
                          /*soon=*/knob("BQS", 1));
        SmallVector<WeightOperands> strips = decodeStep(step);
        batch.product.accumulate(strips,
                                 getRecords(b.index(0), tile.tokens,
                                            step / batch.chunkSteps,
                                            step % batch.chunkSteps),
                                 sums);
        return sums;
      });
  for (auto [index, total] : llvm::enumerate(totals))
    (partialSums + int64_t(index) * wordBytes).store(total);
  storeResults(b.index(0), batch.tokens);
}

void MatmulTask::stageChunk(Val chunk, Val chunkSteps) {
  b.repeat(chunkSteps, [&](Val step) {
    SmallVector<WeightOperands> strips =
        decodeStep(chunk * batch.chunkSteps + step);
    for (int64_t strip : llvm::seq(tile.strips))
      for (int64_t operand : llvm::seq(batch.product.getOperandCount()))
        getStaged(step, strip, operand).store(strips[strip](operand));
  });
}

void MatmulTask::multiplyTile(Val chunk, Val chunkSteps, Val token,
                              int64_t count, Address sums) {
  Emitter::Carried partial;
  for (int64_t index : llvm::seq(count * tile.strips))
    partial.push_back((sums + index * wordBytes).load(b.f32, lanes));
  partial =
      b.loop(b.index(0), chunkSteps, 1, partial,
             [&](Val step, Emitter::Carried running) {
               SmallVector<WeightOperands> strips;
               for (int64_t strip : llvm::seq(tile.strips))
                 strips.push_back([this, step, strip](int64_t operand) {
                   return getStaged(step, strip, operand).load(b.i32, lanes);
                 });
               batch.product.accumulate(
                   strips, getRecords(token, count, chunk, step), running);
               return running;
             });
  for (auto [index, sum] : llvm::enumerate(partial))
    (sums + int64_t(index) * wordBytes).store(sum);
}

void MatmulTask::multiplyChunk(Val chunk, Val chunkSteps, Val firstToken,
                               Val endToken) {
  // Each full tile fetches its share of the next chunk, so that reading memory
  // overlaps the arithmetic.
  int64_t panelBytes = Panels::getPanelBytes(batch.kernel);
  int64_t chunkBytes = panelBytes * batch.chunkSteps / batch.steps;
  Val share =
      divideCeil(b.index(chunkBytes / kCacheLine + 1),
                 max((endToken - firstToken) / tile.tokens, b.index(1)));
  Val nextChunk = min((chunk + 1) * chunkBytes, panelBytes);

  // What whole tiles leave over goes to ever smaller ones.
  Val next = firstToken;
  for (int64_t count = tile.tokens; count > 0;
       count = int64_t(llvm::bit_ceil(uint64_t(count))) / 2) {
    Val end = endToken - (endToken - next) % count;
    b.loop(next, end, count, [&](Val token) {
      if (count == tile.tokens)
        b.repeat(share, [&](Val line) {
          Val lines = (token - firstToken) / count * share + line;
          panels.prefetch(nextChunk + lines * kCacheLine, 1, /*soon=*/false);
        });
      multiplyTile(chunk, chunkSteps, token, count,
                   getPartialSums(token - firstToken));
    });
    next = end;
  }
}

void MatmulTask::emitStaged(Val firstToken, Val endToken) {
  int64_t tileBytes = tile.strips * wordBytes;
  staged = Address::allocateOnStack(
      b, batch.chunkSteps * batch.product.getOperandCount() * tileBytes);
  partialSums =
      Address::allocateOnStack(b, batch.schedule.stagedTokens * tileBytes);

  b.repeat((endToken - firstToken) * tile.strips, [&](Val word) {
    (partialSums + word * wordBytes).store(getZeros());
  });
  b.repeat(b.index(batch.chunks), [&](Val chunk) {
    Val chunkSteps = batch.steps % batch.chunkSteps == 0
                         ? b.index(batch.chunkSteps)
                         : min(b.index(batch.steps) - chunk * batch.chunkSteps,
                               batch.chunkSteps);
    stageChunk(chunk, chunkSteps);
    multiplyChunk(chunk, chunkSteps, firstToken, endToken);
  });
  storeResults(firstToken, endToken - firstToken);
}
