bq_add_library(BQToVector
  BQToVector.cpp
  DequantizeKernel.cpp
  Epilogue.cpp
  FloatProduct.cpp
  GridReader.cpp
  IntegerProduct.cpp
  Kernels.cpp
  MatmulKernel.cpp
  MatmulTask.cpp
  Memory.cpp
  PackKernel.cpp
  Panels.cpp
  StepReader.cpp
  Transpose.cpp
  VectorIsa.cpp
  X86Isa.cpp
  LINK BQAnalysis BQEmit BQTarget)
