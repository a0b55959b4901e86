kiln_program(kiln-fuzz KilnFrontend KilnTensor)
target_link_options(kiln-fuzz PRIVATE -fsanitize=fuzzer)

# -fsanitize=fuzzer-no-link means the same, but would not suit the precompiled header.
option(KILN_FUZZ_COVERAGE "Let coverage of the readers guide kiln-fuzz" OFF)
if(KILN_FUZZ_COVERAGE)
  foreach(library KilnDialect KilnFrontend KilnIndex KilnSupport KilnTensor)
    target_compile_options(${library} PRIVATE
      -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
  endforeach()
endif()
