pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
find_library(UDUNITS udunits2 REQUIRED)
find_program(AWK awk REQUIRED)

set(schemas ${PROJECT_SOURCE_DIR}/proto/job.proto ${PROJECT_SOURCE_DIR}/proto/results.proto)
add_custom_command(
  OUTPUT schema_rows.inc
  COMMAND ${AWK} -v output=schema_rows.inc -f ${CMAKE_CURRENT_SOURCE_DIR}/input/schema.awk ${schemas}
  DEPENDS input/schema.awk ${schemas})

file(GLOB input_sources CONFIGURE_DEPENDS input/*.c input/*.cpp)
add_library(nbody_input STATIC ${input_sources} schema_rows.inc)
target_compile_features(nbody_input PRIVATE cxx_std_17)
target_include_directories(nbody_input PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(nbody_input PUBLIC nbody_proto PkgConfig::yaml ${UDUNITS})
