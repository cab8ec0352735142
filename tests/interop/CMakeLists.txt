# What must not compile on Real, with the Eigen in these folders.
function(lamina_add_eigen_misuse_test name)
  set(flags -I${PROJECT_SOURCE_DIR}/include)
  foreach(folder IN LISTS ARGN)
    list(APPEND flags -isystem${folder})
  endforeach()
  add_test(NAME ${name}
           COMMAND ${CMAKE_COMMAND} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/eigen_misuse.cpp.in "-DFLAGS=${flags}"
                   -DCOMPILER=${CMAKE_CXX_COMPILER} -DCOMPILER_ID=${CMAKE_CXX_COMPILER_ID}
                   -P ${PROJECT_SOURCE_DIR}/tests/project/misuse.cmake)
endfunction()

get_target_property(eigen_folders Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
lamina_add_eigen_misuse_test(interop-eigen_misuse ${eigen_folders})

# No Eigen type reaches the library, so the same one serves a program with another Eigen.
set(LAMINA_OTHER_EIGEN "" CACHE PATH "The include folder of a second Eigen, with which the Eigen tests run again")
if(NOT LAMINA_OTHER_EIGEN)
  return()
endif()

add_custom_target(lamina_other_eigen_tests)
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS eigen*_test.cpp)
foreach(source IN LISTS sources)
  string(REGEX REPLACE "(.*)_test.cpp" "interop-other-\\1" name ${source})
  add_executable(test-${name} ${source})
  lamina_configure_test(test-${name})
  target_include_directories(test-${name} SYSTEM BEFORE PRIVATE ${LAMINA_OTHER_EIGEN})
  target_link_libraries(test-${name} PRIVATE lamina_test_main)
  add_dependencies(lamina_other_eigen_tests test-${name})
  add_test(NAME ${name} COMMAND test-${name})
  set_property(TEST ${name} APPEND PROPERTY LABELS other-eigen)
endforeach()
lamina_add_eigen_misuse_test(interop-other-eigen_misuse ${LAMINA_OTHER_EIGEN})
set_property(TEST interop-other-eigen_misuse APPEND PROPERTY LABELS other-eigen)
