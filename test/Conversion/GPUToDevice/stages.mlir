// RUN: bq-opt %s --bq-linalg-to-gpu --bq-place-buffers -o %t.placed
// RUN: FileCheck %s --check-prefix=PLACED < %t.placed
// RUN: bq-opt %t.placed --bq-outline-kernels -o %t.outlined
// RUN: FileCheck %s --check-prefix=OUTLINED < %t.outlined
// RUN: bq-opt %t.outlined --bq-lower-kernels=target=vulkan | bq-opt | FileCheck %s --check-prefixes=HOST,VULKAN
// RUN: bq-opt %t.outlined --bq-lower-kernels=target=cuda | bq-opt | FileCheck %s --check-prefixes=HOST,CUDA
// RUN: bq-opt %t.outlined --bq-lower-kernels=target=rocm | bq-opt | FileCheck %s --check-prefixes=HOST,ROCM

// The host fills `factors`, so that stays its own.
// PLACED-LABEL: func.func @scale
// PLACED: call @bqrt_gpu_import
// PLACED: memref.alloc() : memref<1xf32>
// PLACED: call @bqrt_gpu_allocate
// PLACED: call @bqrt_gpu_upload
// PLACED: gpu.launch
// PLACED: gpu.launch
// PLACED: call @bqrt_gpu_mirror
// PLACED: memref.load
// PLACED: call @bqrt_gpu_free

// Equal kernels become one.
// OUTLINED-COUNT-2: gpu.launch_func @bq.device::@map blocks
// OUTLINED: gpu.func @map(%{{[^:]*}}: i64, %{{[^:]*}}: i64, %{{[^:]*}}: i64) kernel
// OUTLINED-NOT: memref
// OUTLINED-NOT: gpu.func

// HOST-COUNT-2: call @bqrt_gpu_launch
// VULKAN: spirv.module PhysicalStorageBuffer64
// VULKAN: spirv.FMul {{.*}} {no_contraction}
// CUDA: nvvm.read.ptx.sreg.tid.x
// ROCM: rocdl.workitem.id.x
func.func @scale(%x: memref<1xf32>, %factor: f32) -> f32 {
  %zero = arith.constant 0 : index
  %factors = memref.alloc() : memref<1xf32>
  memref.store %factor, %factors[%zero] : memref<1xf32>
  %y = memref.alloc() : memref<1xf32>
  %z = memref.alloc() : memref<1xf32>
  linalg.mul ins(%x, %factors : memref<1xf32>, memref<1xf32>) outs(%y : memref<1xf32>)
  linalg.mul ins(%y, %factors : memref<1xf32>, memref<1xf32>) outs(%z : memref<1xf32>)
  %result = memref.load %z[%zero] : memref<1xf32>
  memref.dealloc %y : memref<1xf32>
  return %result : f32
}
