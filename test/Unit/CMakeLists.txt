find_package(Catch2 2.13 REQUIRED)
get_property(libraries GLOBAL PROPERTY KILN_LIBRARIES)
kiln_program(kiln-unit-tests ${libraries} kiln_runtime Catch2::Catch2)
add_test(NAME unit COMMAND kiln-unit-tests)
