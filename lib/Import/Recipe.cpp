//===- Recipe.cpp - How a module's tensors make its weight ----------------===//

#include "Recipe.h"

#include "ScaleTensors.h"
#include "bq/Checkpoint/Json.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::bq;
using llvm::divideCeilSigned;
using llvm::Error;
using llvm::formatv;

namespace {

/// Keeps the first fault that it meets. Each step runs only if there is none.
class Planner {
public:
  Planner(const Module &module, const Part &codes, const Scheme *scheme,
          const FormatRegistry &formats)
      : module(module), weight(*codes.tensor), role(codes.role), scheme(scheme),
        formats(formats) {}

  llvm::Expected<Recipe> run();

private:
  bool ok() const { return fault.empty(); }
  void check(Error error);
  void fail(const SafeTensor &tensor, const Twine &cause) {
    check(tensor.error(cause));
  }

  const SafeTensor *take(Role role, Need need);
  const SafeTensor *takeFloats(Role role, Need need,
                               std::optional<int64_t> elements = {});
  const SafeTensor *takeIntegers(Role role, Need need);
  FormatAttr findFormat(const SafeTensor &tensor, StringRef pattern);
  FormatAttr lookUpIn(const SafeTensor &table, StringRef indices);
  Codes readCodes(const SafeTensor &tensor, StringRef format, Packing packing);
  bool removePadding(Codes &codes, int64_t columns);
  bool fitGrid(StoredGrid &factor);

  void chooseLayout();
  void planCodes();
  void planScale();
  void planZeroPoint();
  void planGlobalScales();
  void planInput();
  void planRuns();
  void planNestedRuns(const llvm::json::Object &state, int64_t count);
  void checkLeftovers();

  const Module &module;
  const SafeTensor &weight;
  Role role;
  const Scheme *scheme;
  const FormatRegistry &formats;
  const Layout *layout = nullptr;

  Recipe recipe;
  llvm::SmallPtrSet<const SafeTensor *, 8> taken;
  std::string fault;
};

} // namespace

int64_t bq::getInteger(const SafeTensor &tensor, int64_t index) {
  using namespace llvm::support::endian;
  if (tensor.dtype == "I32")
    return int32_t(read32le(tensor.data.data() + index * 4));
  return int64_t(read64le(tensor.data.data() + index * 8));
}

static int64_t getBits(FormatAttr format) {
  return format.getBytes() * 8 / format.getElements();
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

void Planner::check(Error error) {
  if (std::string message = toString(std::move(error)); ok())
    fault = message;
}

const SafeTensor *Planner::take(Role wanted, Need need) {
  const SafeTensor *tensor =
      need == Need::Never ? nullptr : module.find(wanted);
  if (!tensor) {
    if (need == Need::Required)
      fail(weight, "its " + describeRole(wanted) + " is missing");
    return nullptr;
  }
  taken.insert(tensor);
  recipe.bytes += tensor->data.size();
  if (need != Need::OnlyZeros)
    return tensor;
  if (!isAllZeros(tensor->data))
    fail(*tensor, "it is not zero, but the config says that the weight is "
                  "symmetric");
  return nullptr;
}

const SafeTensor *Planner::takeFloats(Role wanted, Need need,
                                      std::optional<int64_t> elements) {
  const SafeTensor *tensor = take(wanted, need);
  if (!tensor)
    return nullptr;
  check(checkScaleType(*tensor));
  if (elements && tensor->getElements() != *elements)
    fail(*tensor, formatv("it should have {0} elements, but is {1}", *elements,
                          tensor->describeType()));
  return ok() ? tensor : nullptr;
}

const SafeTensor *Planner::takeIntegers(Role wanted, Need need) {
  const SafeTensor *tensor = take(wanted, need);
  if (tensor && (tensor->data.empty() ||
                 (tensor->dtype != "I32" && tensor->dtype != "I64")))
    fail(*tensor,
         "it should hold I32 or I64 numbers, but is " + tensor->describeType());
  return ok() ? tensor : nullptr;
}

FormatAttr Planner::findFormat(const SafeTensor &tensor, StringRef pattern) {
  std::string name = pattern.empty() ? tensor.dtype.lower() : pattern.str();
  if (pattern.consume_back("{0}"))
    name = (pattern + Twine(scheme->bits)).str();
  if (const NamedFormat *named = formats.findName(name)) {
    if (&tensor == &weight && recipe.description.empty())
      recipe.description = name;
    return named->format;
  }
  fail(tensor, pattern.empty()
                   ? "its type, " + tensor.dtype + ", is not supported"
                   : "codes of " + Twine(scheme->bits) +
                         " bits are not supported in this layout");
  return {};
}

//===----------------------------------------------------------------------===//
// Codes
//===----------------------------------------------------------------------===//

Codes Planner::readCodes(const SafeTensor &tensor, StringRef format,
                         Packing packing) {
  Codes codes{&tensor, findFormat(tensor, format), packing};
  if (tensor.data.empty())
    fail(tensor, "it has no elements");
  if (packing != Packing::Rows && tensor.shape.size() != 2)
    fail(tensor, "it should be a matrix, but is " + tensor.describeType());
  if (!ok())
    return codes;

  int64_t rows = tensor.getRows();
  if (&tensor == &weight && role == Role::Blocks && tensor.shape.size() > 1)
    rows /= tensor.shape.end()[-2];
  codes.rowBytes = tensor.data.size() / rows;
  int64_t bits = getBits(codes.format), perRow = codes.rowBytes * 8 / bits;
  if (packing == Packing::Words)
    std::tie(codes.rows, codes.columns) =
        std::pair(tensor.getColumns(), rows * 32 / bits);
  else if (packing == Packing::Columns)
    std::tie(codes.rows, codes.columns) = std::pair(perRow, rows);
  else if (packing == Packing::RowPairs)
    std::tie(codes.rows, codes.columns) = std::pair(rows * 2, perRow / 2);
  else
    std::tie(codes.rows, codes.columns) = std::pair(rows, perRow);
  // What is left of a row is padding, or too short for any producer's word.
  if (packing == Packing::Rows || packing == Packing::Words)
    codes.columns -= codes.columns % codes.format.getElements();
  return codes;
}

/// A row may be padded to whole words, and no further.
bool Planner::removePadding(Codes &codes, int64_t columns) {
  bool mayBePadded = codes.format.getBytes() < codes.format.getElements() ||
                     codes.tensor->dtype == "I32";
  int64_t padding = columns < 1 ? -1 : codes.columns - columns;
  if (padding < 0 || padding * getBits(codes.format) >= (mayBePadded ? 32 : 1))
    return false;
  codes.columns = columns;
  return true;
}

void Planner::chooseLayout() {
  if (!scheme->unsupported.empty())
    return fail(weight, scheme->unsupported);
  SmallVector<StringRef> expected;
  for (const Layout *candidate : scheme->layouts) {
    if (weight.dtype.starts_with(candidate->dtype))
      layout = candidate;
    expected.push_back(candidate->dtype.rtrim('_'));
  }
  if (!layout)
    fail(weight, formatv("its scheme has codes of type {0}, but it is {1}",
                         llvm::join(expected, " or "), weight.describeType()));
}

void Planner::planCodes() {
  Codes &codes = recipe.codes =
      readCodes(weight, layout->codes, layout->packing);
  const SafeTensor *shape = takeIntegers(Role::Shape, Need::Optional);
  // With one group, the order of the columns does not matter.
  bool hasOneGroup = !scheme->block || (*scheme->block)[1] >= codes.columns;
  const SafeTensor *groups =
      takeIntegers(Role::Groups, scheme->groups == Need::Required && hasOneGroup
                                     ? Need::Optional
                                     : scheme->groups);
  if (!ok())
    return;
  auto refuse = [&](const SafeTensor &tensor) {
    fail(tensor, formatv("it does not fit {0}, which holds {1}x{2} codes",
                         quoteName(weight.name), codes.rows, codes.columns));
  };
  if (shape &&
      (!removePadding(codes, getInteger(*shape, shape->getElements() - 1)) ||
       (shape->getElements() == 2 && getInteger(*shape, 0) != codes.rows)))
    return refuse(*shape);
  if (groups && (shape ? groups->getElements() != codes.columns
                       : !removePadding(codes, groups->getElements())))
    return refuse(*groups);
  if (codes.columns == 0)
    return fail(weight, "its rows are shorter than a block of codes");
  // An index that was never filled in is all -1.
  if (groups && (scheme->groups == Need::Required ||
                 groups->data.find_first_not_of('\xFF') != StringRef::npos))
    recipe.groups = groups;
}

//===----------------------------------------------------------------------===//
// Scales
//===----------------------------------------------------------------------===//

/// Finds how the tensor of `factor` covers the codes. The declared orientation
/// comes first, since a square grid fits both.
bool Planner::fitGrid(StoredGrid &factor) {
  const SafeTensor &tensor = *factor.tensor;
  int64_t rows = recipe.codes.rows, columns = recipe.codes.columns;
  SmallVector<int64_t> shape = squeezeShape(tensor.shape);
  bool isStack = weight.shape.size() > (role == Role::Blocks ? 3 : 2);
  int64_t matrices = isStack ? weight.shape.front() : 1;

  std::optional<std::array<int64_t, 2>> block = scheme->block;
  // No two powers of two give the same number of groups, unless it is one.
  if (!block && scheme->infersGroups && shape.size() == 2 && shape[0] == rows &&
      columns % shape[1] == 0 && llvm::isPowerOf2_64(columns / shape[1]))
    block = {1, columns / shape[1]};

  if (!block) {
    int64_t count = tensor.getElements();
    factor.rows = tensor.getRows();
    factor.columns = tensor.getColumns();
    if (shape.size() > 1)
      std::tie(factor.rows, factor.columns) = std::pair(count, 1);
    if (count == matrices && count != 1 && count != rows)
      factor.per = {rows / matrices, columns};
    // A stack whose scales run along its last dimension is transposed.
    if (isStack && tensor.shape.size() == weight.shape.size() &&
        tensor.getColumns() != 1)
      return false;
    return (shape.size() <= 1 || isStack) &&
           llvm::is_contained({int64_t(1), rows, matrices}, count);
  }

  factor.per = {(*block)[0], std::min((*block)[1], columns)};
  factor.rows = divideCeilSigned(rows, factor.per[0]);
  factor.columns = divideCeilSigned(columns, factor.per[1]);
  if (isStack)
    return rows / matrices % factor.per[0] == 0 &&
           tensor.getElements() == factor.rows * factor.columns &&
           (factor.columns == 1 || tensor.getColumns() == factor.columns);
  for (bool transposed : {layout->transposed, !layout->transposed}) {
    std::array<int64_t, 2> grid{factor.rows, factor.columns};
    if (transposed)
      std::swap(grid[0], grid[1]);
    if (shape == squeezeShape(grid)) {
      std::tie(factor.rows, factor.columns) = std::tuple(grid[0], grid[1]);
      factor.transposed = transposed;
      return true;
    }
  }
  return false;
}

static std::string describeGranularity(const StoredGrid &factor) {
  if (factor.per.empty())
    return factor.tensor->getElements() == 1 ? "tensor" : "row";
  if (factor.per[0] == 1)
    return std::to_string(factor.per[1]);
  return formatv("{0}x{1}", factor.per[0], factor.per[1]);
}

void Planner::planScale() {
  StoredGrid factor{ScaleKind::Times, take(Role::Scale, Need::Required)};
  if (!ok())
    return;
  const SafeTensor &scale = *factor.tensor;
  check(checkScaleType(scale, scale.dtype != "U8" || layout->hasExponents));
  if (!ok())
    return;
  if (!fitGrid(factor)) {
    std::string expected = "one scale or one for each row, since no config "
                           "gives a group or block size";
    if (scheme->block)
      expected = formatv("{0}x{1} scales, one for each {2}x{3}", factor.rows,
                         factor.columns, factor.per[0], factor.per[1]);
    return fail(scale, formatv("it is {0}, but {1}x{2} codes need {3}",
                               scale.describeType(), recipe.codes.rows,
                               recipe.codes.columns, expected));
  }
  if (recipe.groups && factor.per.empty())
    return fail(*recipe.groups, "no config gives the size of its groups");
  recipe.description +=
      formatv(", {0} scale per {1}",
              scale.dtype == "U8" ? "f8_e8m0" : scale.dtype.lower(),
              describeGranularity(factor));
  recipe.factors.push_back(factor);
}

void Planner::planZeroPoint() {
  const SafeTensor *zeros = take(Role::ZeroPoint, scheme->zeros);
  if (!zeros)
    return;
  const StoredGrid &scale = recipe.factors.front();
  StoredGrid factor = scale;
  factor.kind = ScaleKind::Minus;
  factor.tensor = zeros;
  bool fits = false;
  if (!layout->zeros.empty() && zeros->dtype == weight.dtype) {
    // Packed zero points always run along the weight's rows.
    int64_t rows = recipe.codes.rows;
    Codes codes = readCodes(*zeros, layout->zeros, layout->zeroPacking);
    fits = ok() && removePadding(codes, rows) &&
           codes.rows * rows == scale.tensor->getElements();
    factor = {ScaleKind::Minus,
              zeros,
              codes.rows,
              rows,
              scale.per,
              /*transposed=*/!scale.per.empty(),
              codes};
  } else if (!zeros->data.empty() && (fits = fitGrid(factor))) {
    if (zeros->dtype.starts_with("I"))
      factor.codes =
          Codes{zeros,         findFormat(*zeros, ""),
                Packing::Rows, int64_t(zeros->data.size() / factor.rows),
                factor.rows,   factor.columns};
    else
      check(checkScaleType(*zeros, zeros->dtype != "U8"));
  }
  if (!fits)
    return fail(*zeros,
                formatv("it is {0}, which does not fit the scale's {1}",
                        zeros->describeType(), scale.tensor->describeType()));
  recipe.description += ", zero points";
  recipe.factors.insert(recipe.factors.begin(), factor);
}

void Planner::planGlobalScales() {
  for (auto [wanted, need, kind] :
       {std::tuple(Role::GlobalScale, scheme->globalScale, ScaleKind::Times),
        std::tuple(Role::GlobalDivisor, scheme->globalDivisor,
                   ScaleKind::Over)}) {
    if (const SafeTensor *tensor = takeFloats(wanted, need, 1)) {
      recipe.factors.push_back({kind, tensor});
      recipe.description += ", global scale";
    }
  }
}

void Planner::planInput() {
  uint64_t weightBytes = recipe.bytes;
  recipe.inputMultiplier =
      takeFloats(Role::InputMultiplier, Need::Optional, recipe.codes.columns);
  if (recipe.inputMultiplier)
    recipe.description += ", smoothed input";
  recipe.inputScale = takeFloats(Role::InputScale, scheme->inputScale);
  if (recipe.inputScale) {
    recipe.inputZeroPoint = take(Role::InputZeroPoint, Need::Optional);
    StringRef format =
        scheme->inputFormat.empty() ? layout->input : scheme->inputFormat;
    if (!format.empty()) {
      recipe.inputFormat = findFormat(*recipe.inputScale, format);
      recipe.description += ", static input scale";
    }
  } else if (scheme->globalDivisor != Need::Never) {
    recipe.inputScale = takeFloats(Role::InputDivisor, Need::Optional, 1);
  }
  recipe.bytes = weightBytes;
}

//===----------------------------------------------------------------------===//
// Scales for runs of the flattened weight
//===----------------------------------------------------------------------===//

/// The format whose values are entries of `table`.
FormatAttr Planner::lookUpIn(const SafeTensor &table, StringRef indices) {
  check(checkFinite(table));
  if (!ok())
    return {};
  FormatAttr format = formats.findName(indices)->format;
  MLIRContext *context = format.getContext();
  auto entries = DenseElementsAttr::get(
      RankedTensorType::get(table.getElements(), Float32Type::get(context)),
      ArrayRef<float>(getScales(table)));
  ExprAttr index = format.getValue().getOperand(0);
  return FormatAttr::get(context, format.getElements(), format.getBytes(),
                         ExprAttr::getLookup(entries, index), {});
}

void Planner::planNestedRuns(const llvm::json::Object &state, int64_t count) {
  RunScales &runs = *recipe.runs;
  runs.tensor = take(Role::Scale, Need::Required);
  runs.nestedLength = state.getInteger("nested_blocksize").value_or(0);
  runs.nestedOffset = float(state.getNumber("nested_offset").value_or(NAN));
  if (runs.nestedLength < 1 || !std::isfinite(runs.nestedOffset))
    return fail(*module.find(Role::State),
                "it needs a positive 'nested_blocksize' and a finite "
                "'nested_offset'");
  if (ok() &&
      (runs.tensor->dtype != "U8" || runs.tensor->getElements() != count))
    fail(*runs.tensor, formatv("it should be U8 [{0}], but is {1}", count,
                               runs.tensor->describeType()));
  runs.nestedScales = takeFloats(Role::NestedScale, Need::Required,
                                 divideCeilSigned(count, runs.nestedLength));
  if (const SafeTensor *table =
          takeFloats(Role::NestedTable, Need::Required, 256))
    runs.nestedFormat = lookUpIn(*table, "uint8");
}

void Planner::planRuns() {
  const SafeTensor &text = *take(Role::State, Need::Required);
  llvm::Expected<llvm::json::Object> state = parseJsonObject(text.data);
  if (!state)
    return fail(text, toString(state.takeError()));
  Codes &codes = recipe.codes = {&weight, {}, Packing::Flat, 0, 1, 1};
  RunScales &runs = recipe.runs.emplace();
  runs.length = state->getInteger("blocksize").value_or(0);
  const llvm::json::Array *shape = state->getArray("shape");
  int64_t elements = 1;
  auto addSize = [&](const llvm::json::Value &size) {
    codes.rows = elements;
    codes.columns = size.getAsInteger().value_or(0);
    return codes.columns > 0 &&
           !llvm::MulOverflow(elements, codes.columns, elements);
  };
  if (runs.length < 1 || !shape || !llvm::all_of(*shape, addSize))
    return fail(text, "it needs a positive 'blocksize' and 'shape'");
  if (int64_t(weight.data.size()) != divideCeilSigned(elements, 2))
    return fail(weight, formatv("it has {0} bytes for {1}x{2} codes of 4 bits",
                                weight.data.size(), codes.rows, codes.columns));
  codes.rowBytes = weight.data.size();
  if (codes.columns % 2 == 0) {
    codes.packing = Packing::Rows;
    codes.rowBytes = codes.columns / 2;
  }
  if (const SafeTensor *table = takeFloats(Role::Table, Need::Required, 16))
    codes.format = lookUpIn(*table, "swapped_uint4");

  int64_t count = divideCeilSigned(elements, runs.length);
  bool isNested = state->get("nested_blocksize");
  if (isNested)
    planNestedRuns(*state, count);
  else
    runs.tensor = takeFloats(Role::Scale, Need::Required, count);
  recipe.description = formatv("{0}, {1} scale per {2}",
                               StringRef(text.name).rsplit("__").second,
                               isNested ? "nested" : "f32", runs.length);
}

//===----------------------------------------------------------------------===//
// The whole module
//===----------------------------------------------------------------------===//

void Planner::checkLeftovers() {
  for (const Part &part : module.parts)
    if (part.role != Role::Bias && !taken.contains(part.tensor))
      fail(*part.tensor, "nothing consumes it: the scheme of " +
                             quoteName(weight.name) + " has no such " +
                             describeRole(part.role));
}

llvm::Expected<Recipe> Planner::run() {
  using Step = void (Planner::*)();
  static constexpr Step kBySchemes[] = {
      &Planner::chooseLayout,  &Planner::planCodes,        &Planner::planScale,
      &Planner::planZeroPoint, &Planner::planGlobalScales, &Planner::planInput};
  static constexpr Step kByState[] = {&Planner::planRuns};
  check(module.checkDistinct());
  take(role, Need::Required);
  for (Step step : scheme ? ArrayRef(kBySchemes) : ArrayRef(kByState))
    if (ok())
      (this->*step)();
  checkLeftovers();
  if (!ok())
    return llvm::createStringError(fault);
  return std::move(recipe);
}

llvm::Expected<Recipe> bq::makeRecipe(const Module &module, const Part &codes,
                                      const Scheme *scheme,
                                      const FormatRegistry &formats) {
  return Planner(module, codes, scheme, formats).run();
}
