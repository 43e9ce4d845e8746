# blockquant_add_library(<name> <input> [OPTIONS <flag>...] [DEPENDS <file>...]
#                        [DESTINATION <folder>])
#
# Compiles IR or a checkpoint into the shared library <name>, whose users can
# include <name>.h. DESTINATION installs it together with its weights.
function(blockquant_add_library name input)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" DESTINATION "OPTIONS;DEPENDS")
  if(ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Unknown arguments: ${ARG_UNPARSED_ARGUMENTS}")
  endif()
  cmake_path(ABSOLUTE_PATH input NORMALIZE)

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/blockquant/${name})
  set(stem ${folder}/${name})
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${stem}.o ${stem}.h ${stem}.weights
    COMMAND BlockQuant::bq-compile ${input} ${ARG_OPTIONS} -o ${stem}.o --depfile=${stem}.d
    # A module without weights gets an empty file, so that the build settles.
    COMMAND ${CMAKE_COMMAND} -E touch ${stem}.weights
    DEPENDS BlockQuant::bq-compile ${ARG_DEPENDS}
    DEPFILE ${stem}.d
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Compiling ${name} with BlockQuant"
    VERBATIM)

  add_library(${name} SHARED ${stem}.o ${stem}.h)
  set(language CXX)
  if(CMAKE_C_COMPILER_LOADED)
    set(language C)
  endif()
  # The library looks for its weights beside itself. A generator expression
  # keeps multi-configuration generators from adding a folder.
  set_target_properties(${name} PROPERTIES
    LINKER_LANGUAGE ${language} LIBRARY_OUTPUT_DIRECTORY $<1:${folder}>)
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${folder}>)
  target_link_options(${name} PRIVATE LINKER:--as-needed)
  target_link_libraries(${name} PRIVATE m)
  if(NOT --no-thread-pool IN_LIST ARG_OPTIONS)
    target_link_libraries(${name} PRIVATE pthreadpool)
  endif()
  if(ARG_DESTINATION)
    install(TARGETS ${name} LIBRARY DESTINATION ${ARG_DESTINATION})
    install(FILES ${stem}.weights DESTINATION ${ARG_DESTINATION})
  endif()
endfunction()
