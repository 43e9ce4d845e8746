//===- CpuTarget.cpp - The CPU that code is generated for -----------------===//

#include "bq/Target/CpuTarget.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <functional>
#include <sys/auxv.h>

using namespace llvm;
using mlir::bq::CpuTarget;

static constexpr StringLiteral kX86Features[] = {
#define BQ_X86_FEATURE(llvmName, glibcName) llvmName,
#include "bq/Runtime/X86Features.def"
};

static constexpr StringLiteral kArmFeatures[] = {
#define BQ_ARM_FEATURE(llvmName, entry, bit) llvmName,
#include "bq/Runtime/ArmFeatures.def"
};

static CpuTarget getTarget(Triple::ArchType arch, StringRef tuneCpu,
                           const StringMap<bool> &available) {
  bool isArm = arch == Triple::aarch64;
  CpuTarget target{(Triple::getArchTypeName(arch) + "-unknown-linux-gnu").str(),
                   isArm ? "generic" : "x86-64",
                   tuneCpu.str(),
                   {}};
  for (StringRef feature :
       isArm ? ArrayRef(kArmFeatures) : ArrayRef(kX86Features))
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

static StringMap<bool> getArmFeatures(const AArch64::CpuInfo &cpu) {
  std::vector<StringRef> listed;
  AArch64::getExtensionFeatures(cpu.getImpliedExtensions(), listed);
  StringMap<bool> available;
  for (StringRef feature : listed)
    available[feature.ltrim('+')] = true;
  return available;
}

static StringMap<bool> getHostFeatures() {
#ifdef __aarch64__
  // The kernel's answer, which the runtime will ask for too.
  return {
#define BQ_ARM_FEATURE(llvmName, entry, bit)                                   \
  {llvmName, (getauxval(entry) & (bit)) != 0},
#include "bq/Runtime/ArmFeatures.def"
  };
#else
  return sys::getHostCPUFeatures();
#endif
}

static Expected<CpuTarget> getBuiltin(StringRef name) {
  Triple::ArchType host = Triple(sys::getProcessTriple()).getArch();
  if (name == "host")
    return getTarget(host, sys::getHostCPUName(), getHostFeatures());
  if (name == "generic")
    return getTarget(host, name, {});
  if (name == "aarch64")
    return getTarget(Triple::aarch64, "neoverse-n1", {{"dotprod", true}});
  if (X86::parseArchX86(name, /*Only64Bit=*/true) != X86::CK_None)
    return getTarget(Triple::x86_64, name, getX86Features(name));
  if (std::optional<AArch64::CpuInfo> cpu = AArch64::parseCpu(name))
    return getTarget(Triple::aarch64, cpu->Name, getArmFeatures(*cpu));
  return createStringError(
      "target '" + name +
      "' is not supported; the CPU targets are 'host', 'aarch64' and LLVM's "
      "x86-64 and AArch64 CPU names, such as 'x86-64-v3' and 'neoverse-v2'. "
      "Only a library can have several. It can instead be for 'reference' or "
      "for one GPU, such as 'cuda:sm_90' or 'vulkan'");
}

using Addition = std::pair<std::string, CpuTarget::IsaFactory>;

static StringMap<Addition> &getAdditions() {
  static StringMap<Addition> additions;
  return additions;
}

void CpuTarget::add(StringRef name, StringRef cpu, IsaFactory createIsa) {
  getAdditions()[name] = {cpu.str(), createIsa};
}

Expected<CpuTarget> CpuTarget::get(StringRef name) {
  auto [cpu, createIsa] = getAdditions().lookup(name);
  Expected<CpuTarget> target = getBuiltin(createIsa ? StringRef(cpu) : name);
  if (target) {
    target->name = name;
    target->createIsa = createIsa;
  }
  return target;
}

static bool runsCodeOf(const CpuTarget &cpu, const CpuTarget &other) {
  return all_of(other.features, std::bind_front(&CpuTarget::has, &cpu));
}

static Error verifyNextLevel(ArrayRef<CpuTarget> levels,
                             const CpuTarget &next) {
  auto refuse = [&](const CpuTarget &earlier, const Twine &cause) {
    return createStringError("target '" + next.name + "' cannot follow '" +
                             earlier.name + "': " + cause);
  };
  for (const CpuTarget &earlier : levels) {
    if (earlier.triple != next.triple)
      return refuse(earlier, "one library has one architecture");
    if (runsCodeOf(earlier, next))
      return refuse(earlier,
                    "it adds no extension; list it sooner, or leave it out");
  }
  if (levels.empty() || runsCodeOf(next, levels.front()))
    return Error::success();
  return refuse(levels.front(),
                "the first must have only extensions that all the others have");
}

Expected<SmallVector<CpuTarget, 1>> CpuTarget::getLevels(StringRef names) {
  SmallVector<StringRef> list;
  names.split(list, ',');
  SmallVector<CpuTarget, 1> levels;
  for (StringRef name : list) {
    Expected<CpuTarget> level = get(name);
    if (!level)
      return level.takeError();
    if (Error error = verifyNextLevel(levels, *level))
      return error;
    levels.push_back(std::move(*level));
  }
  return levels;
}

std::string CpuTarget::getFeatureString() const {
  return features.empty() ? "" : "+" + join(features, ",+");
}
