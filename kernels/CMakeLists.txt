find_package(OpenMP REQUIRED COMPONENTS C)
find_path(RANDOM123_DIR Random123/philox.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(nbody_engine STATIC ${sources})
target_link_libraries(nbody_engine PUBLIC nbody_proto OpenMP::OpenMP_C)
target_include_directories(nbody_engine SYSTEM PUBLIC ${RANDOM123_DIR})
# Nothing reads floating-point exception flags, and saying so lets loops with a selection in them be vectorised.
# Functions that pass vectors by value are all inlined, so no calling convention applies to them.
target_compile_options(nbody_engine PRIVATE "$<$<COMPILE_LANGUAGE:C>:-fno-trapping-math;-Wno-psabi>")
if(NBODY_SANITIZE) # which lowers the optimisation of the rest; see ROW_FUNCTION
  set_source_files_properties(cpu/direct.c PROPERTIES COMPILE_OPTIONS -O3)
endif()

if(NBODY_HAVE_CUDA)
  file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS *.cu)
  target_sources(nbody_engine PRIVATE ${cuda_sources})
  target_compile_definitions(nbody_engine PRIVATE NBODY_HAVE_CUDA)
endif()
