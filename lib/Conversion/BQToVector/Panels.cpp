//===- Panels.cpp - Finds the packed steps that a task reads --------------===//

#include "BQToVector/Panels.h"

using namespace mlir;
using namespace mlir::bq;

StepAddress::StepAddress(const PackedLayout &layout, Address panel,
                         Val rowInPanel, StepIndex step)
    : header(panel + step.block * layout.getBlockBytes()),
      body(header + step.inBlock * layout.getStepBytes() +
           layout.getHeaderBytes()),
      rowInPanel(rowInPanel) {}

Panels::Panels(const Kernel &kernel, Value weights, Val matrix, Val firstRow,
               int64_t rows)
    : kernel(kernel), weights(weights), matrix(matrix), firstRow(firstRow),
      panelCount(llvm::divideCeilSigned(rows, kPanelRows)) {
  assert((rows % kPanelRows == 0 || kPanelRows % rows == 0) &&
         "a task's rows must not straddle panels");
  if (kernel.type.getPacked())
    return;
  // Long enough to repay the call, and short enough for the first-level cache.
  constexpr int64_t kRunBytes = 2048;
  int64_t blockBytes = std::max<int64_t>(kernel.layout.getBlockBytes(), 1);
  runBlocks = llvm::divideCeilSigned(kRunBytes, blockBytes);
  runs = Address::allocateOnStack(firstRow.getEmitter(),
                                  panelCount * runBlocks * blockBytes);
}

int64_t Panels::getPanelBytes(const Kernel &kernel) {
  return kernel.type.getPacked() ? kernel.layout.getPanelBytes(kernel.type)
                                 : kernel.type.getRowBytes() * kPanelRows;
}

Val Panels::getPanel(Val row) const {
  return min(row / kPanelRows, PackedLayout::getPanelCount(kernel.type) - 1);
}

void Panels::advanceTo(StepIndex step) const {
  if (kernel.type.getPacked())
    return;
  Emitter &b = step.block.getEmitter();
  int64_t blocks = PackedLayout::getStepCount(kernel.type) /
                   kernel.layout.getStepsPerBlock();
  b.when(isEqual(step.block % runBlocks | step.inBlock, b.index(0)), [&] {
    for (int64_t panel : llvm::seq(panelCount))
      packBlocks(kernel, weights, matrix,
                 getPanel(firstRow + panel * kPanelRows), step.block,
                 min(b.index(blocks) - step.block, runBlocks),
                 runs + panel * runBlocks * kernel.layout.getBlockBytes());
  });
}

StepAddress Panels::getStep(int64_t row, StepIndex step) const {
  const PackedLayout &layout = kernel.layout;
  Val rowInPanel = (firstRow + row) % kPanelRows;
  if (!kernel.type.getPacked())
    return {layout,
            runs + row / kPanelRows * runBlocks * layout.getBlockBytes(),
            rowInPanel,
            {step.block % runBlocks, step.inBlock}};
  Val panel = matrix * PackedLayout::getPanelCount(kernel.type) +
              getPanel(firstRow + row);
  return {layout, {weights, panel * getPanelBytes(kernel)}, rowInPanel, step};
}

void Panels::prefetch(Val offset, Val more, int64_t lines) const {
  Emitter &b = offset.getEmitter();
  int64_t panelBytes = getPanelBytes(kernel);
  Val first = firstRow / kPanelRows * panelBytes + offset;
  if (kernel.type.getPacked()) {
    first = first +
            matrix * (PackedLayout::getPanelCount(kernel.type) * panelBytes) +
            select(offset < panelBytes, b.index(0),
                   b.index((panelCount - 1) * panelBytes));
  } else {
    // A file's rows are read side by side, so all of them must arrive early.
    first = first +
            matrix * (kernel.type.getMatrixRows() * kernel.type.getRowBytes()) +
            panelCount * panelBytes;
  }
  for (int64_t panel : llvm::seq(panelCount))
    for (int64_t line : llvm::seq(lines))
      Address{weights, first + more + (panel * panelBytes + line * kCacheLine)}
          .prefetch(/*soon=*/kernel.type.getPacked());
}
