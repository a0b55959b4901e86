# Finds the libraries that Kiln is built on, and ccache.

# Clang serves clang-tidy, the sanitizers and the fuzzers. It takes GCC's library.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22)
  execute_process(COMMAND g++ -print-libgcc-file-name OUTPUT_VARIABLE libgcc
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET libgcc PARENT_PATH gcc_folder)
  string(APPEND CMAKE_CXX_FLAGS " --gcc-install-dir=${gcc_folder}")
elseif(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Kiln needs GCC 16 or later, not "
    "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
endif()

find_package(LLVM 22.1 REQUIRED CONFIG PATHS /usr/lib/llvm-22)
find_program(KILN_TABLEGEN mlir-tblgen PATHS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# The packaged MLIR targets depend on the shared libLLVM. Naming the archives
# gives one program that starts faster and runs where LLVM is not installed;
# lld takes only the members that are used, in any order.
file(GLOB mlir_archives ${LLVM_LIBRARY_DIR}/libMLIR*.a)
file(GLOB llvm_archives ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(FILTER mlir_archives EXCLUDE REGEX "Test|CAPI|OptMain")
find_library(KILN_ZLIB libz.a REQUIRED)
find_library(KILN_ZSTD libzstd.a REQUIRED)

add_library(KilnToolchain INTERFACE)
target_include_directories(KilnToolchain SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(KilnToolchain INTERFACE
  ${mlir_archives} ${llvm_archives} ${KILN_ZLIB} ${KILN_ZSTD}
  nlohmann_json::nlohmann_json)
target_link_options(KilnToolchain INTERFACE
  -B${LLVM_TOOLS_BINARY_DIR} -fuse-ld=lld -no-pie -Wl,--gc-sections
  -static-libstdc++ -static-libgcc)

find_program(KILN_CCACHE ccache)
if(KILN_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Nothing that names the checkout's folder goes into the hash.
  set(KILN_PCH ${PROJECT_BINARY_DIR}/CMakeFiles/KilnPrecompiled.dir/cmake_pch.hxx)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
  else()
    list(APPEND CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -fpch-preprocess)
  endif()
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
    CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_PCH_EXTSUM=1
    CCACHE_IGNOREOPTIONS=--embed-dir=${PROJECT_SOURCE_DIR}
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    ${KILN_CCACHE})
endif()
