# Hard distributions and their exact fields; the benchmark uses them too.
add_library(nbody_clouds STATIC clouds.c solve.c)
target_link_libraries(nbody_clouds PUBLIC nbody_harness)
target_compile_options(nbody_clouds PRIVATE -fno-trapping-math) # so that the exact sums are vectorised

file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  string(REPLACE test_ tree_ name ${name})
  nbody_test_program(${name} ${source} nbody_clouds nbody_suite)
  # Sanitized, the large clouds take many minutes. tree_jobs and the engine's tests run deep trees.
  if(NBODY_SANITIZE AND name STREQUAL tree_accuracy)
    nbody_test(${name}_cpu ${name} cpu for_small_counts)
  else()
    nbody_test(${name}_cpu ${name} cpu)
  endif()
  nbody_test(${name}_cuda ${name} cuda)
endforeach()
