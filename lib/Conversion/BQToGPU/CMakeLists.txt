bq_add_library(BQToGPU
  AttentionTile.cpp
  BQToGPU.cpp
  Caches.cpp
  FloatAttention.cpp
  Generator.cpp
  GpuIsa.cpp
  LinalgToGPU.cpp
  Matmul.cpp
  MatrixAttention.cpp
  NvidiaIsa.cpp
  Octets.cpp
  Product.cpp
  Threads.cpp
  TokenTiles.cpp
  Transfers.cpp
  LINK BQAnalysis BQEmit BQTarget)
