kiln_library(KilnCodegen KilnDialect)

file(GLOB math_sources CONFIGURE_DEPENDS Math/*.cpp)
target_sources(KilnCodegen PRIVATE ${math_sources})
