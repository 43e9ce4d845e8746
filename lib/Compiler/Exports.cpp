//===- Exports.cpp - A library's C functions and tables -------------------===//
//
// A C call passes through three layers. The exported function stores its
// parameters in two arrays. The runtime checks those against the entry's table.
// The entry's body reads them back as memref descriptors. So the checks exist
// once, in C, and tools can enter at the second layer.
//
//===----------------------------------------------------------------------===//

#include "Exports.h"

#include "Entry.h"
#include "Machine.h"
#include "bq/Compiler/Passes.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using mlir::bq::Entry;
using mlir::bq::LibraryInterface;
using mlir::bq::ModelInterface;
using mlir::bq::Operand;
using mlir::bq::Parameter;

static std::string getShapeSymbol(const Entry &entry) {
  return (mlir::bq::kShapePrefix + entry.name).str();
}

static std::string getBodySymbol(StringRef symbol) {
  return ("body." + symbol).str();
}

static void internalize(Module &module) {
  for (GlobalValue &value : module.global_values())
    if (!value.isDeclaration() && !value.hasLocalLinkage() &&
        !value.hasAppendingLinkage())
      value.setLinkage(GlobalValue::InternalLinkage);
}

//===----------------------------------------------------------------------===//
// Bodies
//===----------------------------------------------------------------------===//

namespace {

/// Builds a `BQRTBody` that calls a lowered function.
class BodyBuilder {
public:
  explicit BodyBuilder(Function *callee);

  void callEntry(const Entry &entry);
  void callShapeFunction(const Entry &entry);

private:
  Value *loadBuffer(unsigned operand) {
    return b.CreateLoad(
        b.getPtrTy(),
        b.CreateConstGEP1_32(b.getPtrTy(), body->getArg(0), operand));
  }
  Value *takeSizeAddress() {
    return b.CreateConstGEP1_32(b.getInt64Ty(), body->getArg(1), nextSize++);
  }
  Value *takeSize() { return b.CreateLoad(b.getInt64Ty(), takeSizeAddress()); }

  void passScalar(unsigned operand) {
    Type *type = callee->getArg(arguments.size())->getType();
    arguments.push_back(b.CreateLoad(type, loadBuffer(operand)));
  }
  void passMemRef(unsigned operand, ArrayRef<int64_t> shape);
  void finish(ArrayRef<Value *> resultAddresses);

  Function *callee;
  Function *body;
  IRBuilder<> b;
  SmallVector<Value *> arguments;
  unsigned nextSize = 0;
};

} // namespace

BodyBuilder::BodyBuilder(Function *callee)
    : callee(callee), b(callee->getContext()) {
  auto *type = FunctionType::get(b.getVoidTy(), {b.getPtrTy(), b.getPtrTy()},
                                 /*isVarArg=*/false);
  body =
      Function::Create(type, GlobalValue::ExternalLinkage,
                       getBodySymbol(callee->getName()), callee->getParent());
  // Only a function for the same CPU can inline the callee.
  body->addFnAttrs(
      AttrBuilder(b.getContext(), callee->getAttributes().getFnAttrs()));
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", body));
}

/// A descriptor is passed as its fields: two pointers, offset, sizes, strides.
void BodyBuilder::passMemRef(unsigned operand, ArrayRef<int64_t> shape) {
  Value *buffer = loadBuffer(operand);
  SmallVector<Value *> sizes;
  for (int64_t size : shape)
    sizes.push_back(size == BQRT_DYNAMIC ? takeSize() : b.getInt64(size));
  SmallVector<Value *> strides(sizes.size(), b.getInt64(1));
  for (size_t dim = sizes.size(); dim-- > 1;)
    strides[dim - 1] = b.CreateMul(strides[dim], sizes[dim]);
  arguments.append({buffer, buffer, b.getInt64(0)});
  arguments.append(sizes);
  arguments.append(strides);
}

void BodyBuilder::finish(ArrayRef<Value *> resultAddresses) {
  Value *results = b.CreateCall(callee, arguments);
  for (auto [index, address] : enumerate(resultAddresses))
    b.CreateStore(resultAddresses.size() == 1
                      ? results
                      : b.CreateExtractValue(results, index),
                  address);
  b.CreateRetVoid();
}

void BodyBuilder::callEntry(const Entry &entry) {
  SmallVector<Value *> scalarResults;
  for (auto [index, operand] : enumerate(entry.operands)) {
    if (!operand.isScalar)
      passMemRef(index, operand.shape);
    else if (entry.isInput(index))
      passScalar(index);
    else
      scalarResults.push_back(loadBuffer(index));
  }
  finish(scalarResults);
}

void BodyBuilder::callShapeFunction(const Entry &entry) {
  SmallVector<Value *> resultSizes;
  for (auto [index, operand] : enumerate(entry.operands)) {
    if (entry.isInput(index) && operand.isIntegerScalar())
      passScalar(index);
    for (size_t count = operand.getDynamicDims().size(); count > 0; --count) {
      if (entry.isInput(index))
        arguments.push_back(takeSize());
      else
        resultSizes.push_back(takeSizeAddress());
    }
  }
  finish(resultSizes);
}

void mlir::bq::addBodies(llvm::Module &module,
                         const LibraryInterface &interface) {
  internalize(module);
  for (const Entry &entry : interface.entries) {
    BodyBuilder(module.getFunction(entry.symbol)).callEntry(entry);
    if (Function *shapes = module.getFunction(getShapeSymbol(entry)))
      BodyBuilder(shapes).callShapeFunction(entry);
  }
}

//===----------------------------------------------------------------------===//
// Tables and exported functions
//===----------------------------------------------------------------------===//

namespace {

class ExportBuilder {
public:
  ExportBuilder(Module &module, const LibraryInterface &interface)
      : module(module), interface(interface), b(module.getContext()) {}

  Error build();

private:
  Constant *getFunctionOrNull(StringRef name) {
    Constant *function = module.getFunction(name);
    return function ? function : ConstantPointerNull::get(b.getPtrTy());
  }
  Constant *addString(StringRef text) {
    return b.CreateGlobalString(text, "", /*AddressSpace=*/0, &module);
  }
  GlobalVariable *addTable(ArrayRef<Constant *> fields) {
    return mlir::bq::addTable(module, fields);
  }
  Constant *addOperands(const Entry &entry);
  GlobalVariable *addFunctions();
  GlobalVariable *addLibrary(Constant *functions);
  Constant *getFunctionTable(Constant *functions, size_t index) {
    return ConstantExpr::getGetElementPtr(
        b.getInt8Ty(), functions, b.getInt64(index * sizeof(BQRTFunction)));
  }
  void addSessions(const ModelInterface &model, Constant *functions);

  void exportAs(GlobalValue *value, const Twine &identifier);
  Function *startFunction(const Twine &identifier, Type *result,
                          ArrayRef<Type *> parameters);
  void returnCall(StringRef runtimeFunction, ArrayRef<Value *> arguments);
  void forward(StringRef identifier, ArrayRef<Value *> leadingArguments);
  Type *getType(const Entry &entry, Parameter parameter);
  void addWrapper(const Entry &entry, Constant *table, StringRef suffix,
                  ArrayRef<Parameter> parameters, StringRef runtimeFunction);

  Module &module;
  const LibraryInterface &interface;
  IRBuilder<> b;
  GlobalVariable *library = nullptr;
  std::string takenName;
};

} // namespace

// A table is a flat list of eight-byte fields, in the order of Interface.h.
static_assert(sizeof(BQRTOperand) == 4 * sizeof(int64_t));
static_assert(sizeof(BQRTFunction) == 6 * sizeof(int64_t));
static_assert(sizeof(BQRTLibrary) == 15 * sizeof(int64_t));

Constant *ExportBuilder::addOperands(const Entry &entry) {
  SmallVector<Constant *> fields;
  for (const Operand &operand : entry.operands) {
    SmallVector<Constant *> shape;
    for (int64_t size : operand.shape)
      shape.push_back(b.getInt64(size));
    if (operand.isCache())
      shape.push_back(b.getInt64(operand.cacheIdentity));
    fields.append({b.getInt64(operand.elementKind),
                   b.getInt64(operand.elementBytes),
                   b.getInt64(operand.shape.size()), addTable(shape)});
  }
  return addTable(fields);
}

GlobalVariable *ExportBuilder::addFunctions() {
  SmallVector<Constant *> fields;
  for (const Entry &entry : interface.entries)
    fields.append({addString(entry.name), b.getInt64(entry.numInputs),
                   b.getInt64(entry.operands.size() - entry.numInputs),
                   addOperands(entry),
                   module.getFunction(getBodySymbol(entry.symbol)),
                   getFunctionOrNull(getBodySymbol(getShapeSymbol(entry)))});
  return addTable(fields);
}

GlobalVariable *ExportBuilder::addLibrary(Constant *functions) {
  return addTable(
      {b.getInt64(BQRT_LIBRARY_MAGIC), b.getInt64(BQRT_LIBRARY_VERSION),
       addString(interface.cpuFeatures), addString(interface.weightsName),
       b.getInt64(interface.arenaBytes),
       b.getInt64(interface.weightsIdentity[0]),
       b.getInt64(interface.weightsIdentity[1]),
       b.getInt64(interface.entries.size()), functions,
       module.getFunction("bqrt_create"), module.getFunction("bqrt_destroy"),
       module.getFunction("bqrt_last_error"), module.getFunction("bqrt_call"),
       module.getFunction("bqrt_result_shapes"),
       module.getFunction("bqrt_cache_destroy")});
}

void ExportBuilder::exportAs(GlobalValue *value, const Twine &identifier) {
  std::string name = interface.getExportedName(identifier);
  if (module.getNamedValue(name))
    takenName = name;
  value->setName(name);
  value->setLinkage(GlobalValue::ExternalLinkage);
  value->setDSOLocal(false);
}

Function *ExportBuilder::startFunction(const Twine &identifier, Type *result,
                                       ArrayRef<Type *> parameters) {
  Function *function = Function::Create(
      FunctionType::get(result, parameters, /*isVarArg=*/false),
      GlobalValue::ExternalLinkage, "", module);
  exportAs(function, identifier);
  // There is nothing to optimize, and a model has a thousand of these.
  function->addFnAttr(Attribute::OptimizeNone);
  function->addFnAttr(Attribute::NoInline);
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", function));
  return function;
}

void ExportBuilder::returnCall(StringRef runtimeFunction,
                               ArrayRef<Value *> arguments) {
  Value *result = b.CreateCall(module.getFunction(runtimeFunction), arguments);
  b.CreateRet(result->getType()->isVoidTy() ? nullptr : result);
}

/// Exports a function of the runtime, with its first arguments bound.
void ExportBuilder::forward(StringRef identifier,
                            ArrayRef<Value *> leadingArguments) {
  std::string name = ("bqrt_" + identifier).str();
  FunctionType *type = module.getFunction(name)->getFunctionType();
  Function *function =
      startFunction(identifier, type->getReturnType(),
                    type->params().drop_front(leadingArguments.size()));
  SmallVector<Value *> arguments(leadingArguments);
  append_range(arguments, make_pointer_range(function->args()));
  returnCall(name, arguments);
}

Type *ExportBuilder::getType(const Entry &entry, Parameter parameter) {
  if (parameter.kind == Parameter::Size)
    return b.getInt64Ty();
  if (parameter.kind != Parameter::Scalar)
    return b.getPtrTy();
  const Operand &operand = entry.operands[parameter.operand];
  if (operand.isCache())
    return b.getPtrTy();
  if (!operand.isNativeFloat())
    return b.getIntNTy(operand.elementBytes * 8);
  return operand.elementBytes == sizeof(float) ? b.getFloatTy()
                                               : b.getDoubleTy();
}

void ExportBuilder::addWrapper(const Entry &entry, Constant *table,
                               StringRef suffix, ArrayRef<Parameter> parameters,
                               StringRef runtimeFunction) {
  SmallVector<Type *> types;
  for (Parameter parameter : parameters)
    types.push_back(getType(entry, parameter));
  Function *function =
      startFunction(entry.identifier + suffix, b.getInt32Ty(), types);

  SmallVector<Value *> buffers(entry.operands.size(),
                               ConstantPointerNull::get(b.getPtrTy()));
  SmallVector<Value *> sizes;
  auto spill = [&](ArrayRef<Value *> values) -> Value * {
    Value *array = b.CreateAlloca(b.getInt64Ty(), b.getInt32(values.size()));
    for (auto [index, value] : enumerate(values))
      b.CreateStore(value, b.CreateConstGEP1_32(b.getInt64Ty(), array, index));
    return array;
  };
  for (auto [parameter, value] :
       zip_equal(parameters, make_pointer_range(function->args()))) {
    if (parameter.kind == Parameter::Size)
      sizes.push_back(value);
    else if (parameter.kind == Parameter::Scalar)
      buffers[parameter.operand] = spill(value);
    else if (parameter.kind != Parameter::Context)
      buffers[parameter.operand] = value;
  }
  SmallVector<Value *> arguments{library, table, spill(buffers), spill(sizes)};
  if (parameters.front().kind == Parameter::Context)
    arguments.push_back(function->getArg(0));
  returnCall(runtimeFunction, arguments);
}

void ExportBuilder::addSessions(const ModelInterface &model,
                                Constant *functions) {
  static_assert(sizeof(BQRTModelTable) == 11 * sizeof(int64_t));
  auto number = [&](int64_t value) -> Constant * { return b.getInt64(value); };
  SmallVector<Constant *> fields{number(model.vocabulary),
                                 number(model.contextLimit),
                                 number(model.bos),
                                 number(model.pad),
                                 number(std::ssize(model.eos)),
                                 addTable(map_to_vector(model.eos, number)),
                                 library};
  for (size_t index : model.entries)
    fields.push_back(getFunctionTable(functions, index));
  Value *table = addTable(fields);
  for (StringRef name : ModelInterface::kTableFunctions)
    forward(name, table);
  for (StringRef name : ModelInterface::kOtherFunctions)
    forward(name, {});
}

Error ExportBuilder::build() {
  internalize(module);
  GlobalVariable *functions = addFunctions();
  library = addLibrary(functions);
  // The code keeps its private name for the table, so that another library with
  // the same prefix cannot stand in for it.
  exportAs(GlobalAlias::create("", library), "library");
  forward("create", library);
  forward("destroy", {});
  forward("last_error", {});
  if (interface.hasStreams)
    forward("set_stream", {});
  if (passesCaches(interface.entries))
    forward("cache_destroy", {});
  if (interface.model)
    addSessions(*interface.model, functions);
  for (auto [index, entry] : enumerate(interface.entries)) {
    Constant *table = getFunctionTable(functions, index);
    addWrapper(entry, table, "", entry.getCallParameters(), "bqrt_call");
    if (entry.hasShapeQuery())
      addWrapper(entry, table, mlir::bq::kShapeQuerySuffix,
                 entry.getShapeQueryParameters(), "bqrt_result_shapes");
  }
  if (!takenName.empty())
    return createStringError("cannot export '" + takenName +
                             "', a name that the library itself uses; choose "
                             "another prefix");
  return Error::success();
}

llvm::Error mlir::bq::addExports(llvm::Module &module,
                                 const LibraryInterface &interface) {
  return ExportBuilder(module, interface).build();
}
