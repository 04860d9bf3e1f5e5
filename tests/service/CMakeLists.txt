# Real daemons, clients and sockets in a temporary folder; the benchmark uses it too.
add_library(nbody_lab STATIC commands.c jobs.c lab.c wire.c)
target_link_libraries(nbody_lab PUBLIC nbody_proto PkgConfig::cmocka Archive::jansson)
target_compile_definitions(nbody_lab PUBLIC SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
add_dependencies(nbody_lab nbody nbodyd)

# Each test_*.c is a program that takes the back end as its argument. Those listed here also run on the GPU.
set(on_gpu service_recovery service_workers service_soak)
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  string(REPLACE test_ service_ name ${name})
  nbody_test_program(${name} ${source} nbody_lab nbody_daemon)
  nbody_test(${name}_cpu ${name} cpu)
  if(name IN_LIST on_gpu)
    nbody_test(${name}_cuda ${name} cuda)
  endif()
endforeach()
target_link_libraries(service_cgroup PRIVATE nbody_worker)
