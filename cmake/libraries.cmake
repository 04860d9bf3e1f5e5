# Loading a shared library takes 0.2 ms, and HDF5 with all that it brings 10 ms, which is several times what it takes to
# submit or run a small job. So the libraries that nbody uses are linked from their archives.
find_package(PkgConfig REQUIRED)

# Makes the target Archive::NAME from pkg-config MODULES, and from further archives that those NEED but do not name.
function(nbody_find_archives name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "MODULES;NEED")
  pkg_check_modules(${name} REQUIRED ${given_MODULES})
  set(archives ${${name}_STATIC_LIBRARIES} ${given_NEED})
  list(REMOVE_ITEM archives m pthread)
  list(TRANSFORM archives REPLACE "(.+)" "-l:lib\\1.a")
  add_library(Archive::${name} INTERFACE IMPORTED)
  target_include_directories(Archive::${name} INTERFACE ${${name}_INCLUDE_DIRS})
  list(TRANSFORM ${name}_STATIC_LIBRARY_DIRS PREPEND -L OUTPUT_VARIABLE folders) # as link directories they set a runpath
  target_link_libraries(Archive::${name} INTERFACE ${folders} ${archives} m)
endfunction()

nbody_find_archives(proto MODULES libprotobuf-c glib-2.0)
nbody_find_archives(input MODULES yaml-0.1 udunits hdf5>=1.10.7 NEED sz aec z)
nbody_find_archives(jansson MODULES jansson)
nbody_find_archives(xxhash MODULES libxxhash)
# Some builds of HDF5 refer to these from code that nbody never calls. The linker drops them if nothing does.
target_link_libraries(Archive::input INTERFACE curl crypto)
add_link_options(LINKER:--as-needed)
