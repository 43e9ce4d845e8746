//===- Results.cpp - What the benchmark found -----------------------------===//

#include "Results.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/TargetParser/Host.h"

#include <cmath>

using namespace llvm;
using namespace mlir::bq;
using namespace mlir::bq::bench;

constexpr double kGiga = 1e9;

static double getPeak(const Ceilings &ceilings, Precision precision) {
  switch (precision) {
  case Precision::Int8:
    return ceilings.int8;
  case Precision::BF16:
    return ceilings.bf16;
  case Precision::F32:
    return ceilings.f32;
  }
  llvm_unreachable("every precision is handled");
}

Roofline::Roofline(double bytes, double operations, Precision precision,
                   const Ceilings &ceilings)
    : bytes(bytes), operations(operations), precision(precision),
      bandwidth(ceilings.read), peak(getPeak(ceilings, precision)) {}

void Results::sortWorstFirst() {
  auto rank = [](const auto &cell) {
    return std::pair(cell.getSpeedup().value_or(1) >= 1,
                     cell.getEfficiency(cell.ours));
  };
  std::ranges::sort(matmuls, {}, rank);
  std::ranges::sort(attentions, {}, rank);
  for (std::vector<Cell> *cells : {&dequantizes, &quantizes})
    std::ranges::sort(*cells, {}, [](const Cell &cell) {
      return std::pair(cell.getSpeedup().value_or(INFINITY),
                       -cell.ours.seconds);
    });
}

/// The geometric mean over the cells in which the peer ran.
static std::optional<double> getMeanSpeedup(const auto &cells) {
  double sum = 0, count = 0;
  for (const Comparison &cell : cells) {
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

static void printRates(raw_ostream &stream, const Comparison &cell,
                       const Roofline &roofline) {
  const Measurement &ours = cell.ours;
  stream << formatv(
      "{0,-5} {1,8:F3} {2,6:F1} {3,6:F0} {4,4:P0} {5,-4} {6,7:e1}",
      stringifyPrecision(roofline.precision), ours.seconds * 1e3,
      roofline.bytes / ours.seconds / kGiga,
      roofline.operations / ours.seconds / kGiga, roofline.getEfficiency(ours),
      roofline.isMemoryBound() ? "read" : "peak", ours.nmse);
}

static void printRow(raw_ostream &stream, const MatmulCell &cell) {
  std::string shape = formatv("{0}x{1}", cell.shape.rows, cell.shape.columns);
  stream << formatv("{0,-8} {1,12} {2,4} ", cell.format, shape, cell.batch);
  printRates(stream, cell, cell);
  if (cell.peer)
    stream << formatv(" | {0,8:F3} {1,4:P0} {2,7:e1} {3,6:F2}x {4}",
                      cell.peer->seconds * 1e3, cell.getEfficiency(*cell.peer),
                      cell.peer->nmse, *cell.getSpeedup(),
                      cell.peer->contender);
}

static void printRow(raw_ostream &stream, const AttentionCell &cell) {
  const AttentionShape &shape = cell.shape;
  std::string heads =
      formatv("{0}/{1}x{2}", shape.queryHeads, shape.heads, shape.keySize);
  if (shape.valueSize != shape.keySize)
    heads += formatv("/{0}", shape.valueSize);
  stream << formatv("{0,-16} {1,-10} {2,13} {3,7} {4,6} ", cell.storage,
                    cell.layout, heads, shape.queries, shape.length);
  printRates(stream, cell, cell);
  if (cell.peer)
    stream << formatv(" | {0,6:F2}x", *cell.getSpeedup());
  for (const Measurement &peer : cell.peers)
    stream << formatv(" {0,5} {1,8:F3} {2,7:e1}", peer.contender,
                      peer.seconds * 1e3, peer.nmse);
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
  printTable(stream, "attention, worst first",
             "cache            layout             heads queries length dots    "
             "    ms   GB/s  GOP/s  ceiling     NMSE",
             " | speedup  ggml       ms    NMSE", attentions);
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

static json::Object describe(const Comparison &cell) {
  return json::Object{
      {"bq", describe(cell.ours)},
      {"ggml", cell.peer ? json::Value(describe(*cell.peer)) : nullptr},
      {"speedup", cell.getSpeedup()}};
}

static json::Object describe(const Cell &cell) {
  json::Object object = describe(static_cast<const Comparison &>(cell));
  object["format"] = cell.format;
  object["n"] = cell.shape.rows;
  object["k"] = cell.shape.columns;
  return object;
}

static void addRoofline(json::Object &object, const Roofline &roofline,
                        const Measurement &ours) {
  object["bytes"] = roofline.bytes;
  object["operations"] = roofline.operations;
  object["bandwidth"] = roofline.bandwidth;
  object["peak"] = roofline.peak;
  object["efficiency"] = roofline.getEfficiency(ours);
}

static json::Object describe(const MatmulCell &cell) {
  json::Object object = describe(static_cast<const Cell &>(cell));
  object["m"] = cell.batch;
  object["activations"] = stringifyPrecision(cell.precision);
  addRoofline(object, cell, cell.ours);
  return object;
}

static json::Object describe(const AttentionCell &cell) {
  json::Object object = describe(static_cast<const Comparison &>(cell));
  object["cache"] = cell.storage;
  object["layout"] = cell.layout;
  object["query_heads"] = cell.shape.queryHeads;
  object["heads"] = cell.shape.heads;
  object["key_size"] = cell.shape.keySize;
  object["value_size"] = cell.shape.valueSize;
  object["queries"] = cell.shape.queries;
  object["length"] = cell.shape.length;
  object["products"] = stringifyPrecision(cell.precision);
  for (const Measurement &peer : cell.peers)
    object["ggml_" + peer.contender] = describe(peer);
  addRoofline(object, cell, cell.ours);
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
                      {"quantize_speedup", getMeanSpeedup(quantizes)},
                      {"attention", describeAll(attentions)},
                      {"attention_speedup", getMeanSpeedup(attentions)}};
  if (!ceilings.empty())
    object["ceilings"] = describe(Ceilings::median(ceilings));
  stream << formatv("{0:2}\n", json::Value(std::move(object)));
}
