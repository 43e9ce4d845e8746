# Helpers that give every library, tool and generated file the same settings.

# bq_export(<target> Tools|Libraries) makes it BlockQuant::<target>, both here
# and when installed.
function(bq_export target set)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    add_executable(BlockQuant::${target} ALIAS ${target})
  else()
    add_library(BlockQuant::${target} ALIAS ${target})
  endif()
  if(BQ_INSTALL)
    install(TARGETS ${target} EXPORT BlockQuant${set}
      LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endfunction()

# What users of our headers need.
add_library(BQHeaders INTERFACE)
target_include_directories(BQHeaders INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(BQHeaders SYSTEM INTERFACE
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_compile_features(BQHeaders INTERFACE cxx_std_20)
target_link_libraries(BQHeaders INTERFACE MLIR LLVM)
bq_export(BQHeaders Libraries)

# What only our own sources get.
add_library(BQSettings INTERFACE)
target_compile_definitions(BQSettings INTERFACE BQ_VERSION="${PROJECT_VERSION}")
target_compile_options(BQSettings INTERFACE
  -Wall -Wextra -Wno-unused-parameter -fno-exceptions
  $<$<BOOL:${BQ_WERROR}>:-Werror>)
target_link_libraries(BQSettings INTERFACE BQHeaders)

if(BQ_SANITIZE)
  set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(BQSettings INTERFACE ${sanitize} -gline-tables-only)
  target_link_options(BQSettings INTERFACE ${sanitize})
  execute_process(
    COMMAND ${CMAKE_CXX_COMPILER}
      -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
    OUTPUT_VARIABLE BQ_SANITIZER_RUNTIME OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()

add_custom_target(bq-generated)

# MLIR's headers are two thirds of the time that a source takes to compile.
file(CONFIGURE OUTPUT Precompiled.cpp CONTENT "")
add_library(BQPrecompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(BQPrecompiled PRIVATE BQSettings)
target_precompile_headers(BQPrecompiled PRIVATE ${CMAKE_CURRENT_LIST_DIR}/Precompiled.h)

# bq_tablegen(<input.td> <output> <mlir-tblgen flag>...)
function(bq_tablegen input output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${path}
    COMMAND mlir-tblgen ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${input}
      -I ${PROJECT_SOURCE_DIR}/include -I ${LLVM_INCLUDE_DIR}
      --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${input}
    DEPFILE ${path}.d)
  string(MAKE_C_IDENTIFIER "bq_${output}" target)
  add_custom_target(${target} DEPENDS ${path})
  add_dependencies(bq-generated ${target})
endfunction()

# bq_embed(<target> <file> <name>) lets the target write
# `const unsigned char bytes[] = {` `#include "<name>"` `};`.
function(bq_embed target file name)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Embed.cmake)
  add_custom_command(OUTPUT ${folder}/${name}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${file} -DOUTPUT=${folder}/${name}
      -P ${script}
    DEPENDS ${file} ${script})
  target_sources(${target} PRIVATE ${folder}/${name})
  target_include_directories(${target} SYSTEM PRIVATE ${folder})
endfunction()

# bq_add_library(<name> <source>... [LINK <library>...])
function(bq_add_library name)
  cmake_parse_arguments(ARG "" "" LINK ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC BQHeaders ${ARG_LINK}
    PRIVATE $<BUILD_INTERFACE:BQSettings>)
  target_precompile_headers(${name} REUSE_FROM BQPrecompiled)
  add_dependencies(${name} bq-generated)
  bq_export(${name} Libraries)
endfunction()

# bq_add_tool(<name> <source>... [LINK <library>...])
function(bq_add_tool name)
  cmake_parse_arguments(ARG "" "" LINK ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE BQSettings ${ARG_LINK})
  add_dependencies(${name} bq-generated)
  bq_export(${name} Tools)
endfunction()
