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
find_package(Ceres 2.1 QUIET)
if(NOT Ceres_FOUND)
  list(REMOVE_ITEM test_sources interop/ceres_test.cpp)
endif()
foreach(source IN LISTS test_sources)
  string(REGEX REPLACE "(.*)/(.*)_test.cpp" "\\1-\\2" name ${source})
  add_executable(test-${name} ${source})
  lamina_configure_test(test-${name})
  target_link_libraries(test-${name} PRIVATE lamina_test_main)
  add_test(NAME ${name} COMMAND test-${name})
endforeach()
if(Ceres_FOUND)
  target_link_libraries(test-interop-ceres PRIVATE Ceres::ceres)
endif()

add_subdirectory(calls)
add_subdirectory(conformance)
add_subdirectory(interop)
add_subdirectory(laws)
add_subdirectory(limits)
add_subdirectory(fuzz_ops)
add_subdirectory(project)
add_subdirectory(transforms)
add_subdirectory(cpu)
add_subdirectory(compiler)
add_subdirectory(sparse)
add_subdirectory(manual)
if(lamina_has_cuda)
  add_subdirectory(cuda)
endif()

# These count or cap memory, which a sanitizer manages in its own way.
set_property(TEST compiler-allocation limits-memory transforms-memory APPEND PROPERTY LABELS unsanitized)

# Under AddressSanitizer, exceptions take many minutes to unwind its deep stacks.
set_property(TEST limits-depth APPEND PROPERTY LABELS unsanitized)

# These start threads, or give kernels enough work to.
set(threaded_tests threads-sharing compiler-fusion compiler-kernel core-tensor cpu-elementwise cpu-layout cpu-reduction
                   ops-indexing ops-linalg_orthogonal ops-linalg_systems ops-products sparse-derivatives
                   limits-exceptions transforms-derivatives transforms-jit)
if(Ceres_FOUND)
  list(APPEND threaded_tests interop-ceres)
endif()
set_property(TEST ${threaded_tests} APPEND PROPERTY LABELS threads)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")  # Archer tells ThreadSanitizer of OpenMP's barriers.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libarcher.so OUTPUT_VARIABLE archer
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  set_property(TEST ${threaded_tests} APPEND PROPERTY ENVIRONMENT OMP_TOOL_LIBRARIES=${archer})
endif()
list(TRANSFORM threaded_tests PREPEND test-)
add_custom_target(lamina_threaded_tests)
add_dependencies(lamina_threaded_tests ${threaded_tests})
