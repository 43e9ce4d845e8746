//===- Encodings.cpp - Gives weights other formats ------------------------===//

#include "Encodings.h"

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "bq/Import/Import.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::bq;
using llvm::createStringError;
using llvm::Error;
using llvm::formatv;

/// A rule without a pattern leaves routers, learned positions and masks, which
/// are small, and in which errors do the most harm.
static constexpr StringLiteral kDelicate =
    R"((^|\.)(ffn_gate_inp|gate|router|position_embd|wpe)\.weight$|bias$)";

namespace {

class TransposedWeight : public DerivedWeight {
public:
  explicit TransposedWeight(std::unique_ptr<Weight> stored)
      : DerivedWeight(std::move(stored)) {
    std::swap(rows, columns);
  }

  FormatAttr getPlainFormat() const override {
    return source->getPlainFormat();
  }

  Value emit(ImplicitLocOpBuilder &b) const override {
    FormatAttr format = getPlainFormat();
    int64_t size = format.getBytes();
    SmallVector<ReassociationIndices> groups{{0}, {1, 2}};
    Value stored = tensor::ExpandShapeOp::create(
        b, RankedTensorType::get({columns, rows, size}, b.getI8Type()),
        ToBytesOp::create(b, source->emit(b)), groups);
    Value empty = tensor::EmptyOp::create(b, ArrayRef{rows, columns, size},
                                          b.getI8Type());
    Value turned =
        linalg::TransposeOp::create(b, stored, empty, {1, 0, 2})->getResult(0);
    return FromBytesOp::create(
        b,
        QuantizedType::get(b.getContext(), rows, columns, format,
                           /*packed=*/false),
        tensor::CollapseShapeOp::create(b, turned, groups));
  }
};

class EncodedWeight : public DerivedWeight {
public:
  EncodedWeight(std::unique_ptr<Weight> floats, FormatAttr format)
      : DerivedWeight(std::move(floats)), format(format) {}

  Value emit(ImplicitLocOpBuilder &b) const override {
    Value floats = source->emit(b);
    return b.createOrFold<ConvertOp>(
        cast<QuantizedType>(floats.getType()).withFormat(format), floats,
        /*requantize=*/true);
  }

  FormatAttr format;
};

/// It keeps the scaling of its input, which the new bytes expect too.
class ReplacedWeight : public DerivedWeight {
public:
  using DerivedWeight::DerivedWeight;

  Value emit(ImplicitLocOpBuilder &b) const override {
    return emitFileWeight(b, name, path, 0, rows, columns, format);
  }

  std::string path;
  FormatAttr format;
};

struct Rule {
  std::string flag;
  /// Absent from a rule for all matrices.
  std::optional<llvm::Regex> pattern;
  const NamedFormat *format = nullptr;
  bool hasMatched = false;
};

} // namespace

/// Quantizers store these modules as they do any linear one.
static void transposeConvolutions(MLIRContext *context,
                                  Checkpoint &checkpoint) {
  context->loadDialect<linalg::LinalgDialect, tensor::TensorDialect>();
  llvm::Regex convolution(R"(\.c_(attn|proj|fc)\.weight$)");
  for (std::unique_ptr<Weight> &weight : checkpoint.weights)
    if (weight->getPlainFormat() && convolution.match(weight->name))
      weight = std::make_unique<TransposedWeight>(std::move(weight));
}

static void describe(Weight &weight, const NamedFormat &named) {
  weight.storage = named.name.str();
  weight.bytes = weight.rows * (weight.columns / named.format.getElements()) *
                 named.format.getBytes();
}

static std::string describeRagged(const Weight &weight,
                                  const NamedFormat &named) {
  return formatv("a row of {0} elements is not a whole number of {1}'s blocks "
                 "of {2}",
                 weight.columns, named.name.getValue(),
                 named.format.getElements());
}

static std::string listEncodable(const FormatRegistry &formats) {
  SmallVector<StringRef> names;
  for (const NamedFormat &named : formats.getFormats())
    if (named.format.hasEncoder())
      names.push_back(named.name);
  return llvm::join(names, ", ");
}

static llvm::Expected<Rule> parseRule(StringRef text,
                                      const FormatRegistry &formats) {
  Rule rule;
  rule.flag = "--quantize=" + quoteName(text);
  if (size_t equals = text.rfind('='); equals != StringRef::npos) {
    if (std::string cause;
        !rule.pattern.emplace(text.take_front(equals)).isValid(cause))
      return createStringError(rule.flag +
                               " has no regular expression: " + cause);
    text = text.drop_front(equals + 1);
  }
  rule.format = formats.findName(text);
  if (!rule.format)
    return createStringError(rule.flag +
                             " names no format; those with an encoder are " +
                             listEncodable(formats));
  if (!rule.format->format.hasEncoder())
    return createStringError(rule.flag + " names a format without an encoder; "
                                         "--replace takes encoded bytes");
  return rule;
}

/// The last rule that matches counts.
static const Rule *findRule(MutableArrayRef<Rule> rules, const Weight &weight) {
  static const llvm::Regex delicate(kDelicate);
  const Rule *found = nullptr;
  for (Rule &rule : rules) {
    if (weight.isBuffer || weight.rows == 1 ||
        (rule.pattern ? !rule.pattern->match(weight.name)
                      : delicate.match(weight.name)))
      continue;
    rule.hasMatched = true;
    found = &rule;
  }
  return found;
}

static Error quantize(const ImportOptions &options,
                      const FormatRegistry &formats, Checkpoint &checkpoint,
                      const llvm::StringSet<> &replaced) {
  std::vector<Rule> rules;
  for (StringRef text : options.quantize)
    if (Error error = parseRule(text, formats).moveInto(rules.emplace_back()))
      return error;

  SmallVector<std::pair<const Weight *, const Rule *>> ragged;
  for (std::unique_ptr<Weight> &weight : checkpoint.weights) {
    const Rule *rule = findRule(rules, *weight);
    if (!rule || replaced.contains(weight->name))
      continue;
    if (!weight->getPlainFormat())
      return makeTensorError(weight->file, weight->name,
                             rule->flag + " encodes only floats, and it is " +
                                 weight->storage);
    if (weight->columns % rule->format->format.getElements() != 0) {
      ragged.emplace_back(weight.get(), rule);
      continue;
    }
    weight = std::make_unique<EncodedWeight>(std::move(weight),
                                             rule->format->format);
    describe(*weight, *rule->format);
  }
  for (const Rule &rule : rules)
    if (!rule.hasMatched)
      return createStringError(rule.flag + " matches no matrix");
  if (ragged.empty())
    return Error::success();
  auto [first, rule] = ragged.front();
  std::string cause = describeRagged(*first, *rule->format) +
                      "; give it another with a later --quantize=REGEX=FORMAT";
  llvm::ListSeparator comma;
  for (const Weight *other : llvm::make_first_range(llvm::drop_begin(ragged)))
    cause += (other == ragged[1].first ? "; the same holds for " : "") +
             StringRef(comma).str() + quoteName(other->name);
  return makeTensorError(first->file, first->name, cause);
}

/// Takes `NAME=FORMAT:FILE`.
static Error replace(StringRef text, const FormatRegistry &formats,
                     Checkpoint &checkpoint, llvm::StringSet<> &replaced) {
  std::string flag = "--replace=" + quoteName(text);
  auto [name, rest] = text.split('=');
  auto [formatName, path] = rest.split(':');
  if (path.empty())
    return createStringError(flag + " is not of the form NAME=FORMAT:FILE");
  const NamedFormat *named = formats.findName(formatName);
  if (!named)
    return createStringError(flag + " names no format");
  auto weight = llvm::find_if(checkpoint.weights, [&](const auto &candidate) {
    return candidate->name == name;
  });
  if (weight == checkpoint.weights.end())
    return createStringError(flag + " names no tensor of the checkpoint");
  if ((*weight)->columns % named->format.getElements() != 0)
    return makeTensorError(path, name, describeRagged(**weight, *named));

  auto replacement = std::make_unique<ReplacedWeight>(std::move(*weight));
  replacement->path = path;
  replacement->format = named->format;
  describe(*replacement, *named);
  *weight = std::move(replacement);
  replaced.insert(name);
  uint64_t bytes = 0;
  if (std::error_code code = llvm::sys::fs::file_size(path, bytes))
    return makeFileError(path, code.message());
  if (bytes == (*weight)->bytes)
    return Error::success();
  return makeTensorError(
      path, name,
      formatv("{0}x{1} elements of {2} take {3} bytes, but the file has {4}",
              (*weight)->rows, (*weight)->columns, formatName, (*weight)->bytes,
              bytes));
}

LogicalResult bq::applyEncodings(MLIRContext *context,
                                 const ImportOptions &options,
                                 Checkpoint &checkpoint) {
  FailureOr<FormatRegistry> formats = loadFormats(context, options.formatFiles);
  if (failed(formats))
    return failure();
  if (options.transposeConv1D)
    transposeConvolutions(context, checkpoint);
  llvm::StringSet<> replaced;
  for (StringRef text : options.replace)
    if (failed(reportFileError(context,
                               replace(text, *formats, checkpoint, replaced))))
      return failure();
  return reportFileError(context,
                         quantize(options, *formats, checkpoint, replaced));
}
