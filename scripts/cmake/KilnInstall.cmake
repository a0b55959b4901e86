# What an installation holds, and the packages of it. The layout is the same under any
# prefix, since each part finds the others by relative paths.
include(CMakePackageConfigHelpers)

install(TARGETS kiln DESTINATION bin)
install(TARGETS kiln_runtime DESTINATION lib)
install(FILES include/kiln/Runtime/kiln_runtime.h include/kiln/Runtime/kiln_dlpack.h
  DESTINATION include)
install(DIRECTORY docs/ DESTINATION share/doc/kiln)
install(FILES LICENSE DESTINATION share/doc/kiln)

# The runtime's sources, for cross builds and for Bazel.
install(DIRECTORY include/kiln/Runtime DESTINATION share/kiln/include/kiln)
install(DIRECTORY lib/Runtime DESTINATION share/kiln/lib PATTERN .clang-tidy EXCLUDE)
install(FILES ${KILN_DLPACK_INCLUDE_DIR}/dlpack/dlpack.h DESTINATION share/kiln/lib/Runtime/dlpack)
install(DIRECTORY scripts/bazel/ DESTINATION share/kiln)

set(runtime_libraries ${CMAKE_DL_LIBS} pthread)
list(TRANSFORM runtime_libraries PREPEND -l OUTPUT_VARIABLE runtime_flags)
list(JOIN runtime_flags " " runtime_flags)

set(generated ${PROJECT_BINARY_DIR}/package)
configure_file(scripts/cmake/kiln.pc.in ${generated}/kiln.pc @ONLY)
configure_package_config_file(scripts/cmake/KilnConfig.cmake.in ${generated}/KilnConfig.cmake
  INSTALL_DESTINATION lib/cmake/Kiln NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(${generated}/KilnConfigVersion.cmake
  COMPATIBILITY SemanticVersion ARCH_INDEPENDENT)
install(FILES ${generated}/kiln.pc DESTINATION lib/pkgconfig)
install(FILES ${generated}/KilnConfig.cmake ${generated}/KilnConfigVersion.cmake
  scripts/cmake/KilnAddLibrary.cmake DESTINATION lib/cmake/Kiln)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_NAME kiln)
set(CPACK_PACKAGE_CONTACT "The Kiln project")
set(CPACK_PACKAGE_DESCRIPTION
  "Kiln compiles tensor programs to CPU objects, PTX and SPIR-V that link into any C program.")
set(CPACK_PACKAGE_FILE_NAME kiln-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gcc, libvulkan1")
include(CPack)
