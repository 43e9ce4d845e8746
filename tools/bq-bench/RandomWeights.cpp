//===- RandomWeights.cpp - Valid weights in any format --------------------===//

#include "RandomWeights.h"

#include "bq/Analysis/BlockInterpreter.h"
#include "llvm/ADT/Hashing.h"

#include <cmath>
#include <numeric>
#include <random>

using namespace mlir;
using namespace mlir::bq;
using namespace mlir::bq::bench;

constexpr int64_t kPoolElements = 1 << 16;
constexpr int kMaxDraws = 1000;

namespace {

class BlockDrawer {
public:
  explicit BlockDrawer(FormatAttr format);

  /// Returns whether every value is finite.
  bool draw(MutableArrayRef<uint8_t> block, MutableArrayRef<float> values);

private:
  void moderate(MutableArrayRef<uint8_t> block, int64_t element);
  void redrawFields(ExprAttr expr, MutableArrayRef<uint8_t> block);

  BlockInterpreter interpreter;
  /// The floats that are read from bits or from a table.
  SmallVector<ExprAttr> storedFloats;
  std::mt19937 random;
};

} // namespace

/// Subnormals would slow some kernels, and a few huge scales would decide the
/// error alone.
static bool isModerate(double value) {
  return value == 0 || (std::abs(value) >= 0x1p-8 && std::abs(value) <= 0x1p7);
}

BlockDrawer::BlockDrawer(FormatAttr format) : interpreter(format) {
  for (ExprAttr expr : format.getValue().getPostOrder())
    if (expr.getKind() == ExprKind::FromBits ||
        (expr.getKind() == ExprKind::Lookup && expr.getFloating()))
      storedFloats.push_back(expr);
}

void BlockDrawer::redrawFields(ExprAttr expr, MutableArrayRef<uint8_t> block) {
  for (ExprAttr field : expr.getPostOrder()) {
    if (!field.isField())
      continue;
    auto first = int64_t(interpreter.get(field.getOperand(0)));
    for (int64_t bit = first; bit < first + field.getImmediate(); ++bit)
      block[bit / 8] ^= (random() & 1) << bit % 8;
  }
}

void BlockDrawer::moderate(MutableArrayRef<uint8_t> block, int64_t element) {
  interpreter.run(block, element);
  // A float that is never moderate is left alone from then on.
  llvm::erase_if(storedFloats, [&](ExprAttr stored) {
    for (int draws = 0; draws < kMaxDraws; ++draws) {
      if (isModerate(interpreter.get(stored)))
        return false;
      redrawFields(stored, block);
      interpreter.run(block, element);
    }
    return true;
  });
}

bool BlockDrawer::draw(MutableArrayRef<uint8_t> block,
                       MutableArrayRef<float> values) {
  std::ranges::generate(block, std::ref(random));
  for (int64_t element = 0; element < std::ssize(values); ++element)
    moderate(block, element);
  for (auto [element, value] : llvm::enumerate(values))
    value = interpreter.run(block, int64_t(element));
  return llvm::all_of(values, [](float value) { return std::isfinite(value); });
}

RandomWeights::RandomWeights(FormatAttr format)
    : blockElements(format.getElements()), blockBytes(format.getBytes()),
      poolBlocks(kPoolElements / blockElements),
      poolBytes(poolBlocks * blockBytes),
      poolValues(poolBlocks * blockElements) {}

llvm::Expected<RandomWeights> RandomWeights::create(FormatAttr format) {
  RandomWeights weights(format);
  BlockDrawer drawer(format);
  MutableArrayRef<uint8_t> bytes = weights.poolBytes;
  MutableArrayRef<float> values = weights.poolValues;
  for (int draws = 1; !bytes.empty(); ++draws) {
    if (drawer.draw(bytes.take_front(weights.blockBytes),
                    values.take_front(weights.blockElements))) {
      bytes = bytes.drop_front(weights.blockBytes);
      values = values.drop_front(weights.blockElements);
      draws = 0;
    } else if (draws == kMaxDraws) {
      return llvm::createStringError("random blocks are never finite");
    }
  }
  return weights;
}

int64_t RandomWeights::pick(int64_t block) const {
  return int64_t(llvm::hash_value(block) % poolBlocks);
}

std::vector<uint8_t> RandomWeights::getBytes(int64_t elements) const {
  int64_t blocks = elements / blockElements;
  std::vector<uint8_t> bytes(blocks * blockBytes);
  for (int64_t block = 0; block < blocks; ++block)
    std::copy_n(&poolBytes[pick(block) * blockBytes], blockBytes,
                &bytes[block * blockBytes]);
  return bytes;
}

double RandomWeights::dot(int64_t first, ArrayRef<float> x) const {
  double sum = 0;
  for (int64_t block = first / blockElements; !x.empty(); ++block) {
    const float *values = &poolValues[pick(block) * blockElements];
    sum += std::inner_product(values, values + blockElements, x.begin(), 0.0,
                              std::plus<>(), std::multiplies<double>());
    x = x.drop_front(blockElements);
  }
  return sum;
}

double RandomWeights::getValue(int64_t element) const {
  return poolValues[pick(element / blockElements) * blockElements +
                    element % blockElements];
}
