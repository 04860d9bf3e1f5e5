# Each fuzz_NAME.c is a libFuzzer target. To fuzz, install clang-22, libclang-rt-22-dev, libomp-22-dev and llvm-22, then:
#     CC=clang-22 CXX=clang++-22 cmake -B build-fuzz -G Ninja -DNBODY_FUZZ=ON -DNBODY_SANITIZE=ON -DNBODY_CUDA=OFF
#     ninja -C build-fuzz fuzz_NAME && build-fuzz/bin/fuzz_NAME -max_total_time=600
# In any other build it is a test, which replays the inputs in cases/NAME/ and some seeded random ones.
function(nbody_fuzz_target name)
  add_executable(fuzz_${name} fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  if(NBODY_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE replay.c)
    file(GLOB cases CONFIGURE_DEPENDS cases/${name}/*)
    nbody_test(fuzz_${name} fuzz_${name} ${cases})
  endif()
endfunction()

add_library(nbody_fuzzing STATIC fuzz.c)
target_link_libraries(nbody_fuzzing PUBLIC nbody_proto)

nbody_fuzz_target(frame nbody_fuzzing nbody_input)
nbody_fuzz_target(requests nbody_fuzzing nbody_daemon nbody_input)
add_dependencies(fuzz_requests nbody-worker)
nbody_fuzz_target(checkpoint nbody_fuzzing nbody_worker nbody_input)
nbody_fuzz_target(lxcat nbody_fuzzing nbody_client nbody_harness)
nbody_fuzz_target(job_file nbody_fuzzing nbody_client)
nbody_fuzz_target(particle_file nbody_fuzzing nbody_input)
