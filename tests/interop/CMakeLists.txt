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
