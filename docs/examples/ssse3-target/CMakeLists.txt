cmake_minimum_required(VERSION 3.25)
project(Ssse3Target LANGUAGES C CXX)

find_package(BlockQuant 0.1 REQUIRED COMPONENTS Libraries)
add_executable(ssse3-compile ssse3-compile.cpp)
target_link_libraries(ssse3-compile PRIVATE BlockQuant::BQCompilerInput)
