foreach(target cpu vulkan cuda)
  add_test(NAME execution-${target}
    COMMAND ${KILN_PYTHON} -m pytest ${CMAKE_CURRENT_SOURCE_DIR}
      -p no:cacheprovider --basetemp ${CMAKE_CURRENT_BINARY_DIR}/${target})
  set_property(TEST execution-${target} PROPERTY ENVIRONMENT
    KILN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/kiln KILN_TARGET=${target})
endforeach()

set_property(TEST execution-vulkan APPEND PROPERTY ENVIRONMENT ${vulkan_validation})
set_property(TEST execution-cuda PROPERTY SKIP_RETURN_CODE 77)
