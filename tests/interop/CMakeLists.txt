# No Eigen type reaches the library, so the same one serves a program with another Eigen.
set(LAMINA_OTHER_EIGEN "" CACHE PATH "The include folder of an Eigen for the Eigen tests, in place of the one found")
if(LAMINA_OTHER_EIGEN)
  set(eigen_folders ${LAMINA_OTHER_EIGEN})
  file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS eigen*_test.cpp)
  foreach(source IN LISTS sources)
    string(REPLACE _test.cpp "" name ${source})
    target_include_directories(test-interop-${name} SYSTEM BEFORE PRIVATE ${LAMINA_OTHER_EIGEN})
  endforeach()
else()
  get_target_property(eigen_folders Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
endif()

# What must not compile on Real.
list(TRANSFORM eigen_folders PREPEND -isystem OUTPUT_VARIABLE flags)
add_test(NAME interop-eigen_misuse
         COMMAND ${CMAKE_COMMAND} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/eigen_misuse.cpp.in -DASSERTS_IN_CLASSES=ON
                 "-DFLAGS=-I${PROJECT_SOURCE_DIR}/include;${flags}" -DCOMPILER=${CMAKE_CXX_COMPILER}
                 -DCOMPILER_ID=${CMAKE_CXX_COMPILER_ID} -P ${PROJECT_SOURCE_DIR}/tests/project/misuse.cmake)
set_property(TEST interop-eigen_misuse PROPERTY LABELS unit)

if(LAMINA_DLPACK_INCLUDE)
  target_include_directories(test-interop-dlpack SYSTEM PRIVATE ${LAMINA_DLPACK_INCLUDE})
endif()

# .ci/run makes the first of these, and ./dev sweep the second.
set(LAMINA_NUMPY_PYTHON "$ENV{LAMINA_NUMPY_PYTHON}" CACHE FILEPATH "A Python with NumPy and safetensors, for the tests")
set(LAMINA_TORCH_PYTHON "" CACHE FILEPATH "One with PyTorch too")
if(LAMINA_DLPACK_INCLUDE AND NOT lamina_is_sanitized)
  add_library(lamina_python_bridge MODULE python_bridge.cpp)
  target_include_directories(lamina_python_bridge SYSTEM PRIVATE ${LAMINA_DLPACK_INCLUDE})
  target_link_libraries(lamina_python_bridge PRIVATE lamina::lamina)
  target_compile_options(lamina_python_bridge PRIVATE -O0)
  lamina_enable_warnings(lamina_python_bridge)
  foreach(library numpy torch)
    string(TOUPPER ${library} name)
    if(LAMINA_${name}_PYTHON)
      add_test(NAME interop-${library} COMMAND ${LAMINA_${name}_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/python_peers.py
                                               $<TARGET_FILE:lamina_python_bridge> ${library})
    endif()
  endforeach()
  if(LAMINA_TORCH_PYTHON)
    set_property(TEST interop-torch PROPERTY LABELS long)
  endif()
endif()
