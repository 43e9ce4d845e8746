//===- Header.cpp - Writes a library's C header ---------------------------===//

#include "Header.h"

#include "DeviceCode.h"
#include "Entry.h"
#include "Link.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;
using namespace mlir::bq;

static constexpr char kTemplate[] = {
#include "Header.inc"
};

static constexpr char kModelTemplate[] = {
#include "ModelHeader.inc"
};

/// Escapes a name so that it cannot end or extend a line comment.
static std::string quote(StringRef name) {
  std::string text;
  raw_string_ostream os(text);
  printEscapedString(name, os);
  return '"' + text + '"';
}

static std::string getElementType(const Operand &operand) {
  std::string bits = std::to_string(operand.elementBytes * 8);
  if (operand.isNativeFloat())
    return operand.elementBytes == sizeof(float) ? "float" : "double";
  if (operand.elementKind == BQRT_BOOL)
    return "bool";
  return (operand.elementKind == BQRT_SIGNED ? "int" : "uint") + bits + "_t";
}

static std::string getOperandName(const Entry &entry, unsigned index) {
  bool isInput = entry.isInput(index);
  std::string name = isInput ? "input" : "result";
  size_t count =
      isInput ? entry.numInputs : entry.operands.size() - entry.numInputs;
  if (count == 1)
    return name;
  return name + std::to_string(isInput ? index : index - entry.numInputs);
}

static std::string declare(const LibraryInterface &interface,
                           const Entry &entry, Parameter parameter) {
  if (parameter.kind == Parameter::Context)
    return interface.getExportedName("context *context");
  const Operand &operand = entry.operands[parameter.operand];
  std::string name = getOperandName(entry, parameter.operand);
  if (parameter.kind == Parameter::Size)
    return formatv("int64_t {0}_dim{1}", name, parameter.dim);
  if (parameter.kind == Parameter::Shape)
    return formatv("int64_t {0}_shape[{1}]", name, operand.shape.size());
  if (operand.isCache())
    return interface.getExportedName("cache *") +
           (entry.isInput(parameter.operand) ? "" : "*") + name;
  if (parameter.kind == Parameter::Scalar)
    return getElementType(operand) + " " + name;
  return (entry.isInput(parameter.operand) ? "const " : "") +
         getElementType(operand) + " *" + name;
}

static void printPrototype(raw_ostream &os, const LibraryInterface &interface,
                           const Entry &entry, StringRef suffix,
                           ArrayRef<Parameter> parameters) {
  os << interface.getExportedName("status ")
     << interface.getExportedName(entry.identifier) << suffix << "(";
  ListSeparator comma(",");
  for (Parameter parameter : parameters)
    os << comma << "\n    " << declare(interface, entry, parameter);
  os << ");\n";
}

static std::string printEntries(const LibraryInterface &interface) {
  std::string text;
  raw_string_ostream os(text);
  for (const Entry &entry : interface.entries) {
    os << "\n// " << quote(entry.name) << "\n";
    for (auto [index, operand] : enumerate(entry.operands))
      os << "//   " << getOperandName(entry, index) << ": "
         << operand.description << "\n";
    printPrototype(os, interface, entry, "", entry.getCallParameters());
    if (entry.hasShapeQuery())
      printPrototype(os, interface, entry, kShapeQuerySuffix,
                     entry.getShapeQueryParameters());
  }
  return text;
}

static std::string printCacheType(const LibraryInterface &interface) {
  if (!passesCaches(interface.entries))
    return "";
  return formatv(R"(
// A KV cache, which calls change in place. One that fails leaves it as it was.
// It serves any context of this library, one call at a time, and may outlive
// them. Destroy it once for each time that a call has returned it.
typedef struct {0} {0};
void {0}_destroy({0} *cache);
)",
                 interface.getExportedName("cache"));
}

static std::string printDevice(const LibraryInterface &interface) {
  if (!interface.device)
    return "";
  std::string text = formatv(R"(
// The kernels are for {0}, and weights and caches are in the device's memory.
)",
                             interface.device->getTarget().name);
  if (!interface.hasStreams)
    return text;
  return text +
         formatv(
             R"(// A context is on the device that was the thread's when it was created. Arrays
// may be that device's or the host's. If all are the device's, a call may return
// while its work is still in the stream, which is at first the default one.
{0}_status {0}_set_stream({0}_context *context, void *stream);
)",
             interface.prefix)
             .str();
}

static std::string printStatuses(StringRef prefix) {
  std::string text;
#define BQRT_STATUS(name, meaning)                                             \
  text += formatv("  {0}_{1} = {2}, // {3}\n", prefix, #name,                  \
                  int(BQRT_##name), meaning);
#include "bq/Runtime/Status.def"
  return text;
}

static std::string fillIn(ArrayRef<char> form,
                          const StringMap<std::string> &fields) {
  std::string text;
  for (StringRef rest(form.data(), form.size()); !rest.empty();) {
    auto [literal, tail] = rest.split("{{");
    StringRef field;
    std::tie(field, rest) = tail.split("}}");
    text += literal;
    text += fields.lookup(field);
  }
  return text;
}

std::string mlir::bq::printHeader(const LibraryInterface &interface) {
  std::string upperPrefix = StringRef(interface.prefix).upper();
  StringMap<std::string> fields{
      {"prefix", interface.prefix},
      {"PREFIX", upperPrefix},
      {"features",
       interface.cpuFeatures.empty() ? "none" : interface.cpuFeatures},
      {"weights", interface.arenaBytes ? quote(interface.weightsName) : "none"},
      {"libraries", join(getSystemLibraries(interface.threadPool), " ")},
      {"statuses", printStatuses(upperPrefix)},
      {"device", printDevice(interface)},
      {"cache", printCacheType(interface)},
      {"entries", printEntries(interface)}};
  if (interface.model)
    fields["model"] = fillIn(kModelTemplate, fields);
  return fillIn(kTemplate, fields);
}

bool mlir::bq::isForeignHeader(StringRef path) {
  if (!sys::fs::is_regular_file(path))
    return false;
  auto file = MemoryBuffer::getFile(path);
  StringRef banner =
      StringRef(kTemplate, std::size(kTemplate)).split('\n').first;
  return file && (*file)->getBufferSize() > 0 &&
         !(*file)->getBuffer().contains(banner);
}
