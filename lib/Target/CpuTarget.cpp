//===- CpuTarget.cpp - The CPU that code is generated for -----------------===//

#include "bq/Target/CpuTarget.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace llvm;
using mlir::bq::CpuTarget;

static constexpr StringLiteral kX86Features[] = {
#define BQ_X86_FEATURE(llvmName, glibcName) llvmName,
#include "bq/Runtime/X86Features.def"
};

static CpuTarget getX86Target(StringRef cpu, const StringMap<bool> &available) {
  CpuTarget target{"x86_64-unknown-linux-gnu", "x86-64", cpu.str(), {}};
  for (StringRef feature : kX86Features)
    if (available.lookup(feature))
      target.features.push_back(feature);
  return target;
}

static StringMap<bool> getX86Features(StringRef cpu) {
  SmallVector<StringRef> listed;
  X86::getFeaturesForCPU(cpu, listed);
  StringMap<bool> available;
  for (StringRef feature : listed) {
    available[feature] = true;
    X86::updateImpliedFeatures(feature, /*Enabled=*/true, available);
  }
  return available;
}

Expected<CpuTarget> CpuTarget::get(StringRef name) {
  if (name == "host") {
    Triple host(sys::getProcessTriple());
    if (host.getArch() != Triple::x86_64)
      return createStringError("target 'host' is not supported on " +
                               host.getArchName() + "; only x86-64 is");
    return getX86Target(sys::getHostCPUName(), sys::getHostCPUFeatures());
  }
  if (X86::parseArchX86(name, /*Only64Bit=*/true) != X86::CK_None)
    return getX86Target(name, getX86Features(name));
  return createStringError("target '" + name +
                           "' is not supported; the CPU targets are 'host' and "
                           "LLVM's x86-64 CPU names, such as 'x86-64-v3'");
}

std::string CpuTarget::getFeatureString() const {
  return features.empty() ? "" : "+" + join(features, ",+");
}
