set(KILN_PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python CACHE FILEPATH
  "A Python that has the packages of test/requirements.txt")

# Tests that run Vulkan kernels take this environment.
set(vulkan_validation
  VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
  VK_LAYER_SETTINGS_PATH=${CMAKE_CURRENT_SOURCE_DIR}/vk_layer_settings.txt)

add_subdirectory(Unit)
add_subdirectory(Execution)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_subdirectory(Fuzz EXCLUDE_FROM_ALL)
endif()

# Each folder that holds lit tests is one CTest test.
set(lit_suffixes .kiln .json .mlir .test)
set(lit_excludes Execution Inputs Unit)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

list(TRANSFORM lit_suffixes PREPEND * OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
list(JOIN lit_excludes | excluded)
list(FILTER suites EXCLUDE REGEX "(^|/)(${excluded})/")
list(TRANSFORM suites REPLACE "/.*" "")
list(REMOVE_DUPLICATES suites)
foreach(suite ${suites})
  add_test(NAME lit-${suite}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit --verbose --show-unsupported
      --skip-test-time-recording ${CMAKE_CURRENT_BINARY_DIR}/${suite})
endforeach()
