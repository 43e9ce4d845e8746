# Links two compiled models into one program. DATA is from make_data.py. With
# REPOSITORY, BlockQuant comes from git, and otherwise from an installation.
cmake_minimum_required(VERSION 3.25)
project(App LANGUAGES CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(BlockQuant GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(BlockQuant)
else()
  find_package(BlockQuant 0.1 REQUIRED)
endif()

blockquant_add_library(layer ${DATA}/model.mlir DESTINATION lib)
blockquant_add_library(tiny ${DATA}/checkpoint DESTINATION lib
  OPTIONS --activations=f32 --no-thread-pool)

add_executable(app app.cpp)
target_link_libraries(app PRIVATE layer tiny)
set_target_properties(app PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS app)
