# These tests use nbody as its users do, and read its results with their tools, so they are in Python.
set(python ${PROJECT_SOURCE_DIR}/build-python/bin/python)
nbody_test(client_python ${PROJECT_SOURCE_DIR}/scripts/install-python)
set_tests_properties(client_python PROPERTIES FIXTURES_SETUP python)

file(GLOB sources CONFIGURE_DEPENDS test_*.py)
if(NBODY_SANITIZE) # the same as in any other build, and slow
  list(FILTER sources EXCLUDE REGEX test_install)
endif()
foreach(source ${sources})
  cmake_path(GET source STEM name)
  string(REPLACE test_ client_ name ${name})
  nbody_test(${name} ${python} -B -m pytest ${source})
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED python ENVIRONMENT BUILD=${PROJECT_BINARY_DIR})
endforeach()
