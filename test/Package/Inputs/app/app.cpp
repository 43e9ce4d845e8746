// Usage: app. Checks both libraries, in the folder that make_data.py wrote.

#include "layer.h"
#include "tiny.h"

#include <filesystem>
#include <fstream>
#include <iostream>
#include <vector>

template <typename T>
static std::vector<T> readArray(const char *path) {
  std::vector<T> values(std::filesystem::file_size(path) / sizeof(T));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char *>(values.data()), values.size() * sizeof(T));
  return values;
}

static bool matches(const std::vector<float> &actual, const char *path,
                    double limit) {
  std::vector<float> expected = readArray<float>(path);
  double error = 0, energy = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    energy += expected[i] * expected[i];
  }
  return error <= limit * energy;
}

int main() {
  layer_context *layer = nullptr;
  tiny_context *tiny = nullptr;
  std::vector<int32_t> tokens = readArray<int32_t>("tokens.bin");
  std::vector<float> y(readArray<float>("y.bin").size());
  std::vector<float> logits(readArray<float>("logits.bin").size());
  if (layer_create(nullptr, &layer) || tiny_create(nullptr, &tiny) ||
      layer_project(layer, readArray<float>("x.bin").data(), 3, y.data()) ||
      tiny_logits(tiny, tokens.data(), tokens.size(), logits.data())) {
    std::cerr << layer_last_error() << tiny_last_error() << "\n";
    return 1;
  }
  layer_destroy(layer);
  tiny_destroy(tiny);
  return matches(y, "y.bin", 1e-10) && matches(logits, "logits.bin", 1e-5) ? 0
                                                                           : 2;
}
