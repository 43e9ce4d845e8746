//===- MatmulTask.h - One task of a matmul ----------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_MATMULTASK_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_MATMULTASK_H

#include "BQToVector/Product.h"

#include <deque>

namespace mlir::bq {

/// Tokens that one matrix multiplies, and what their tasks share.
struct Batch {
  Batch(const Kernel &kernel, const Product &product);

  int64_t getRows(Tile tile) const {
    return tile.strips * kernel.isa.getLanes();
  }
  int64_t getRowGroups(Tile tile) const {
    return llvm::divideCeilSigned(kernel.type.getMatrixRows(), getRows(tile));
  }

  /// Rounded activations are ordered by chunk, token and step, so that a staged
  /// chunk reads one sequential stream.
  Address getRecord(Val token, Val chunk, Val stepInChunk) const {
    return {records,
            ((chunk * recordTokens + token) * chunkSteps + stepInChunk) *
                product.getRecordBytes()};
  }

  /// Odd, so that rows of records do not compete for cache sets.
  int64_t getRowSteps() const { return chunks * chunkSteps | 1; }
  /// A streaming tile has them in plain rows instead.
  Address getStreamedRecord(Val token, Val step) const {
    return {records, (token * getRowSteps() + step) * product.getRecordBytes()};
  }

  const Kernel &kernel;
  const Product &product;
  Schedule schedule;
  /// A row's steps are split into nearly equal chunks, which are staged whole.
  int64_t steps, chunks, chunkSteps;

  Value weights, records;
  Val matrix, tokens;
  /// A streaming tile reads the records of all its tokens, so there may be more
  /// records than tokens.
  Val recordTokens;
  std::function<void(Val token, Val firstRow, Val products)> storeProducts;
};

/// Computes all of some weight rows for some tokens, by one of the two plans
/// that `Schedule` describes.
class MatmulTask {
public:
  MatmulTask(const Batch &batch, Tile tile, Val rowGroup);

  void emitStreaming();
  /// There must be enough tokens to fill a tile.
  void emitStaged(Val firstToken, Val tokens);

private:
  SmallVector<WeightOperands> decodeStep(StepIndex step);
  WeightOperands prefetchAlong(WeightOperands operands, Val offset);
  SmallVector<Address> getRecords(Val firstToken, int64_t count, Val chunk,
                                  Val stepInChunk) const;
  Val getZeros() { return b.constant(b.f32, 0).broadcast(lanes); }
  void storeResults(Val firstToken, Val count, Address sums);

  /// The first tile decodes a chunk, and leaves it in `staged` for the others.
  SmallVector<WeightOperands> decodeAndStage(Val chunk, Val step);
  SmallVector<WeightOperands> loadStaged(Val step);
  Val getChunkSteps(Val chunk);
  void
  multiplyTile(Val chunk, Val token, int64_t count, Address sums,
               function_ref<SmallVector<WeightOperands>(Val step)> getWeights);
  void prefetchRecords(Val token, Val chunk, Val step);
  void multiplyChunk(Val chunk, Val firstToken, Val tokens);
  Address getStaged(Val stepInChunk, int64_t strip, int64_t operand) const {
    return staged +
           (stepInChunk * batch.product.getOperandCount() + operand) *
               (tile.strips * wordBytes) +
           strip * wordBytes;
  }
  Address getPartialSums(Val tokenInBlock) const {
    return partialSums + tokenInBlock * (tile.strips * wordBytes);
  }

  const Batch &batch;
  Tile tile;
  Emitter &b;
  int64_t lanes, wordBytes;
  /// The memory that a panel takes, and each step's share of it.
  int64_t panelBytes, stepBytes;
  Val firstRow;
  Panels panels;
  Address staged, partialSums;
  std::deque<StepReader> readers;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_MATMULTASK_H
