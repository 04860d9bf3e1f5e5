# Turns the CUDA language on where there is a toolkit, and sets NBODY_HAVE_CUDA.
# For a quick build, name one architecture: -DCMAKE_CUDA_ARCHITECTURES=90-real.
find_program(NVCC nvcc PATHS ENV CUDA_PATH PATH_SUFFIXES bin)
if(NOT NBODY_CUDA OR NOT (NVCC OR CMAKE_CUDA_COMPILER OR DEFINED ENV{CUDACXX}))
  message(STATUS "Building without the CUDA back end")
  return()
endif()

# An nvcc that refuses the project's GCC, as 13.0 does, gets the system's. If that fails too, so does the build.
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  unset(CMAKE_CUDA_COMPILER)
  unset(CMAKE_CUDA_COMPILER CACHE)
  if(NOT CMAKE_CUDA_HOST_COMPILER)
    set(CMAKE_CUDA_HOST_COMPILER /usr/bin/g++)
  endif()
endif()

set(architectures_chosen ${CMAKE_CUDA_ARCHITECTURES} $ENV{CUDAARCHS})
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13.0)
  message(FATAL_ERROR "The CUDA back end needs CUDA 13.0 or later. -DNBODY_CUDA=OFF builds for the CPU alone.")
endif()
if(NOT architectures_chosen)
  # Machine code for Turing to Hopper (sm_89 runs sm_86's), and PTX that the driver compiles for newer GPUs.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 90 CACHE STRING "CUDA architectures" FORCE)
endif()
if(CMAKE_CUDA_ARCHITECTURES MATCHES ";")
  add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--threads=4>)
endif()
set(CMAKE_CUDA_STANDARD 20) # the newest that CUDA 13.0 has
set(NBODY_HAVE_CUDA ON)

# nvcc's host compiler may be an older GCC than the project's. The project's links, and with its own libraries.
set(CMAKE_CUDA_LINKER_PREFERENCE_PROPAGATES OFF)
set(CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES ${CMAKE_CUDA_HOST_IMPLICIT_LINK_DIRECTORIES})
set(CMAKE_CUDA_IMPLICIT_LINK_LIBRARIES -l:libstdc++.a)

# Multiply-adds are fused only where the source says so, so that every kernel that inlines a function rounds alike.
set(cuda_options -fmad=false -lineinfo -Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${cuda_options}>")
