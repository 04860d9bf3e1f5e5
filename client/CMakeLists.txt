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
target_link_libraries(nbody_input PUBLIC nbody_proto PkgConfig::yaml ${UDUNITS} ${CMAKE_DL_LIBS})
file(RELATIVE_PATH module_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/nbodyd)
target_compile_definitions(nbody_input PRIVATE MODULE_FOLDER="${module_folder}")

# The module uses the types of nbody_proto, and of its code only the errors.
pkg_check_modules(hdf5 REQUIRED IMPORTED_TARGET hdf5>=1.10.7 glib-2.0)
file(GLOB openpmd_sources CONFIGURE_DEPENDS openpmd/*.c)
add_library(nbody-openpmd MODULE ${openpmd_sources} ${PROJECT_SOURCE_DIR}/proto/error.c)
add_dependencies(nbody-openpmd nbody_proto)
target_include_directories(nbody-openpmd SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(nbody-openpmd PRIVATE PkgConfig::hdf5 m)
set_target_properties(nbody-openpmd PROPERTIES
  PREFIX "" C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

# The examples become rows of a table: {"name", "text"}.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${examples})
set(example_rows "")
foreach(example ${examples})
  get_filename_component(name ${example} NAME_WLE)
  file(READ ${example} text HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" text "${text}")
  string(APPEND example_rows "{\"${name}\", \"${text}\"},\n")
endforeach()
file(CONFIGURE OUTPUT example_rows.inc CONTENT "@example_rows@" @ONLY)

pkg_check_modules(client_libraries REQUIRED IMPORTED_TARGET jansson libxxhash)
file(GLOB client_sources CONFIGURE_DEPENDS *.c commands/*.c output/*.c plot/*.c)
list(FILTER client_sources EXCLUDE REGEX "/main\\.c$")
add_library(nbody_client STATIC ${client_sources})
target_include_directories(nbody_client PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(nbody_client PUBLIC nbody_input PkgConfig::client_libraries)

# Loading the C++ library for the sake of two functions would double the time that `nbody list` takes.
add_executable(nbody main.c)
target_link_libraries(nbody PRIVATE nbody_client)
add_dependencies(nbody nbody-openpmd)
if(NOT NBODY_SANITIZE)
  target_link_options(nbody PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed LINKER:--gc-sections)
endif()
