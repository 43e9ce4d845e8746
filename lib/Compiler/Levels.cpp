//===- Levels.cpp - One library for several CPUs --------------------------===//

#include "Levels.h"

#include "Machine.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"

using namespace llvm;
using mlir::bq::CompiledLevel;

static std::string getLevelSymbol(StringRef body, size_t level) {
  return ("level" + Twine(level) + "." + body).str();
}

static void addDispatcher(Module &module, StringRef body, Constant *features,
                          size_t count) {
  SmallVector<Constant *> versions;
  for (size_t level : seq(count))
    versions.push_back(module.getFunction(getLevelSymbol(body, level)));
  FunctionType *type = cast<Function>(versions.front())->getFunctionType();
  Function *function =
      Function::Create(type, GlobalValue::ExternalLinkage, body, module);
  IRBuilder<> b(BasicBlock::Create(module.getContext(), "", function));
  Value *level = b.CreateCall(
      module.getOrInsertFunction("bqrt_choose_level", b.getInt64Ty(),
                                 b.getPtrTy(), b.getInt64Ty()),
      {features, b.getInt64(count)});
  Value *entry =
      b.CreateGEP(b.getPtrTy(), mlir::bq::addTable(module, versions), level);
  b.CreateCall(type, b.CreateLoad(b.getPtrTy(), entry),
               {function->getArg(0), function->getArg(1)});
  b.CreateRetVoid();
}

static bool isBody(const Function &function) {
  return !function.isDeclaration() && !function.hasLocalLinkage();
}

std::unique_ptr<Module>
mlir::bq::joinLevels(MutableArrayRef<CompiledLevel> levels) {
  if (levels.size() == 1)
    return std::move(levels.front().code);
  std::vector<std::string> bodies;
  for (Function &function : make_filter_range(*levels.front().code, isBody))
    bodies.push_back(function.getName().str());
  for (auto [index, level] : enumerate(levels))
    for (const std::string &body : bodies)
      level.code->getFunction(body)->setName(getLevelSymbol(body, index));

  std::unique_ptr<llvm::Module> module = std::move(levels.front().code);
  // No external name is defined twice, so linking cannot fail.
  for (CompiledLevel &level : levels.drop_front())
    Linker::linkModules(*module, std::move(level.code));
  IRBuilder<> b(module->getContext());
  SmallVector<Constant *> features;
  for (const CompiledLevel &level : levels)
    features.push_back(b.CreateGlobalString(level.features, "",
                                            /*AddressSpace=*/0, module.get()));
  Constant *table = addTable(*module, features);
  for (const std::string &body : bodies)
    addDispatcher(*module, body, table, levels.size());
  return module;
}
