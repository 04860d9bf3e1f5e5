pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# Builds a cmocka program from one source file and the libraries that follow it.
function(nbody_test_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE PkgConfig::cmocka ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/tests)
endfunction()

# Registers a command as a test. One that cannot run on this machine exits with 77.
function(nbody_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1800
                       ENVIRONMENT_MODIFICATION GOMP_SPINCOUNT=set:3000) # as the daemon gives its workers
endfunction()

# Each folder with a CMakeLists.txt is a suite.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
