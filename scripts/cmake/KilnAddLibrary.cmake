# kiln_add_library, which docs/build-integration.md describes.
include_guard(GLOBAL)
cmake_policy(VERSION 4.4)

function(kiln_add_library library)
  cmake_parse_arguments(PARSE_ARGN arg "EMBED_WEIGHTS;SHARED;VERIFY"
    "NAME;SOURCE;TARGET;TUNING;WEIGHTS" "DIMS;OPTIONS;PARAMS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "kiln_add_library: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif(NOT DEFINED arg_SOURCE)
    message(FATAL_ERROR "kiln_add_library: expected SOURCE and a program's file")
  endif()
  if(NOT DEFINED arg_NAME)
    string(MAKE_C_IDENTIFIER "${library}" arg_NAME)
  endif()
  if(NOT DEFINED arg_TARGET)
    set(arg_TARGET cpu)
  endif()
  # Plain `cpu` would be the processor that runs the build.
  if(CMAKE_CROSSCOMPILING AND arg_TARGET STREQUAL "cpu")
    set(arg_TARGET "cpu:${CMAKE_SYSTEM_PROCESSOR}-unknown-linux-gnu")
  endif()

  list(TRANSFORM arg_DIMS PREPEND --dim=)
  list(TRANSFORM arg_PARAMS PREPEND --param=)
  set(flags "--target=${arg_TARGET}" "--name=${arg_NAME}" ${arg_DIMS} ${arg_PARAMS} ${arg_OPTIONS})
  if(arg_EMBED_WEIGHTS)
    list(APPEND flags --embed-weights)
  endif()
  foreach(file TUNING WEIGHTS)
    if(DEFINED arg_${file})
      cmake_path(ABSOLUTE_PATH arg_${file})
      string(TOLOWER ${file} option)
      list(APPEND flags "--${option}=${arg_${file}}")
    endif()
  endforeach()
  cmake_path(ABSOLUTE_PATH arg_SOURCE)

  set(root "${CMAKE_CURRENT_BINARY_DIR}/${library}.kiln.dir")
  string(REGEX REPLACE ":.*" "" family "${arg_TARGET}")
  set(folder "${root}/${family}")
  set(stem "${folder}/${arg_NAME}")
  add_custom_command(OUTPUT "${stem}.o" "${stem}.h" "${stem}.manifest.json"
    COMMAND Kiln::kiln compile "${arg_SOURCE}" -o "${root}" --depfile "${root}/depfile" ${flags}
    DEPENDS Kiln::kiln "${arg_SOURCE}" ${arg_TUNING} ${arg_WEIGHTS}
    DEPFILE "${root}/depfile"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the Kiln program ${arg_NAME}"
    VERBATIM)

  if(arg_SHARED)
    add_library(${library} SHARED "${stem}.o" "${stem}.h")
    target_link_options(${library} PRIVATE LINKER:-u,kiln_run_dlpack)
  else()
    add_library(${library} STATIC "${stem}.o" "${stem}.h")
  endif()
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  list(FILTER languages INCLUDE REGEX "^(C|CXX|Fortran)$")
  list(GET languages 0 language)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE ${language}
    KILN_MANIFEST "${stem}.manifest.json" KILN_WEIGHTS "${stem}.weights.safetensors")
  target_link_libraries(${library} PRIVATE Kiln::runtime)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${folder}>"
    "$<BUILD_INTERFACE:$<TARGET_PROPERTY:Kiln::runtime,INTERFACE_INCLUDE_DIRECTORIES>>")
  string(TOUPPER "${arg_NAME}" macro)
  target_compile_definitions(${library} INTERFACE
    "$<BUILD_INTERFACE:${macro}_WEIGHTS=\"${stem}.weights.safetensors\">")

  if(arg_VERIFY AND NOT CMAKE_CROSSCOMPILING)
    add_test(NAME ${library}.verify COMMAND Kiln::kiln verify "${folder}" "--name=${arg_NAME}")
  endif()
endfunction()
