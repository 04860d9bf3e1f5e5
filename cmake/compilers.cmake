# The compilers that are required, the standards, and the options of every C and C++ file.
set(least_version_GNU 16)
set(least_version_Clang 22) # for libFuzzer
foreach(language C CXX)
  set(id ${CMAKE_${language}_COMPILER_ID})
  set(version ${CMAKE_${language}_COMPILER_VERSION})
  if(NOT DEFINED least_version_${id} OR version VERSION_LESS least_version_${id})
    message(FATAL_ERROR "nbodyd needs GCC 16 or later, but ${CMAKE_${language}_COMPILER} is ${id} ${version}. "
                        "Name the compilers in CC and CXX, and configure again with --fresh.")
  endif()
  set(CMAKE_${language}_STANDARD 23)
  set(CMAKE_${language}_STANDARD_REQUIRED ON)
endforeach()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

set(options -Wall -Wextra -Wshadow -fno-math-errno)
if(NBODY_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  list(APPEND options ${sanitizers} -O2 -fno-omit-frame-pointer -g1)
  add_link_options(${sanitizers})
endif()
if(NBODY_FUZZ)
  list(APPEND options -fsanitize=fuzzer-no-link)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${options}>" $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>)
# Structures are stored and checksummed whole, so an initialiser must leave no stray bytes in one.
add_compile_options($<$<COMPILE_LANG_AND_ID:C,GNU>:-fzero-init-padding-bits=all>)

# GCC is often newer than the system's, so the programs carry its run-time libraries and run where it is not installed.
add_link_options(-static-libgcc)
string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -l:libstdc++.a") # -static-libstdc++ would undo -static-pie
find_library(OpenMP_gomp_LIBRARY libgomp.a HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
