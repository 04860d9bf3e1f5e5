find_program(AWK awk REQUIRED)

set(schemas ${PROJECT_SOURCE_DIR}/proto/job.proto ${PROJECT_SOURCE_DIR}/proto/results.proto)
add_custom_command(
  OUTPUT schema_rows.inc
  COMMAND ${AWK} -v output=schema_rows.inc -f ${CMAKE_CURRENT_SOURCE_DIR}/input/schema.awk ${schemas}
  DEPENDS input/schema.awk ${schemas})

file(GLOB input_sources CONFIGURE_DEPENDS input/*.c input/*.cpp openpmd/*.c)
add_library(nbody_input STATIC ${input_sources} schema_rows.inc)
target_include_directories(nbody_input PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(nbody_input PUBLIC nbody_proto Archive::input)

# The examples become rows of a table: {"name", "text"}.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.yaml)
set(example_rows "")
foreach(example ${examples})
  cmake_path(GET example STEM LAST_ONLY name)
  string(APPEND example_rows "{\"${name}\", (const char[]){\n#embed \"${example}\"\n, 0}},\n")
endforeach()
file(CONFIGURE OUTPUT example_rows.inc CONTENT "@example_rows@" @ONLY)

file(GLOB client_sources CONFIGURE_DEPENDS *.c commands/*.c output/*.c plot/*.c)
list(FILTER client_sources EXCLUDE REGEX "/(main|start|static)\\.c$")
add_library(nbody_client STATIC ${client_sources})
target_include_directories(nbody_client PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(nbody_client PUBLIC nbody_input Archive::jansson Archive::xxhash)

# Loading even the C library would take a fifth of a submission's time, so nbody is static.
add_executable(nbody main.c)
target_link_libraries(nbody PRIVATE nbody_client)
if(NOT NBODY_SANITIZE)
  target_sources(nbody PRIVATE start.c static.c)
  include(${PROJECT_SOURCE_DIR}/cmake/startup.cmake)
  set_property(TARGET nbody PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/startup.ld)
  target_link_options(nbody PRIVATE -static-pie LINKER:--gc-sections LINKER:-T,${CMAKE_CURRENT_BINARY_DIR}/startup.ld
    LINKER:--wrap=__libc_start_main
    LINKER:--wrap=dlopen,--wrap=getpwuid,--wrap=getpwuid_r,--wrap=getpwnam_r,--wrap=_dl_get_origin)
endif()
