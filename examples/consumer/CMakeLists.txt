# cmake -B build -DCMAKE_PREFIX_PATH=KILN_PREFIX && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 4.4)
project(Consumer LANGUAGES C)
enable_testing()

find_package(Kiln REQUIRED)
kiln_add_library(scores SOURCE scores.kiln TARGET cpu VERIFY)

add_executable(app main.c)
target_link_libraries(app PRIVATE scores)
