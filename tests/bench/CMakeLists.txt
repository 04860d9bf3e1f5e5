add_library(nbody_bench STATIC bench.c)
target_link_libraries(nbody_bench PUBLIC nbody_harness)

# Each folder with a CMakeLists.txt is a benchmark. None is a test: docs/performance.md says how to run them.
file(GLOB benchmarks CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(benchmark ${benchmarks})
  cmake_path(GET benchmark PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
