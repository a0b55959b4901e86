kiln_library(KilnCodegen KilnPlan)

file(GLOB more_sources CONFIGURE_DEPENDS Hopper/*.cpp Math/*.cpp
  SharedStream/*.cpp Subgroups/*.cpp)
target_sources(KilnCodegen PRIVATE ${more_sources})
