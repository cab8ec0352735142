# Tests of the project as a whole: its layout, its compile-time errors, and its use from another project.
add_test(NAME project-includes
         COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DWORK=${CMAKE_CURRENT_BINARY_DIR}
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/includes.cmake)
add_test(NAME project-includes-refusals
         COMMAND ${CMAKE_COMMAND} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/wrong_includes
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/includes_refusals.cmake)

add_test(NAME project-misuse
         COMMAND ${CMAKE_COMMAND} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/misuse.cpp.in -DFLAGS=-I${PROJECT_SOURCE_DIR}/include
                 -DCOMPILER=${CMAKE_CXX_COMPILER} -DCOMPILER_ID=${CMAKE_CXX_COMPILER_ID}
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/misuse.cmake)

add_executable(lamina-test-saver saver.cpp)
lamina_configure_test(lamina-test-saver)

set(ways installed fetched)
if(EXISTS /etc/debian_version)
  list(APPEND ways deb)
endif()
foreach(way IN LISTS ways)
  add_test(NAME project-${way}
           COMMAND ${CMAKE_COMMAND} -DWAY=${way} -DROOT=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
                   -DCONFIG=$<CONFIG> -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER}
                   "-DFLAGS=${CMAKE_CXX_FLAGS}" -DLAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}
                   -DSAVER=$<TARGET_FILE:lamina-test-saver> -DHAS_LLVM=${lamina_has_llvm}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/use_from_outside.cmake)
endforeach()
set_tests_properties(project-fetched PROPERTIES LABELS long COST 1000)  # It builds the library again.
if("deb" IN_LIST ways)
  set_tests_properties(project-deb PROPERTIES LABELS long)
endif()

# Never built here: it puts the files in the compilation database, for the linter.
add_library(lamina_user_program OBJECT EXCLUDE_FROM_ALL user/load.cpp user/main.cpp)
target_link_libraries(lamina_user_program PRIVATE lamina::lamina Eigen3::Eigen)
