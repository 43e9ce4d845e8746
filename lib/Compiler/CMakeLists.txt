bq_add_library(BQPipelines
  Passes/AddEntries.cpp
  Passes/AddShapeFunctions.cpp
  Passes/CheckSizes.cpp
  Passes/CreateGlobals.cpp
  Passes/Decompose.cpp
  Passes/ExpandCopies.cpp
  Passes/FreeBuffers.cpp
  Passes/Inline.cpp
  Passes/ResultsToArguments.cpp
  Passes/SetTarget.cpp
  Passes/ShareLoops.cpp
  Pipelines.cpp
  Registration.cpp
  LINK BQDialect BQGPUToDevice BQToGPU BQQuantToBQ BQTarget BQToLinalg BQToLLVM BQToVector
    BQTransforms)

bq_add_library(BQCompiler
  CodeGen.cpp
  CommandLine.cpp
  Compiler.cpp
  DeviceCode.cpp
  Diagnostics.cpp
  Entry.cpp
  Exports.cpp
  Header.cpp
  Initializer.cpp
  Levels.cpp
  Library.cpp
  Link.cpp
  Machine.cpp
  ModelInterface.cpp
  OutputFiles.cpp
  LINK BQPipelines ${CMAKE_DL_LIBS})
bq_embed(BQCompiler ${CMAKE_CURRENT_SOURCE_DIR}/Header.h.in Header.inc)
bq_embed(BQCompiler ${CMAKE_CURRENT_SOURCE_DIR}/ModelHeader.h.in ModelHeader.inc)
foreach(runtime aarch64-NoThreadPool aarch64-ThreadPool
    x86_64-NoThreadPool x86_64-ThreadPool Cuda Hip Vulkan)
  bq_embed(BQCompiler ${PROJECT_BINARY_DIR}/lib/Runtime/${runtime}.bc ${runtime}.inc)
endforeach()
add_dependencies(BQCompiler bq-runtime-bitcode)

bq_add_library(BQCompilerInput CompilerMain.cpp Input.cpp LINK BQCompiler BQImport)
