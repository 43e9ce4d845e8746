//===- Diagnostics.cpp - How the compiler's tools report ------------------===//

#include "bq/Compiler/Diagnostics.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Remarks.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::bq;

OneLineDiagnosticHandler::OneLineDiagnosticHandler(MLIRContext *context)
    : ScopedDiagnosticHandler(context) {
  setHandler([this](Diagnostic &diagnostic) { print(diagnostic); });
}

/// Line 0 stands for a whole file.
static std::string describePlace(FileLineColLoc loc) {
  if (loc.getLine() == 0)
    return loc.getFilename().str();
  return llvm::formatv("{0}:{1}:{2}", loc.getFilename().getValue(),
                       loc.getLine(), loc.getColumn());
}

void OneLineDiagnosticHandler::print(Diagnostic &diagnostic) {
  if (sawError)
    return;
  auto loc = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  std::string place = loc ? describePlace(loc) : "";
  DiagnosticSeverity severity = diagnostic.getSeverity();
  sawError = severity == DiagnosticSeverity::Error;
  if (sawError)
    llvm::WithColor::error(llvm::errs(), place);
  else if (severity == DiagnosticSeverity::Warning)
    llvm::WithColor::warning(llvm::errs(), place);
  else
    llvm::WithColor::remark(llvm::errs(), place);
  llvm::errs() << StringRef(diagnostic.str()).rtrim() << "\n";
}

namespace {
/// Reads as a sentence, where MLIR's own printer lists keys and values.
struct RemarkPrinter : remark::detail::MLIRRemarkStreamerBase {
  void streamOptimizationRemark(const remark::detail::Remark &remark) override {
    auto values = llvm::map_range(
        remark.getArgs(), [](const auto &arg) { return StringRef(arg.val); });
    emitRemark(remark.getLocation())
        << remark.getRemarkName() << " " << llvm::join(values, ": ");
  }
};
} // namespace

LogicalResult bq::enableKernelRemarks(MLIRContext *context) {
  const std::string category = "bq";
  return remark::enableOptimizationRemarks(
      *context, std::make_unique<RemarkPrinter>(),
      std::make_unique<remark::RemarkEmittingPolicyAll>(),
      {category, category, category, category, category});
}
