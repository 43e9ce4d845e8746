//===- MatmulKernel.cpp - Splits a matmul into tasks ----------------------===//

#include "BQToVector/Epilogue.h"
#include "BQToVector/MatmulTask.h"
#include "Emit/Numbers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::bq;

static Val isStaged(const Batch &batch) {
  return batch.tokens.like(double(batch.schedule.streaming.back().tokens)) <
         batch.tokens;
}

/// Writes the batch's records. Those past its last token repeat that one.
static void roundActivations(const Batch &batch,
                             function_ref<Val(Val token, Val column)> load) {
  // Fewer steps than this are not worth waking a thread for.
  constexpr int64_t kStepsPerTask = 512;
  int64_t tokensPerTask = llvm::divideCeilSigned(kStepsPerTask, batch.steps);

  Emitter &b = batch.tokens.getEmitter();
  auto roundStep = [&](Val token, Val step) {
    Address staged = batch.getRecord(token, step / batch.chunkSteps,
                                     step % batch.chunkSteps);
    Val offset = select(isStaged(batch), staged.offset,
                        batch.getStreamedRecord(token, step).offset);
    batch.product.storeActivations(
        widenToF32(load(min(token, batch.tokens - 1), step * kStepColumns)),
        {batch.records, offset});
  };
  batch.kernel.parallel(
      "round", divideCeil(batch.recordTokens, b.index(tokensPerTask)),
      [&](Val task) {
        Val first = task * tokensPerTask;
        b.loop(first, min(first + tokensPerTask, batch.recordTokens), 1,
               [&](Val token) {
                 b.repeat(b.index(batch.steps),
                          [&](Val step) { roundStep(token, step); });
               });
      });
}

static void multiplyStaged(const Batch &batch) {
  Emitter &b = batch.tokens.getEmitter();
  Tile tile = batch.schedule.staged;
  int64_t groups = batch.getRowGroups(tile);
  // Blocks of tokens are nearly equal, and whole tiles but for the last.
  Val tiles = divideCeil(batch.tokens, b.index(tile.tokens));
  Val blocks = divideCeil(tiles, b.index(batch.schedule.stagedTiles));
  batch.kernel.parallel("staged", blocks * groups, [&](Val task) {
    // Consecutive tasks share their tokens, which then stay in the cache.
    Val block = task / groups;
    Val first = block * tiles / blocks * tile.tokens;
    Val end = min((block + 1) * tiles / blocks * tile.tokens, batch.tokens);
    MatmulTask(batch, tile, task % groups).emitStaged(first, end - first);
  });
}

static void multiply(Batch batch,
                     function_ref<Val(Val token, Val column)> load) {
  Emitter &b = batch.tokens.getEmitter();
  ArrayRef<Tile> streaming = batch.schedule.streaming;
  b.when(b.index(0) < batch.tokens, [&] {
    Val recordTokens = batch.tokens;
    for (Tile tile : llvm::reverse(streaming))
      recordTokens = select(b.index(tile.tokens) < batch.tokens, recordTokens,
                            b.index(tile.tokens));
    batch.recordTokens = recordTokens;
    roundActivations(batch, load);

    b.when(isStaged(batch), [&] { multiplyStaged(batch); });
    for (Tile tile : streaming) {
      batch.recordTokens = b.index(tile.tokens);
      b.when(isEqual(recordTokens, batch.recordTokens), [&] {
        batch.kernel.parallel(
            "stream" + Twine(tile.tokens), b.index(batch.getRowGroups(tile)),
            [&](Val task) { MatmulTask(batch, tile, task).emitStreaming(); });
      });
    }
  });
}

/// Lists in `rows` the positions at which `experts` holds `expert`, and returns
/// their number.
static Val findRows(Value experts, Val expert, Value rows) {
  Emitter &b = expert.getEmitter();
  return b.loop(
      b.index(0), b.emit<memref::DimOp>(experts, 0), 1, b.index(0),
      [&](Val row, Emitter::Carried count) -> Emitter::Carried {
        memref::StoreOp::create(b, row, rows, Value(count[0]));
        Val named =
            b.emit<memref::LoadOp>(experts, Value(row)).to(b.getIndexType());
        return {select(isEqual(named, expert), count[0] + 1, count[0])};
      })[0];
}

void bq::emitMatmul(const Kernel &kernel, const Product &product,
                    const Epilogue &epilogue, Emitter &b,
                    ValueRange arguments) {
  int64_t experts = kernel.type.getExperts();
  Matrix input{arguments[1]}, results{arguments.back()};
  ValueRange epilogueBuffers =
      arguments.drop_front(experts ? 3 : 2).drop_back();
  Val allTokens = b.emit<memref::DimOp>(input.buffer, 0);

  Batch batch(kernel, product);
  batch.weights = arguments[0];
  batch.records = allocateScratch(
      b.i8, max(allTokens, b.index(batch.schedule.streaming.back().tokens)) *
                (batch.getRowSteps() * product.getRecordBytes()));

  // Each expert's tokens are a batch, whose rows are scattered.
  Value rows = experts ? allocateScratch(b.getIndexType(), allTokens) : nullptr;
  auto getRow = [&](Val token) {
    return rows ? b.emit<memref::LoadOp>(rows, Value(token)) : token;
  };
  auto load = [&](Val token, Val column) {
    return input.load(getRow(token), column, kStepColumns);
  };
  batch.storeProducts = [&](Val token, Val column, Val products) {
    Val row = getRow(token);
    results.store(row, column,
                  epilogue.apply(products, epilogueBuffers, row, column));
  };

  if (!experts) {
    batch.matrix = b.index(0);
    batch.tokens = allTokens;
    return multiply(batch, load);
  }
  b.repeat(b.index(experts), [&](Val expert) {
    batch.matrix = expert;
    batch.tokens = findRows(arguments[2], expert, rows);
    multiply(batch, load);
  });
}
