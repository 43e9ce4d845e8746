bq_add_library(BQPipelines
  Registration.cpp
  LINK BQTarget)
