find_package(Catch2 REQUIRED)
find_package(Threads REQUIRED)

# The library does the work, so the tests are built without optimisation, which is far quicker.
function(lamina_configure_test target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE lamina::lamina Catch2::Catch2 Eigen3::Eigen Threads::Threads)
  target_compile_options(${target} PRIVATE -O0)
  lamina_enable_warnings(${target})
endfunction()

add_library(lamina_test_main OBJECT support/main.cpp)
lamina_configure_test(lamina_test_main)

# Each <folder>/<name>_test.cpp is the program test-<folder>-<name>.
file(GLOB test_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */*_test.cpp)
foreach(source IN LISTS test_sources)
  string(REGEX REPLACE "(.*)/(.*)_test.cpp" "\\1-\\2" name ${source})
  add_executable(test-${name} ${source})
  lamina_configure_test(test-${name})
  target_link_libraries(test-${name} PRIVATE lamina_test_main)
  add_test(NAME ${name} COMMAND test-${name})
endforeach()

add_subdirectory(calls)
add_subdirectory(conformance)
add_subdirectory(laws)
add_subdirectory(project)
add_subdirectory(transforms)
add_subdirectory(cpu)
add_subdirectory(compiler)
