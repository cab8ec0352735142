find_package(Catch2 REQUIRED)
find_package(Threads REQUIRED)

# CTest runs this script first, so every test of every folder inherits the variables, and the compiler verifies its stages.
# They share a disk cache, which is not the user's.
file(CONFIGURE OUTPUT environment.cmake
     CONTENT "set(ENV{LAMINA_VERIFY} 1)\nset(ENV{LAMINA_CACHE} \"@CMAKE_CURRENT_BINARY_DIR@/cache\")\n" @ONLY)
set_property(DIRECTORY ${PROJECT_SOURCE_DIR} APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/environment.cmake)

# The library does the work, so the tests are built without optimisation, which is far quicker. So is sharing one
# precompiled header, and joining the sources of a target.
function(lamina_configure_test target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE lamina::lamina Catch2::Catch2 Eigen3::Eigen Threads::Threads)
  target_compile_options(${target} PRIVATE -O0)
  lamina_enable_warnings(${target})
  if(NOT "OWN_HEADERS" IN_LIST ARGN)
    target_precompile_headers(${target} REUSE_FROM lamina_test_headers)
  endif()
  if("JOINED" IN_LIST ARGN)
    lamina_join_sources(${target})
  endif()
endfunction()

file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(lamina_test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
lamina_configure_test(lamina_test_headers OWN_HEADERS)
lamina_precompile_headers(lamina_test_headers support/precompiled.hpp)

add_library(lamina_test_main OBJECT support/main.cpp)
lamina_configure_test(lamina_test_main OWN_HEADERS)

# Each <folder>/<name>_test.cpp is the program test-<folder>-<name>.
file(GLOB test_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */*_test.cpp)
find_package(Ceres 2.1 QUIET)
if(NOT Ceres_FOUND)
  list(REMOVE_ITEM test_sources interop/ceres_test.cpp interop/jets_test.cpp)
endif()
find_path(LAMINA_ROBOTICS pinocchio/fwd.hpp HINTS ENV LAMINA_ROBOTICS
          DOC "An include folder with Pinocchio 3, Boost, Sophus and manif")
if(NOT EXISTS ${LAMINA_ROBOTICS}/sophus OR NOT EXISTS ${LAMINA_ROBOTICS}/manif)
  list(REMOVE_ITEM test_sources interop/pinocchio_test.cpp interop/lie_groups_test.cpp)
endif()
if(CMAKE_CROSSCOMPILING)
  list(REMOVE_ITEM test_sources manual/pages_test.cpp)
endif()
find_path(LAMINA_DLPACK_INCLUDE dlpack/dlpack.h)
if(NOT LAMINA_DLPACK_INCLUDE)
  list(REMOVE_ITEM test_sources interop/dlpack_test.cpp)
endif()
# Under the sanitizers these take too long for CI.
set(long_when_sanitized compiler-arithmetic compiler-export_c compiler-fusion compiler-passes cpu-elementwise cpu-reduction
                        interop-ceres interop-eigen_pivoting interop-jets interop-lie_groups interop-pinocchio laws-ops
                        limits-size ops-convolution ops-linalg_orthogonal ops-linalg_systems ops-masks
                        ops-reduction_derivatives shipping-debug sparse-assembly sparse-derivatives sparse-ops sparse-programs
                        transforms-branches transforms-complex_programs transforms-control_flow transforms-control_laws
                        transforms-custom_rules transforms-jacobian_choice transforms-odeint transforms-scaling
                        transforms-spectral transforms-tape)
# The first three count or cap memory, which a sanitizer manages in its own way. Under AddressSanitizer, exceptions take
# many minutes to unwind the deep stacks of the last.
set(unsanitized compiler-allocation limits-memory transforms-memory limits-depth)
add_custom_target(lamina_unit_tests)
foreach(source IN LISTS test_sources)
  string(REGEX REPLACE "(.*)/(.*)_test.cpp" "\\1-\\2" name ${source})
  add_executable(test-${name} ${source})
  lamina_configure_test(test-${name})
  target_link_libraries(test-${name} PRIVATE lamina_test_main)
  add_test(NAME ${name} COMMAND test-${name})
  if(NOT name IN_LIST long_when_sanitized AND NOT name IN_LIST unsanitized)
    set_property(TEST ${name} PROPERTY LABELS unit)
    add_dependencies(lamina_unit_tests test-${name})
  endif()
endforeach()
if(TARGET test-interop-pinocchio)
  foreach(target test-interop-pinocchio test-interop-lie_groups)
    target_include_directories(${target} SYSTEM PRIVATE ${LAMINA_ROBOTICS})
  endforeach()
  # Its joints are a Boost variant of more types than that takes by default, of which the test has a few.
  target_compile_definitions(test-interop-pinocchio PRIVATE BOOST_MPL_LIMIT_LIST_SIZE=30 BOOST_MPL_LIMIT_VECTOR_SIZE=30
                                                            BOOST_VARIANT_USE_RELAXED_GET_BY_DEFAULT)
  set_target_properties(test-interop-pinocchio PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endif()
if(Ceres_FOUND)
  target_include_directories(test-interop-jets SYSTEM PRIVATE $<TARGET_PROPERTY:Ceres::ceres,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(test-interop-ceres PRIVATE Ceres::ceres)
  set_target_properties(test-interop-ceres PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)  # glog's CHECK must come first.
endif()

add_subdirectory(calls)
add_subdirectory(conformance)
add_subdirectory(interop)
add_subdirectory(laws)
add_subdirectory(limits)
add_subdirectory(fuzz_ops)
add_subdirectory(transforms)
add_subdirectory(cpu)
add_subdirectory(compiler)
add_subdirectory(shipping)
add_subdirectory(sparse)
if(NOT CMAKE_CROSSCOMPILING)  # These build programs as they run, and start them.
  add_subdirectory(project)
  add_subdirectory(manual)
endif()
if(TARGET lamina::mpi)
  add_subdirectory(mpi)
endif()
if(lamina_has_cuda)
  add_subdirectory(cuda)
endif()

set_property(TEST laws-ops transforms-control_laws PROPERTY COST 100)  # The long ones start first.

# The same draws as above, with other seeds and many more cases.
add_test(NAME long-laws COMMAND test-laws-ops)
add_test(NAME long-control-laws COMMAND test-transforms-control_laws)
add_test(NAME long-random-programs COMMAND lamina-random-programs --seed 2000 --count 3000)
add_test(NAME long-fuzz-ops COMMAND lamina-fuzz-ops --seed 6000 --count 66000)
set_property(TEST long-laws PROPERTY ENVIRONMENT "RC_PARAMS=seed=2 max_success=25")
set_property(TEST long-control-laws PROPERTY ENVIRONMENT "RC_PARAMS=seed=2 max_success=8")
set_property(TEST long-laws long-control-laws long-random-programs long-fuzz-ops PROPERTY LABELS long)

set_property(TEST ${unsanitized} APPEND PROPERTY LABELS unsanitized)

# QEMU ignores a cap on memory, and its own memory counts as the program's.
set_property(TEST limits-memory transforms-memory APPEND PROPERTY LABELS unemulated)

# These start threads, or give kernels enough work to.
set(threaded_tests threads-sharing compiler-fusion compiler-kernel compiler-passes core-tensor cpu-elementwise cpu-layout
                   cpu-reduction ops-indexing ops-linalg_orthogonal ops-linalg_systems ops-products sparse-derivatives
                   limits-exceptions transforms-derivatives transforms-jit transforms-tape)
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
