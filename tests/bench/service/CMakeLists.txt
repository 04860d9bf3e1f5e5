add_executable(bench_service bench_service.c)
target_link_libraries(bench_service PRIVATE nbody_lab)
set_target_properties(bench_service PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/bench)
