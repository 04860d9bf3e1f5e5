# Runs jobs on the engine and holds their results; the benchmarks use it too.
add_library(nbody_harness STATIC harness.c reference.c)
target_link_libraries(nbody_harness PUBLIC nbody_engine nbody_input)

add_library(nbody_suite STATIC suite.c)
target_link_libraries(nbody_suite PUBLIC nbody_harness PkgConfig::cmocka)

# Each test_*.c is a program that takes the back end as its argument.
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  string(REPLACE test_ engine_ name ${name})
  nbody_test_program(${name} ${source} nbody_suite)
  nbody_test(${name}_cpu ${name} cpu)
  nbody_test(${name}_cuda ${name} cuda)
endforeach()
