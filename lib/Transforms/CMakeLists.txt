bq_add_library(BQTransforms
  BindWeights.cpp
  CausalMask.cpp
  Element.cpp
  Factors.cpp
  FoldAttentionScales.cpp
  FuseAttention.cpp
  HoistWeights.cpp
  PackWeights.cpp
  RaiseAttention.cpp
  RaiseMatmul.cpp
  RoundActivations.cpp
  SplitAttention.cpp
  WeightView.cpp
  LINK BQAnalysis)
