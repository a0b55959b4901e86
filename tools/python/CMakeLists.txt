# The package is laid out in python/kiln of the build folder, for the tests. Only a
# wheel installs it.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
set(package ${PROJECT_BINARY_DIR}/python/kiln)

Python_add_library(kiln-python MODULE USE_SABI 3.11 WITH_SOABI Context.c)
target_include_directories(kiln-python PRIVATE ${PROJECT_SOURCE_DIR}/include/kiln/Runtime)
target_include_directories(kiln-python SYSTEM PRIVATE ${KILN_DLPACK_INCLUDE_DIR})
target_compile_options(kiln-python PRIVATE -Wall -Wextra)
target_link_libraries(kiln-python PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(kiln-python PROPERTIES OUTPUT_NAME _context LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB sources CONFIGURE_DEPENDS kiln/*.py kiln/*.pyi kiln/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(source ${sources} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS kiln-python DESTINATION .)
  install(FILES ${sources} DESTINATION .)
endif()
