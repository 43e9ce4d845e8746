bq_add_library(BQToVector
  BQToVector.cpp
  ByteDecoder.cpp
  DequantizeKernel.cpp
  FloatProduct.cpp
  IntegerProduct.cpp
  MatmulKernel.cpp
  Memory.cpp
  PackKernel.cpp
  StepReader.cpp
  VectorIsa.cpp
  X86Isa.cpp
  LINK BQAnalysis BQEmit BQTarget)
