//===- GpuTarget.cpp - The GPU that code is generated for -----------------===//

#include "bq/Target/GpuTarget.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using mlir::bq::GpuTarget;
using Api = GpuTarget::Api;

static constexpr StringLiteral kNvptx = "nvptx64-nvidia-cuda";

// Code for sm_80 also runs on sm_86, which has less shared memory.
static constexpr GpuTarget kTargets[] = {
    {"cuda:sm_80", Api::Cuda, kNvptx, "sm_80", "+ptx81", 80, 32, 99 << 10, 108},
    {"cuda:sm_89", Api::Cuda, kNvptx, "sm_89", "+ptx81", 89, 32, 99 << 10, 128},
    {"cuda:sm_90", Api::Cuda, kNvptx, "sm_90a", "+ptx81", 90, 32, 227 << 10,
     132},
    {"rocm:gfx942", Api::Rocm, "amdgcn-amd-amdhsa", "gfx942", "", 0, 64,
     64 << 10, 304},
    {"vulkan", Api::Vulkan, "", "", "", 0, 4, 32 << 10, 64}};

bool GpuTarget::isGpuName(StringRef name) {
  return any_of(kTargets, [&](const GpuTarget &target) {
    return target.name.split(':').first == name.split(':').first;
  });
}

Expected<GpuTarget> GpuTarget::get(StringRef name) {
  // Without a chip, a name stands for the oldest.
  for (const GpuTarget &target : kTargets)
    if (name == target.name || name == target.name.split(':').first)
      return target;
  return createStringError(
      "target '" + name + "' is not supported; the GPU targets are '" +
      join(map_range(kTargets, std::mem_fn(&GpuTarget::name)), "', '") + "'");
}
