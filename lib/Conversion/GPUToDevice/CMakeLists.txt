bq_add_library(BQGPUToDevice
  ExpandMath.cpp
  KernelsToSPIRV.cpp
  LowerKernels.cpp
  OutlineKernels.cpp
  PlaceBuffers.cpp
  LINK BQEmit BQTarget)
