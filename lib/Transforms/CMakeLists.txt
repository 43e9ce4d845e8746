bq_add_library(BQTransforms
  HoistWeights.cpp
  PackWeights.cpp
  RoundActivations.cpp
  LINK BQAnalysis)
