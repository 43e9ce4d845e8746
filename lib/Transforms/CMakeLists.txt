bq_add_library(BQTransforms
  BindWeights.cpp
  CausalMask.cpp
  Element.cpp
  Factors.cpp
  FoldAttentionScales.cpp
  FuseAttention.cpp
  HoistWeights.cpp
  LowerScales.cpp
  PackWeights.cpp
  RaiseAttention.cpp
  RaiseMatmul.cpp
  RoundActivations.cpp
  ScaledFormat.cpp
  SplitAttention.cpp
  WeightOnly.cpp
  WeightView.cpp
  LINK BQAnalysis)
