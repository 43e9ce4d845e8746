include_directories(.)
add_subdirectory(Emit)
add_subdirectory(BQToLinalg)
add_subdirectory(BQToVector)
