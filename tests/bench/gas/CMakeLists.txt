add_executable(bench_gas bench_gas.c)
target_link_libraries(bench_gas PRIVATE nbody_bench nbody_gases)
set_target_properties(bench_gas PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/bench)
