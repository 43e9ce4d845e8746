# Each folder depends only on those above it.
add_subdirectory(Target)
add_subdirectory(Checkpoint)
add_subdirectory(Dialect/BQ/IR)
add_subdirectory(Analysis)
add_subdirectory(Transforms)
add_subdirectory(Conversion)
add_subdirectory(Import)
add_subdirectory(Compiler)
