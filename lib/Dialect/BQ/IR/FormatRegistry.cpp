//===- FormatRegistry.cpp - Formats by name and GGUF id -------------------===//

#include "bq/Dialect/BQ/IR/FormatRegistry.h"

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::bq;

/// The files of lib/Formats, one after another.
static constexpr unsigned char kBuiltinSource[] = {
#include "BuiltinFormats.inc"
    0};

const FormatRegistry &BQDialect::getBuiltinFormats() {
  // Parsing needs the dialect, so this cannot happen while it loads.
  std::call_once(builtinFormatsLoaded, [&] {
    OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(
        reinterpret_cast<const char *>(kBuiltinSource),
        ParserConfig(getContext(), /*verifyAfterParse=*/false),
        "built-in formats");
    auto registry = std::make_shared<FormatRegistry>();
    if (!module || failed(registry->add(*module)))
      llvm::reportFatalInternalError("the built-in formats are invalid");
    builtinFormats = std::move(registry);
  });
  return *builtinFormats;
}

const FormatRegistry &FormatRegistry::getBuiltin(MLIRContext *context) {
  return context->getOrLoadDialect<BQDialect>()->getBuiltinFormats();
}

LogicalResult FormatRegistry::add(ModuleOp module) {
  for (DeclareOp op : module.getOps<DeclareOp>()) {
    NamedFormat named{op.getNameAttr(), op.getGguf(), op.getFormat()};
    const NamedFormat *other = findName(op.getName());
    if (other && other->format != named.format)
      return op.emitError() << "the name '" << op.getName()
                            << "' already stands for another format";
    other = named.ggufType ? findGgufType(*named.ggufType) : nullptr;
    if (other && other->format != named.format)
      return op.emitError()
             << "GGUF type " << op.getGgufAttr().getInt()
             << " already stands for '" << other->name.getValue() << "'";
    formats.push_back(named);
  }
  return success();
}

static const NamedFormat *
findFirst(ArrayRef<NamedFormat> formats,
          function_ref<bool(const NamedFormat &)> matches) {
  const NamedFormat *found = llvm::find_if(formats, matches);
  return found == formats.end() ? nullptr : found;
}

const NamedFormat *FormatRegistry::findName(StringRef name) const {
  return findFirst(formats, [&](const NamedFormat &named) {
    return name.equals_insensitive(named.name);
  });
}

const NamedFormat *FormatRegistry::findGgufType(uint32_t type) const {
  return findFirst(formats, [&](const NamedFormat &named) {
    return named.ggufType == type;
  });
}

const NamedFormat *FormatRegistry::findFormat(FormatAttr format) const {
  return findFirst(formats, [&](const NamedFormat &named) {
    return named.format == format;
  });
}

FormatAttr FormatRegistry::getPlain(Type type) const {
  for (const NamedFormat &named : formats) {
    ExprAttr value = named.format.getValue();
    if (value.getKind() == ExprKind::FromBits && value.getBitsType() == type &&
        value.getOperand(0).isField())
      return named.format;
  }
  return nullptr;
}
