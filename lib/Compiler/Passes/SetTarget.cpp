//===- SetTarget.cpp - States the CPU on each LLVM function ---------------===//

#include "bq/Compiler/Passes.h"
#include "bq/Target/CpuTarget.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::bq {
#define GEN_PASS_DEF_SETTARGETPASS
#include "bq/Compiler/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;

namespace {
struct SetTargetPass : bq::impl::SetTargetPassBase<SetTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    llvm::Expected<bq::CpuTarget> cpu = bq::CpuTarget::get(target);
    if (!cpu) {
      emitError(getOperation().getLoc(), toString(cpu.takeError()));
      return signalPassFailure();
    }
    auto features =
        LLVM::TargetFeaturesAttr::get(&getContext(), cpu->getFeatureString());
    for (auto function : getOperation().getOps<LLVM::LLVMFuncOp>()) {
      if (function.isExternal() || function.getTargetCpu())
        continue;
      function.setTargetCpu(cpu->baselineCpu);
      function.setTuneCpu(cpu->tuneCpu);
      function.setTargetFeaturesAttr(features);
    }
  }
};
} // namespace
