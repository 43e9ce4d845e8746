//===- Matmul.cpp - Matmuls on a GPU --------------------------------------===//
//
// With few tokens, a kernel *streams*: the teams of a workgroup take turns
// along the same rows, so that even a small matrix keeps memory busy. With
// many, it is *tiled*: each team has its own rows, and all share activations
// that are staged in workgroup memory. Either may also split its sums among
// workgroups, and another kernel then adds the parts, in order.
//
//===----------------------------------------------------------------------===//

#include "BQToGPU/Matmul.h"

#include "BQToGPU/Product.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numeric>

using namespace mlir;
using namespace mlir::bq;

namespace {

struct Tiling {
  /// The most tokens that it is chosen for, and how many a tile has.
  int64_t limit, tokens;
  /// The buffers of activations in workgroup memory, or zero to stream.
  int64_t stages;
  int64_t teams;
  /// The most steps in a chunk, which is one turn of the loop.
  int64_t steps;
  int64_t occupancy;
};

/// What a kernel knows at compile time.
struct Plan {
  Plan(Generator &generator, const Matmul &matmul, Tiling tiling);

  int64_t getChunkBytes() const { return chunkSteps * product->getStepBytes(); }
  int64_t getThreads() const { return rowTeams * depthTeams * kTeamSize; }
  int64_t getSharedBytes() const;
  /// The size of some chunks of a panel, which are whole blocks.
  template <typename Count>
  Count getPanelBytes(Count count) const {
    return count * chunkSteps / layout.packed.getStepsPerBlock() *
           layout.packed.getBlockBytes();
  }
  int64_t getPanels() const { return rowTeams * kTeamRows / kPanelRows; }

  const GpuIsa &isa;
  const OctetLayout &layout;
  QuantizedType type;
  Tiling tiling;
  std::unique_ptr<GpuProduct> product;
  int64_t chunkSteps, chunks;
  /// How a workgroup's teams divide the rows, and the steps of a row.
  int64_t rowTeams, depthTeams;
  int64_t rowBlocks;
  /// A sum is split only at multiples of this many chunks, where blocks start.
  int64_t splitChunks;
  /// The buffers in workgroup memory through which weights stream, or zero.
  int64_t weightStages = 0;
};

/// The operands of a kernel. `target` has `rows` rows for each split.
struct Work {
  Value weights, prepared, target;
  TokenTiles tiles;
  Val splits;
  /// Workgroups go through this many tiles for each block of rows, and so
  /// find both weights and activations in the cache.
  Val band;
};

class Kernel {
public:
  Kernel(const Plan &plan, const Work &work, const Thread &thread);

  void emit();

private:
  using Visitor = function_ref<void(Val chunk, ArrayRef<Val> words,
                                    MutableArrayRef<Val> sums)>;

  Bytes getPanel(Val row) const;
  Registers sweep(Val first, Visitor visit) const;
  Registers sweepStaged(Val turn, Visitor visit) const;
  void multiply(ArrayRef<Val> words, Bytes activations,
                MutableArrayRef<Val> sums) const;
  void store(Val token, Val row, ArrayRef<Val> sums) const;
  void stream() const;
  void runTiled() const;

  const Plan &plan;
  const Work &work;
  const Thread &thread;
  const GpuProduct &product;
  Emitter &b;
  Val tile, split, blockRow, firstRow;
  /// The workgroup's chunks.
  Val begin, end;
  Bytes activations;
};

} // namespace

//===----------------------------------------------------------------------===//
// Plans
//===----------------------------------------------------------------------===//

static SmallVector<Tiling>
getTilings(const GpuIsa &isa, const OctetLayout &layout, Precision precision) {
  constexpr int64_t kAny = INT32_MAX;
  if (!explainFloatProduct(isa, layout, precision).empty())
    return {{1, 1, 0, 8, 1, 1}, {12, 4, 0, 8, 1, 1}, {kAny, 16, 2, 4, 1, 1}};
  // These are the most that do not spill. Without a copy engine, the next
  // weights wait in registers, and some formats need many for their factors.
  bool hasEngine = isa.hasCopyEngine();
  const std::optional<IntegerForm> &form = layout.form;
  bool isIntricate =
      form && (form->offset || form->groupSize < kStepColumns ||
               llvm::any_of(form->inputs, std::mem_fn(&CodeInput::isGrid)));
  int64_t steps = hasEngine && form ? 4 : 2;
  SmallVector<Tiling> tilings{
      {8, 8, 0, hasEngine || !isIntricate ? 8 : 6, 4, 2},
      {32, 16, 0, hasEngine && !isIntricate ? 8 : 6, 4, 2},
      {64, 64, 3, 4, steps, 2}};
  // Bytes have no registers for more tokens.
  if (precision == Precision::Int8)
    tilings.back().limit = kAny;
  else
    tilings.push_back({kAny, 128, 3, 4, steps, 2});
  return tilings;
}

/// A chunk divides a row, is fetched whole and leaves registers for the next.
static int64_t chooseChunkSteps(const OctetLayout &layout, int64_t rowSteps,
                                int64_t most) {
  constexpr int64_t kMaxWords = 32;
  int64_t blockSteps = layout.packed.getStepsPerBlock();
  auto countWords = [&](int64_t steps) {
    int64_t repeats = steps - llvm::divideCeilSigned(steps, blockSteps);
    return steps * layout.countWords(kThreadRows) -
           repeats * layout.countHeaderWords(kThreadRows);
  };
  int64_t steps = most;
  while (steps > 1 && (rowSteps % steps != 0 ||
                       (blockSteps % steps != 0 && steps % blockSteps != 0) ||
                       countWords(steps) > kMaxWords))
    --steps;
  return steps;
}

Plan::Plan(Generator &generator, const Matmul &matmul, Tiling tiling)
    : isa(generator.isa), layout(generator.getLayout(matmul.type.getFormat())),
      type(matmul.type), tiling(tiling),
      product(createProduct(isa, layout, matmul.precision, tiling.tokens,
                            tiling.stages > 0)) {
  int64_t steps = PackedLayout::getStepCount(type);
  chunkSteps = chooseChunkSteps(layout, steps, tiling.steps);
  chunks = steps / chunkSteps;
  // Teams that read the same steps share the activations in their cache.
  int64_t teamsOfRows = llvm::divideCeilSigned(type.getMatrixRows(), kTeamRows);
  bool isTall = teamsOfRows >= 3 * isa.target.multiprocessors;
  rowTeams = tiling.stages ? tiling.teams : isTall ? 2 : 1;
  depthTeams = std::min(tiling.teams / rowTeams, chunks);
  rowBlocks = llvm::divideCeilSigned(teamsOfRows, rowTeams);
  splitChunks =
      std::lcm(chunkSteps, layout.packed.getStepsPerBlock()) / chunkSteps;
  if (tiling.stages || !isa.hasCopyEngine() || depthTeams % splitChunks != 0)
    return;
  // Some of a multiprocessor's memory must stay a cache, for the activations.
  int64_t room = isa.target.sharedBytes * 7 / 8 / tiling.occupancy;
  int64_t stages = std::min(room / (getPanels() * getPanelBytes(depthTeams)),
                            llvm::divideCeilSigned(chunks, depthTeams) + 1);
  weightStages = stages < 2 ? 0 : stages;
}

int64_t Plan::getSharedBytes() const {
  if (tiling.stages)
    return Ring::getTotalBytes(tiling.stages, getChunkBytes());
  return std::max(depthTeams * tiling.tokens * rowTeams * kTeamRows * 4,
                  Ring::getTotalBytes(weightStages,
                                      getPanels() * getPanelBytes(depthTeams)));
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

Kernel::Kernel(const Plan &plan, const Work &work, const Thread &thread)
    : plan(plan), work(work), thread(thread), product(*plan.product),
      b(thread.index.getEmitter()) {
  Digits group(thread.group);
  Val inBand = group.take(work.band);
  split = group.take(work.splits);
  blockRow = group.take(plan.rowBlocks) * (plan.rowTeams * kTeamRows);
  tile = group.takeRest() * work.band + inBand;
  firstRow = blockRow + thread.getTeam() % plan.rowTeams * kTeamRows +
             thread.getQuad() * kThreadRows;
  auto getStart = [&](Val which) {
    return which * (plan.chunks / plan.splitChunks) / work.splits *
           plan.splitChunks;
  };
  begin = getStart(split);
  end = getStart(split + 1);
  activations = {work.prepared, tile * (plan.chunks * plan.getChunkBytes())};
}

/// Past the last panel, this gives that one again.
Bytes Kernel::getPanel(Val row) const {
  int64_t panels = PackedLayout::getPanelCount(plan.type);
  return {work.weights, (work.tiles.getMatrix(tile) * panels +
                         min(row / kPanelRows, panels - 1)) *
                            plan.getPanelBytes(plan.chunks)};
}

/// Visits every `depthTeams`th chunk from `first` on, while the next is on its
/// way, and gives the sums.
Registers Kernel::sweep(Val first, Visitor visit) const {
  Bytes panel = getPanel(firstRow);
  auto fetch = [&](Val chunk) {
    return plan.layout.fetch(panel, firstRow % kPanelRows, kThreadRows,
                             min(chunk, end - 1) * plan.chunkSteps,
                             plan.chunkSteps, thread.getQuarter());
  };
  size_t count = product.getSumCount();
  Registers initial(count, b.constant(b.f32, 0));
  initial.append(fetch(first));
  if (!plan.tiling.stages)
    plan.isa.awaitInputs(b);
  Registers last = b.loop(
      first, end, plan.depthTeams, initial, [&](Val chunk, Registers carried) {
        Registers next = fetch(chunk + plan.depthTeams);
        Registers sums(carried.begin(), carried.begin() + count);
        visit(chunk, ArrayRef(carried).drop_front(count), sums);
        sums.append(next);
        return sums;
      });
  last.truncate(count);
  return last;
}

/// The same, with a chunk for each team in a buffer, and several buffers on
/// their way. Memory is then busy while the activations are being prepared.
Registers Kernel::sweepStaged(Val turn, Visitor visit) const {
  int64_t teams = plan.depthTeams, panelBytes = plan.getPanelBytes(teams);
  Ring ring{thread, plan.getThreads(), plan.weightStages,
            plan.getPanels() * panelBytes};
  auto getTurn = [&](Val first) { return (first - begin).to(b.i32) / teams; };
  auto panels =
      llvm::map_to_vector(llvm::seq(plan.getPanels()), [&](int64_t panel) {
        return getPanel(blockRow + panel * kPanelRows);
      });
  auto copy = [&](Val first) {
    Val offset = plan.getPanelBytes(first);
    plan.isa.startCopy(
        ring, {getTurn(first),
               llvm::map_to_vector<2>(
                   panels, [&](Bytes panel) { return panel + offset; }),
               min(plan.getPanelBytes(end) - offset, panelBytes)});
  };
  plan.isa.openRing(ring);
  for (int64_t ahead : llvm::seq(ring.stages - 1))
    copy(begin + ahead * teams);
  plan.isa.awaitInputs(b);
  Registers zeros(product.getSumCount(), b.constant(b.f32, 0));
  Registers sums =
      b.loop(begin, end, teams, zeros, [&](Val first, Registers before) {
        plan.isa.awaitCopy(ring, getTurn(first));
        copy(first + (ring.stages - 1) * teams);
        auto addChunk = [&] {
          Bytes panel = ring.getStage(getTurn(first)) +
                        (firstRow - blockRow) / kPanelRows * panelBytes;
          Registers after = before;
          visit(first + turn,
                plan.layout.fetch(panel, firstRow % kPanelRows, kThreadRows,
                                  turn * plan.chunkSteps, plan.chunkSteps,
                                  thread.getQuarter()),
                after);
          return after;
        };
        return b.choose(first + turn < end, addChunk, [&] { return before; });
      });
  // The sums take the place of the weights.
  emitBarrier(b);
  return sums;
}

void Kernel::multiply(ArrayRef<Val> words, Bytes chunk,
                      MutableArrayRef<Val> sums) const {
  int64_t count = plan.layout.countWords(kThreadRows);
  Val lastToken = work.tiles.places
                      ? b.index(product.tokens - 1)
                      : work.tiles.rows - 1 - tile * product.tokens;
  for (int64_t step : llvm::seq(plan.chunkSteps)) {
    Octets weights(plan.layout, plan.isa, words.slice(step * count, count),
                   kThreadRows, thread.getQuarter());
    product.multiply(weights,
                     {chunk + step * product.getStepBytes(), lastToken}, thread,
                     sums);
  }
  product.settle(sums);
}

void Kernel::store(Val token, Val row, ArrayRef<Val> sums) const {
  Val target = work.tiles.getRow(tile, token);
  b.when(isBelow(target, work.tiles.rows), [&] {
    FloatRow{work.target,
             {split * work.tiles.rows + target},
             plan.rowBlocks * plan.rowTeams * kTeamRows}
        .store(row, sums);
  });
}

void Kernel::stream() const {
  Val turn = thread.getTeam() / plan.rowTeams;
  auto visit = [&](Val chunk, ArrayRef<Val> words, MutableArrayRef<Val> sums) {
    multiply(words, activations + chunk * plan.getChunkBytes(), sums);
  };
  Registers sums =
      plan.weightStages ? sweepStaged(turn, visit) : sweep(begin + turn, visit);
  int64_t rows = plan.rowTeams * kTeamRows;
  auto locate = [&](Val whose, Val token, Val row) {
    return thread.shared + ((whose * product.tokens + token) * rows + row) * 4;
  };
  for (const GpuProduct::Result &result : product.finish(sums, thread))
    b.when(result.token < product.tokens, [&] {
      locate(turn, result.token, firstRow - blockRow).store(result.rows);
    });
  emitBarrier(b);
  b.loop(thread.index, b.index(product.tokens * rows), plan.getThreads(),
         [&](Val entry) {
           Val token = entry / rows, row = entry % rows;
           store(token, blockRow + row,
                 b.loop(b.index(0), b.index(plan.depthTeams), 1,
                        b.constant(b.f32, 0), [&](Val whose, Registers sum) {
                          return Registers{
                              sum[0] +
                              locate(whose, token, row).load(b.f32, 1)[0]};
                        }));
         });
}

void Kernel::runTiled() const {
  Ring ring{thread, plan.getThreads(), plan.tiling.stages,
            plan.getChunkBytes()};
  auto getTurn = [&](Val chunk) { return (chunk - begin).to(b.i32); };
  auto copy = [&](Val chunk) {
    plan.isa.startCopy(ring,
                       {getTurn(chunk),
                        {activations + chunk * ring.bytes},
                        select(chunk < end, b.index(ring.bytes), b.index(0))});
  };
  plan.isa.openRing(ring);
  plan.isa.awaitInputs(b);
  for (int64_t ahead : llvm::seq(ring.stages - 1))
    copy(begin + ahead);
  Registers sums = sweep(
      begin, [&](Val chunk, ArrayRef<Val> words, MutableArrayRef<Val> sums) {
        // This chunk has arrived, and everyone is done with the one before.
        plan.isa.awaitCopy(ring, getTurn(chunk));
        copy(chunk + (ring.stages - 1));
        multiply(words, ring.getStage(getTurn(chunk)), sums);
      });
  for (const GpuProduct::Result &result : product.finish(sums, thread))
    store(result.token, firstRow, result.rows);
}

/// The kernel before is `prepare`, so all but the activations can be read at
/// once.
void Kernel::emit() {
  b.when(tile < work.tiles.count, [&] {
    b.when(isBelow(work.tiles.getRow(tile, b.index(0)), work.tiles.rows),
           [&] { plan.tiling.stages ? runTiled() : stream(); });
  });
}

//===----------------------------------------------------------------------===//
// The host
//===----------------------------------------------------------------------===//

static Value prepare(const Plan &plan, Value input, const TokenTiles &tiles) {
  Emitter &b = tiles.count.getEmitter();
  const GpuProduct &product = *plan.product;
  int64_t steps = plan.chunks * plan.chunkSteps;
  Value prepared =
      allocateBuffer(b, ShapedType::kDynamic, b.i8,
                     tiles.count * (steps * product.getStepBytes()));
  // A team reads whole lines of eight tokens, and writes a whole fragment.
  int64_t side = std::gcd(product.tokens, kTeamSize / kQuadSize);
  launchQuads(plan.isa, "prepare", tiles.count * (steps * product.tokens),
              [&](Val index, Val quarter) {
                Digits digits(index);
                Val low = digits.take(side), step = digits.take(steps);
                Val token = digits.take(product.tokens / side) * side + low;
                Val tile = digits.takeRest(), row = tiles.getRow(tile, token);
                FloatRow source{
                    input,
                    {select(isBelow(row, tiles.rows), row, b.index(0))},
                    steps * kStepColumns};
                product.prepare(
                    source.load(step * kStepColumns + quarter * kOctetColumns,
                                kOctetColumns),
                    token, quarter,
                    {prepared, (tile * steps + step) * product.getStepBytes()});
              });
  return prepared;
}

static void addParts(const GpuIsa &isa, Value parts, Val splits, Value results,
                     Val rows) {
  Emitter &b = rows.getEmitter();
  int64_t columns = cast<MemRefType>(results.getType()).getDimSize(1);
  int64_t run = std::gcd(columns, 4);
  launchEach(isa, "add_parts", rows * (columns / run), [&](Val index) {
    Val row = index / (columns / run), column = index % (columns / run) * run;
    FloatRow{results, {row}, columns}.store(
        column,
        b.loop(b.index(0), splits, 1, Registers(run, b.constant(b.f32, 0)),
               [&](Val split, Registers sums) {
                 Registers part =
                     FloatRow{parts, {split * rows + row}, columns}.load(column,
                                                                         run);
                 for (auto [sum, term] : llvm::zip(sums, part))
                   sum = sum + term;
                 return sums;
               }));
  });
}

/// The kernel has a function of its own, since it may write to either of two
/// buffers.
static void callKernel(Generator &generator, Emitter &caller, const Plan &plan,
                       Precision precision, Work work) {
  Value rows = work.tiles.rows, count = work.tiles.count, splits = work.splits;
  std::string name = Generator::getName(
      Twine(plan.tiling.stages ? "tiled" : "streamed") +
          Twine(plan.tiling.tokens) + "_" + stringifyPrecision(precision),
      plan.type.getFormat());
  generator.call(
      caller, name, TypeAttr::get(plan.type),
      {&work.weights, &work.prepared, &work.target, &work.tiles.places,
       &work.tiles.matrices, &rows, &count, &splits},
      [&](Emitter &b) {
        constexpr int64_t kMaxBand = 16;
        work.tiles.rows = b.wrap(rows);
        work.tiles.count = b.wrap(count);
        work.splits = b.wrap(splits);
        Val bands = divideCeil(work.tiles.count, kMaxBand);
        work.band = divideCeil(work.tiles.count, bands);
        launch(
            name,
            {bands * work.band * work.splits * plan.rowBlocks,
             plan.getThreads(), plan.getSharedBytes(), plan.tiling.occupancy},
            [&](const Thread &thread) { Kernel(plan, work, thread).emit(); });
      });
}

static void run(Generator &generator, const Matmul &matmul, Tiling tiling,
                Val rows) {
  Emitter &b = rows.getEmitter();
  Plan plan(generator, matmul, tiling);
  TokenTiles tiles = TokenTiles::get(plan.isa, matmul, rows, tiling.tokens);
  Value prepared = prepare(plan, matmul.input, tiles);
  auto multiplyInto = [&](Value target, Val splits) {
    callKernel(generator, b, plan, matmul.precision,
               {matmul.weights, prepared, target, tiles, splits, {}});
  };

  // Split only to fill the device, and only while each team has work enough.
  constexpr int64_t kLeastSteps = 8;
  int64_t most =
      std::min(plan.chunks * plan.chunkSteps / plan.depthTeams / kLeastSteps,
               plan.chunks / plan.splitChunks);
  if (most < 2)
    return multiplyInto(matmul.results, b.index(1));
  int64_t wanted =
      plan.isa.target.multiprocessors * (tiling.stages ? tiling.occupancy : 1);
  Val splits = min(b.index(wanted) / (tiles.count * plan.rowBlocks), most);
  b.when(
      splits < 2, [&] { multiplyInto(matmul.results, b.index(1)); },
      [&] {
        Value parts =
            allocateBuffer(b, {ShapedType::kDynamic, plan.type.getMatrixRows()},
                           b.f32, splits * rows);
        multiplyInto(parts, splits);
        addParts(plan.isa, parts, splits, matmul.results, rows);
      });
}

void bq::emitMatmul(Generator &generator, Emitter &b, const Matmul &matmul) {
  Val rows = b.emit<memref::DimOp>(matmul.input, 0);
  Val tokens = divideCeil(rows, matmul.type.getMatrices());
  Val covered = b.index(0);
  for (Tiling tiling :
       getTilings(generator.isa, generator.getLayout(matmul.type.getFormat()),
                  matmul.precision)) {
    Val limit = b.index(tiling.limit);
    b.when((std::exchange(covered, limit) < tokens) & (tokens < limit + 1),
           [&] { run(generator, matmul, tiling, rows); });
  }
}
