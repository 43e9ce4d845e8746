bq_add_library(BQTransforms
  BindWeights.cpp
  HoistWeights.cpp
  PackWeights.cpp
  RaiseMatmul.cpp
  RoundActivations.cpp
  WeightView.cpp
  LINK BQAnalysis)
