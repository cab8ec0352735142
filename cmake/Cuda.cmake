# The CUDA back end is always in the library, but for its driver: a library of its own, which alone needs the toolkit.

# Device code is compiled at run time, so each .cuh file becomes a string literal. The headers of src/scalar that it
# includes are pasted in, without includes of their own.
file(GLOB device_code CONFIGURE_DEPENDS src/compiler/cuda/*.cuh src/cuda/device/*.cuh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${device_code})
foreach(path IN LISTS device_code)
  get_filename_component(stem ${path} NAME_WE)
  file(READ ${path} code)
  while(code MATCHES "#include \"(src/scalar/[^\"]+)\"")
    set(header ${CMAKE_MATCH_1})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(READ ${header} pasted)
    string(REGEX REPLACE "#(include|pragma once)[^\n]*" "" pasted "${pasted}")
    string(REPLACE "#include \"${header}\"" "${pasted}" code "${code}")
  endwhile()
  file(CONFIGURE OUTPUT generated/cuda/${stem}.inc CONTENT "R\"cuda(@code@)cuda\"\n" @ONLY)
endforeach()

set(lamina_has_cuda false)
set(driver_name "")
if(LAMINA_CUDA)
  find_package(CUDAToolkit 13 QUIET)
  if(CUDAToolkit_NVCC_EXECUTABLE AND TARGET CUDA::nvrtc AND TARGET CUDA::cublas AND TARGET CUDA::cusolver AND TARGET CUDA::cufft)
    set(lamina_has_cuda true)
    set(driver_name ${CMAKE_SHARED_MODULE_PREFIX}lamina-cuda-${PROJECT_VERSION}${CMAKE_SHARED_MODULE_SUFFIX})
  elseif(NOT LAMINA_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "LAMINA_CUDA is on, but CUDA 13 with nvcc, NVRTC, cuBLAS, cuSOLVER and cuFFT was not found; set CUDAToolkit_ROOT")
  endif()
endif()
message(STATUS "lamina: CUDA back end: ${lamina_has_cuda}")
set_source_files_properties(src/cuda/devices.cpp PROPERTIES COMPILE_DEFINITIONS LAMINA_CUDA_DRIVER_NAME="${driver_name}")
if(NOT lamina_has_cuda)
  return()
endif()

# One file needs nvcc, which is not worth enabling the language in the user's project. Other GPUs get its PTX.
set(LAMINA_CUDA_ARCHITECTURES 90 CACHE STRING "The GPUs, such as 80;90, for which CUB's sort is compiled ahead of time")
set(architectures -gencode=arch=compute_75,code=compute_75)
foreach(architecture IN LISTS LAMINA_CUDA_ARCHITECTURES)
  list(APPEND architectures -gencode=arch=compute_${architecture},code=sm_${architecture})
endforeach()
set(toolkit ${PROJECT_SOURCE_DIR}/src/cuda/toolkit)
add_custom_command(OUTPUT lamina_sort.o
                   COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER}
                           -std=c++20 -O2 ${architectures} -Xcompiler=-fPIC,-fvisibility=hidden -I${PROJECT_SOURCE_DIR}
                           -c ${toolkit}/sort.cu -o lamina_sort.o
                   DEPENDS ${toolkit}/sort.cu ${toolkit}/toolkit.hpp VERBATIM)

function(lamina_configure_cuda_driver target)
  lamina_configure_component(${target})
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endfunction()

# The tests link these same objects to stand-ins for NVIDIA's libraries.
add_library(lamina_cuda_calls OBJECT ${toolkit}/runtime.cpp ${toolkit}/linalg.cpp ${toolkit}/contexts.cpp
                                     ${toolkit}/fourier.cpp ${toolkit}/graphs.cpp)
add_library(lamina_cuda_nvrtc OBJECT ${toolkit}/nvrtc.cpp)
lamina_configure_cuda_driver(lamina_cuda_calls)
lamina_configure_cuda_driver(lamina_cuda_nvrtc)

add_library(lamina_cuda MODULE ${PROJECT_BINARY_DIR}/lamina_sort.o)
target_link_libraries(lamina_cuda PRIVATE lamina_cuda_calls lamina_cuda_nvrtc CUDA::cudart CUDA::nvrtc CUDA::cublas
                                          CUDA::cusolver CUDA::cufft ${CMAKE_DL_LIBS})
if(NOT lamina_is_sanitized)  # Clang leaves a sanitizer's functions to the program.
  target_link_options(lamina_cuda PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(lamina_cuda PROPERTIES OUTPUT_NAME lamina-cuda-${PROJECT_VERSION} LINKER_LANGUAGE CXX
                                             INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(lamina lamina_cuda)
install(TARGETS lamina_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT lamina-cuda)
