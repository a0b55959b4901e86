kiln_library(KilnCodegen KilnPlan)

file(GLOB math_sources CONFIGURE_DEPENDS Math/*.cpp)
target_sources(KilnCodegen PRIVATE ${math_sources})
