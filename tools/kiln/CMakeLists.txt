kiln_program(kiln KilnDriver CLI11::CLI11)
target_link_options(kiln PRIVATE LINKER:--as-needed)
add_executable(Kiln::kiln ALIAS kiln)
set_source_files_properties(Main.cpp PROPERTIES COMPILE_DEFINITIONS KILN_VERSION="${PROJECT_VERSION}")
