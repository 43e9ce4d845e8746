//===- Results.cpp - What the benchmark found -----------------------------===//

#include "Results.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/TargetParser/Host.h"

#include <cmath>

using namespace llvm;
using namespace mlir::bq::bench;

constexpr double kGiga = 1e9;

void Results::sortWorstFirst() {
  std::ranges::sort(matmuls, {}, [](const MatmulCell &cell) {
    return std::pair(cell.getSpeedup().value_or(1) >= 1,
                     cell.getEfficiency(cell.ours));
  });
  for (std::vector<Cell> *cells : {&dequantizes, &quantizes})
    std::ranges::sort(*cells, {}, [](const Cell &cell) {
      return std::pair(cell.getSpeedup().value_or(INFINITY),
                       -cell.ours.seconds);
    });
}

/// The geometric mean over the cells in which the peer ran.
static std::optional<double> getMeanSpeedup(const auto &cells) {
  double sum = 0, count = 0;
  for (const Cell &cell : cells) {
    if (std::optional<double> speedup = cell.getSpeedup()) {
      sum += std::log(*speedup);
      ++count;
    }
  }
  return count > 0 ? std::optional(std::exp(sum / count)) : std::nullopt;
}

//===----------------------------------------------------------------------===//
// Tables
//===----------------------------------------------------------------------===//

static void printRow(raw_ostream &stream, const MatmulCell &cell) {
  const Measurement &ours = cell.ours;
  std::string shape = formatv("{0}x{1}", cell.shape.rows, cell.shape.columns);
  stream << formatv("{0,-8} {1,12} {2,4} {3,-5} {4,8:F3} {5,6:F1} {6,6:F0} "
                    "{7,4:P0} {8,-4} {9,7:e1}",
                    cell.format, shape, cell.batch, cell.activations,
                    ours.seconds * 1e3, cell.bytes / ours.seconds / kGiga,
                    cell.getOperations() / ours.seconds / kGiga,
                    cell.getEfficiency(ours),
                    cell.isMemoryBound() ? "read" : "peak", ours.nmse);
  if (cell.peer)
    stream << formatv(" | {0,8:F3} {1,4:P0} {2,7:e1} {3,6:F2}x {4}",
                      cell.peer->seconds * 1e3, cell.getEfficiency(*cell.peer),
                      cell.peer->nmse, *cell.getSpeedup(),
                      cell.peer->contender);
}

static void printRow(raw_ostream &stream, const Cell &cell) {
  stream << formatv("{0,-8} {1,11:F1} {2,7:e1}", cell.format,
                    cell.getElements() / cell.ours.seconds / kGiga,
                    cell.ours.nmse);
  if (cell.peer)
    stream << formatv(" | {0,7:F1} {1,7:e1} {2,6:F2}x",
                      cell.getElements() / cell.peer->seconds / kGiga,
                      cell.peer->nmse, *cell.getSpeedup());
}

static void printTable(raw_ostream &stream, StringRef title, StringRef columns,
                       StringRef peerColumns, const auto &cells) {
  if (cells.empty())
    return;
  std::optional<double> speedup = getMeanSpeedup(cells);
  stream << '\n'
         << title << '\n'
         << columns << (speedup ? peerColumns : "") << '\n';
  for (const auto &cell : cells) {
    printRow(stream, cell);
    stream << '\n';
  }
  if (speedup)
    stream << formatv("geometric mean: {0:F2}x ggml\n", *speedup);
}

void Results::printTables(raw_ostream &stream) const {
  stream << formatv("cpu: {0}, target: {1}, threads: {2}\n",
                    sys::getHostCPUName(), target, threads);
  if (!peer.empty())
    stream << "peer: " << peer << '\n';
  if (otherLoad > 0.1)
    stream << formatv("UNRELIABLE: other programs kept {0:F1} cores busy\n",
                      otherLoad);
  if (!ceilings.empty()) {
    Ceilings median = Ceilings::median(ceilings);
    stream << formatv("ceilings: read {0:F1} GB/s, int8 {1:F0} GOP/s, bf16 "
                      "{2:F0} GFLOP/s, f32 {3:F0} GFLOP/s\n",
                      median.read / kGiga, median.int8 / kGiga,
                      median.bf16 / kGiga, median.f32 / kGiga);
  }
  printTable(stream, "matmul, worst first",
             "format            NxK    M input       ms   GB/s  GOP/s  "
             "ceiling     NMSE",
             " |  ggml ms ceil    NMSE speedup buffer", matmuls);
  printTable(stream, "dequantize in cache on one thread, worst first",
             "format   G weights/s    NMSE", " |    ggml    NMSE speedup",
             dequantizes);
  printTable(stream, "quantize in cache on one thread, worst first",
             "format   G weights/s    NMSE", " |    ggml    NMSE speedup",
             quantizes);
}

//===----------------------------------------------------------------------===//
// JSON
//===----------------------------------------------------------------------===//

static json::Object describe(const Measurement &measurement) {
  // JSON has no NaN.
  return json::Object{{"name", measurement.contender},
                      {"seconds", measurement.seconds},
                      {"nmse", std::isfinite(measurement.nmse)
                                   ? json::Value(measurement.nmse)
                                   : nullptr}};
}

static json::Object describe(const Cell &cell) {
  return json::Object{
      {"format", cell.format},
      {"n", cell.shape.rows},
      {"k", cell.shape.columns},
      {"bq", describe(cell.ours)},
      {"ggml", cell.peer ? json::Value(describe(*cell.peer)) : nullptr},
      {"speedup", cell.getSpeedup()}};
}

static json::Object describe(const MatmulCell &cell) {
  json::Object object = describe(static_cast<const Cell &>(cell));
  object["m"] = cell.batch;
  object["activations"] = cell.activations;
  object["bytes"] = cell.bytes;
  object["bandwidth"] = cell.bandwidth;
  object["peak"] = cell.peak;
  object["efficiency"] = cell.getEfficiency(cell.ours);
  return object;
}

static json::Object describe(const Ceilings &ceilings) {
  return json::Object{{"read", ceilings.read},
                      {"int8", ceilings.int8},
                      {"bf16", ceilings.bf16},
                      {"f32", ceilings.f32}};
}

static json::Array describeAll(const auto &cells) {
  json::Array array;
  for (const auto &cell : cells)
    array.push_back(describe(cell));
  return array;
}

void Results::printJson(raw_ostream &stream) const {
  json::Object object{{"cpu", sys::getHostCPUName()},
                      {"target", target},
                      {"threads", threads},
                      {"other_load", otherLoad},
                      {"peer", peer.empty() ? nullptr : json::Value(peer)},
                      {"matmul", describeAll(matmuls)},
                      {"matmul_speedup", getMeanSpeedup(matmuls)},
                      {"dequantize", describeAll(dequantizes)},
                      {"dequantize_speedup", getMeanSpeedup(dequantizes)},
                      {"quantize", describeAll(quantizes)},
                      {"quantize_speedup", getMeanSpeedup(quantizes)}};
  if (!ceilings.empty())
    object["ceilings"] = describe(Ceilings::median(ceilings));
  stream << formatv("{0:2}\n", json::Value(std::move(object)));
}
