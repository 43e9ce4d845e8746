bq_add_tool(bq-bench
  AttentionBenchmark.cpp
  Benchmark.cpp
  Ceilings.cpp
  CompiledAttention.cpp
  CompiledKernels.cpp
  RandomWeights.cpp
  Results.cpp
  Timing.cpp
  Trial.cpp
  X86Probes.cpp
  bq-bench.cpp
  LINK BQCompiler BQImport ${BQ_PTHREADPOOL})
# A ceiling must not depend on the build type.
set_source_files_properties(X86Probes.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;-fno-sanitize=all")
