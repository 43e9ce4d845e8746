//===- GpuProgram.h - The device code in a library ----------------*- C -*-===//
//
// The compiler defines `bqrt_gpu_program` for the runtime. As in Interface.h,
// every field is eight bytes.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_RUNTIME_GPUPROGRAM_H
#define BQ_RUNTIME_GPUPROGRAM_H

#include <stdint.h>

/// Vulkan guarantees this many push constants of eight bytes. The first is the
/// number of a dispatch's first workgroup. The kernel's arguments follow, or if
/// they do not fit, their address.
enum { BQRT_PUSH_CONSTANTS = 16 };

typedef struct BQRTKernel {
  const char *name;
  /// PTX, a code object or SPIR-V, which kernels may share. A zero follows it.
  const void *image;
  int64_t imageBytes;
} BQRTKernel;

/// A buffer that stays on the device.
typedef struct BQRTResident {
  /// In the weight arena, or -1 for a global.
  int64_t offset;
  int64_t bytes;
} BQRTResident;

typedef struct BQRTGpuProgram {
  const char *target;
  /// As in `GpuTarget`.
  int64_t capability, sharedBytes;
  int64_t numKernels;
  const BQRTKernel *kernels;
  int64_t numResidents;
  const BQRTResident *residents;
} BQRTGpuProgram;

#endif // BQ_RUNTIME_GPUPROGRAM_H
