bq_add_library(BQPipelines
  Registration.cpp
  LINK BQToLinalg BQToVector BQTransforms)
