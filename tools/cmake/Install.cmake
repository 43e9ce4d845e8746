# Installs all but the targets, and describes the Debian package.

set(data ${CMAKE_INSTALL_DATADIR}/blockquant)
install(DIRECTORY include/ TYPE INCLUDE PATTERN CMakeLists.txt EXCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE
  FILES_MATCHING PATTERN *.h.inc PATTERN CMakeFiles EXCLUDE)
install(DIRECTORY lib/Formats/ DESTINATION ${data}/formats)
install(FILES README.md DESTINATION ${data})
install(DIRECTORY docs DESTINATION ${data} PATTERN __pycache__ EXCLUDE)

include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/BlockQuant)
configure_file(${CMAKE_CURRENT_LIST_DIR}/BlockQuantConfig.cmake.in
  package/BlockQuantConfig.cmake @ONLY)
write_basic_package_version_file(package/BlockQuantConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package})
install(FILES ${CMAKE_CURRENT_LIST_DIR}/BlockQuantCompile.cmake DESTINATION ${package})
foreach(set Tools Libraries)
  install(EXPORT BlockQuant${set} NAMESPACE BlockQuant:: DESTINATION ${package})
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The BlockQuant project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(llvm ${LLVM_VERSION_MAJOR})
# bq-compile links with cc.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libllvm${llvm}, libmlir-${llvm}, \
libstdc++6 (>= 12), gcc | c-compiler, libc6-dev, libpthreadpool-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "clang-${llvm}, libmlir-${llvm}-dev, \
lld-${llvm}, llvm-${llvm}-dev, mlir-${llvm}-tools")
include(CPack)
