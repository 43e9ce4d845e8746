//===- AddEntries.cpp - Separates a library's entries from its code -------===//

#include "bq/Compiler/Passes.h"
#include "bq/Dialect/BQ/IR/BQDialect.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::bq {
#define GEN_PASS_DEF_ADDENTRIESPASS
#include "bq/Compiler/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;

static func::FuncOp createEntry(func::FuncOp function) {
  ImplicitLocOpBuilder b(function.getLoc(), function.getContext());
  auto entry =
      func::FuncOp::create(b, (bq::kEntryPrefix + function.getName()).str(),
                           function.getFunctionType());
  b.setInsertionPointToEnd(entry.addEntryBlock());
  auto call = func::CallOp::create(b, function, entry.getArguments());
  func::ReturnOp::create(b, call.getResults());
  for (BlockArgument argument : entry.getArguments())
    if (!argument.getType().isIntOrIndexOrFloat())
      entry.setArgAttr(argument.getArgNumber(),
                       bufferization::BufferizationDialect::kWritableAttrName,
                       b.getBoolAttr(false));
  return entry;
}

namespace {
struct AddEntriesPass : bq::impl::AddEntriesPassBase<AddEntriesPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<func::FuncOp> entries;
    DenseMap<StringAttr, StringAttr> newNames;
    for (auto symbol : module.getOps<SymbolOpInterface>()) {
      if (symbol.isDeclaration() || symbol.getName() == bq::kInitializerName)
        continue;
      if (auto function = dyn_cast<func::FuncOp>(*symbol);
          function && function.isPublic())
        entries.push_back(createEntry(function));
      auto name = StringAttr::get(&getContext(), "local." + symbol.getName());
      newNames[symbol.getNameAttr()] = name;
      symbol.setName(name);
      symbol.setPrivate();
    }
    for (func::FuncOp entry : entries)
      module.push_back(entry);

    // One walk for all names: SymbolTable would make one for each.
    AttrTypeReplacer replacer;
    replacer.addReplacement([&](FlatSymbolRefAttr reference) {
      StringAttr name = newNames.lookup(reference.getAttr());
      return std::pair<Attribute, WalkResult>(
          name ? FlatSymbolRefAttr::get(name) : reference, WalkResult::skip());
    });
    replacer.recursivelyReplaceElementsIn(module);
  }
};
} // namespace
