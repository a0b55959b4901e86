cmake_minimum_required(VERSION 4.4)
project(Kiln VERSION 0.1.0
  DESCRIPTION "A tensor kernel compiler with checked error bounds" LANGUAGES C CXX)

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/scripts/cmake)
include(KilnToolchain)
include(KilnTargets)

add_subdirectory(include/kiln)
add_subdirectory(lib)
add_subdirectory(tools)
include(KilnAddLibrary)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
include(KilnInstall)

option(KILN_BUILD_TESTS "Build Kiln's own tests" ON)
if(KILN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
