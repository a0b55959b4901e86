foreach(target cpu vulkan cuda)
  add_test(NAME execution-${target}
    COMMAND ${KILN_PYTHON} -m pytest ${CMAKE_CURRENT_SOURCE_DIR}
      -p no:cacheprovider --basetemp ${CMAKE_CURRENT_BINARY_DIR}/${target})
  set_property(TEST execution-${target} PROPERTY ENVIRONMENT
    KILN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/kiln KILN_TARGET=${target})
endforeach()

set_property(TEST execution-vulkan APPEND PROPERTY ENVIRONMENT ${vulkan_validation})
set_property(TEST execution-cuda PROPERTY SKIP_RETURN_CODE 77)

# These run on their own, so that they can be repeated with another driver.
add_test(NAME vulkan-variants
  COMMAND ${KILN_PYTHON} -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/variants.py
    -p no:cacheprovider --basetemp ${CMAKE_CURRENT_BINARY_DIR}/variants)
set_property(TEST vulkan-variants PROPERTY ENVIRONMENT
  KILN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/kiln KILN_TARGET=vulkan ${vulkan_validation})
