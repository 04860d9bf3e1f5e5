find_program(PROTOC_C protoc-c REQUIRED)

file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
list(TRANSFORM schemas PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE schema_paths)
set(generated_dir ${PROJECT_BINARY_DIR}/generated)
list(TRANSFORM schemas REPLACE "(.*)\\.proto" "${generated_dir}/\\1.pb-c.c" OUTPUT_VARIABLE generated_sources)
list(TRANSFORM generated_sources REPLACE "c$" "h" OUTPUT_VARIABLE generated_headers)
file(MAKE_DIRECTORY ${generated_dir})
add_custom_command(
  OUTPUT ${generated_sources} ${generated_headers}
  COMMAND ${PROTOC_C} --c_out=${generated_dir} ${schemas}
  DEPENDS ${schema_paths}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(nbody_proto STATIC ${sources} ${generated_sources})
target_include_directories(nbody_proto SYSTEM PUBLIC ${generated_dir})
target_link_libraries(nbody_proto PUBLIC Archive::proto)
