# The ways to declare a library, a program and generated code.

add_library(KilnOptions INTERFACE)
target_link_libraries(KilnOptions INTERFACE KilnToolchain)
target_include_directories(KilnOptions INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(KilnOptions SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/include)
target_compile_options(KilnOptions INTERFACE
  -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
  $<$<CONFIG:>:-O2> -ffp-contract=off -ffunction-sections -fdata-sections
  -fno-pie --embed-dir=${PROJECT_SOURCE_DIR}
  "$<$<CXX_COMPILER_ID:Clang>:-Wno-c23-extensions;SHELL:-Xclang -fno-pch-timestamp>")

add_custom_target(KilnGenerated)

# Every source shares one precompiled header: other projects' headers and the ops,
# whose classes take half the time of a usual file.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(KilnPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(KilnPrecompiled PRIVATE KilnOptions)
add_dependencies(KilnPrecompiled KilnGenerated)
target_precompile_headers(KilnPrecompiled PRIVATE
  <llvm/ADT/MapVector.h> <llvm/ADT/SetVector.h> <llvm/ADT/StringExtras.h>
  <llvm/ADT/TypeSwitch.h> <mlir/IR/Builders.h> <mlir/IR/BuiltinOps.h>
  <mlir/IR/DialectImplementation.h> <mlir/IR/IRMapping.h> <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h> <map> <set> <variant> <kiln/Dialect/Ops.h>)

# The precompiled header holds its own path, so ccache hashes this file instead.
if(KILN_PCH)
  set_target_properties(KilnPrecompiled PROPERTIES CXX_COMPILER_LAUNCHER "")
  get_target_property(summary KilnPrecompiled PRECOMPILE_HEADERS)
  file(TIMESTAMP ${LLVM_LIBRARY_DIR}/libMLIRIR.a packaged UTC)
  file(GLOB included include/kiln/Dialect/* include/kiln/Index/*)
  file(GLOB support include/kiln/Support/DType.h include/kiln/Support/LLVM.h)
  list(APPEND included ${support})
  foreach(file ${included})
    file(SHA256 ${file} hash)
    list(APPEND summary ${hash})
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${included})
  file(CONFIGURE OUTPUT ${KILN_PCH}${CMAKE_PCH_EXTENSION}.sum CONTENT "${packaged} ${summary}")
endif()

function(kiln_configure target)
  target_link_libraries(${target} PUBLIC KilnOptions)
  target_precompile_headers(${target} REUSE_FROM KilnPrecompiled)
  add_dependencies(${target} KilnGenerated)
endfunction()

# kiln_library(NAME [dependency...]): every .cpp file in the present folder.
function(kiln_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  kiln_configure(${name})
  target_link_libraries(${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY KILN_LIBRARIES ${name})
endfunction()

# kiln_program(NAME [dependency...]): likewise.
function(kiln_program name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  kiln_configure(${name})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

# kiln_embed(SOURCE FILE): SOURCE has an #embed of FILE. ccache does not follow
# that directive, so the file's hash goes on the command line.
function(kiln_embed source file)
  file(SHA256 ${CMAKE_CURRENT_SOURCE_DIR}/${file} hash)
  set_property(SOURCE ${source} APPEND PROPERTY COMPILE_DEFINITIONS KILN_EMBEDS_${hash})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endfunction()

# kiln_tablegen(FILE.td OUTPUT flag...)
function(kiln_tablegen source output)
  cmake_path(GET source PARENT_PATH folder)
  file(GLOB siblings CONFIGURE_DEPENDS ${folder}/*.td)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  add_custom_command(OUTPUT ${folder}/${output}
    COMMAND ${KILN_TABLEGEN} ${ARGN} --write-if-changed
      -I ${LLVM_INCLUDE_DIR} -I ${LLVM_BINARY_DIR}/include -I include
      include/kiln/${source} -o ${CMAKE_CURRENT_BINARY_DIR}/${folder}/${output}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    DEPENDS ${siblings})
  add_custom_target(generate-${output} DEPENDS ${folder}/${output})
  add_dependencies(KilnGenerated generate-${output})
endfunction()
