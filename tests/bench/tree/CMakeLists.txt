add_executable(bench_tree bench_tree.c)
target_link_libraries(bench_tree PRIVATE nbody_bench nbody_clouds)
set_target_properties(bench_tree PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/bench)
