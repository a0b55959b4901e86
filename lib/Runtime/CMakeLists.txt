# The library that compiled programs link. Each backend has object files of its
# own, so a program takes from the archive only the backends that it names.
#
# Applications also build these sources with their own cross compilers, so the
# code keeps to the part of C23 that GCC 12 has.

option(KILN_RUNTIME_VULKAN "Build the Vulkan backend (needs its headers)" ON)

add_library(kiln_runtime STATIC
  Context.c
  Cpu.c
  CpuBoard.c
  CpuCrew.c
  CpuInfo.c
  CpuQuota.c
  CpuTeam.c
  Cuda.c
  CudaDriver.c
  CudaKernels.c
  DLPack.c
  Error.c
  Library.c
  Memory.c
  Parts.c
  Recordings.c
  Run.c
  Weights.c)
add_library(Kiln::runtime ALIAS kiln_runtime)

set_target_properties(kiln_runtime PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
  C_EXTENSIONS OFF
  C_STANDARD 23
  C_STANDARD_REQUIRED ON
  POSITION_INDEPENDENT_CODE ON)

get_filename_component(public_headers ../../include/kiln/Runtime ABSOLUTE)
target_include_directories(kiln_runtime PUBLIC
  "$<BUILD_INTERFACE:${public_headers}>")
# An installation has DLPack's header beside these sources.
find_path(KILN_DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS "${CMAKE_CURRENT_SOURCE_DIR}"
  NO_CMAKE_FIND_ROOT_PATH REQUIRED)
target_include_directories(kiln_runtime SYSTEM PRIVATE "${KILN_DLPACK_INCLUDE_DIR}")
target_compile_definitions(kiln_runtime PRIVATE _DEFAULT_SOURCE)
target_compile_options(kiln_runtime PRIVATE $<$<CONFIG:>:-O2> -Wall -Wextra -Wpedantic)
target_link_libraries(kiln_runtime PRIVATE ${CMAKE_DL_LIBS} pthread)

if(KILN_RUNTIME_VULKAN)
  find_path(KILN_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h REQUIRED)
  target_include_directories(kiln_runtime SYSTEM PRIVATE
    "${KILN_VULKAN_INCLUDE_DIR}")
  target_sources(kiln_runtime PRIVATE
    Vulkan.c
    VulkanCache.c
    VulkanCommands.c
    VulkanDevice.c
    VulkanDispatch.c
    VulkanFeatures.c
    VulkanKernels.c
    VulkanLoader.c
    VulkanMemory.c)
endif()
