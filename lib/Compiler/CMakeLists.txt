bq_add_library(BQPipelines
  Registration.cpp
  LINK BQTransforms BQTarget)
