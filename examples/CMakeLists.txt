# Each <name>.cpp or <name>/main.cpp is the program example-<name>. It checks its own result, so it is also a test.
function(lamina_add_example name source)
  add_executable(example-${name} ${source})
  target_link_libraries(example-${name} PRIVATE lamina::lamina)
  lamina_enable_warnings(example-${name})
  add_test(NAME example-${name} COMMAND example-${name} ${ARGN})
endfunction()

file(GLOB example_sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS example_sources)
  get_filename_component(name ${source} NAME_WE)
  lamina_add_example(${name} ${source})
endforeach()

lamina_add_example(nist_fit nist_fit/main.cpp ${CMAKE_CURRENT_SOURCE_DIR}/nist_fit/made_up.dat)

set(LAMINA_NIST_DIR ${PROJECT_SOURCE_DIR}/../shared/nist CACHE PATH "NIST's nonlinear regression files, if at hand")
file(GLOB nist_files ${LAMINA_NIST_DIR}/*.dat)
if(nist_files)
  add_test(NAME example-nist_fit-reference COMMAND example-nist_fit ${nist_files})
endif()

# One program writes the filter's model as C, and the example is linked with that.
enable_language(C)
add_executable(example-kalman_filter-export kalman_filter/export.cpp)
target_link_libraries(example-kalman_filter-export PRIVATE lamina::lamina Eigen3::Eigen)
lamina_enable_warnings(example-kalman_filter-export)
add_custom_command(OUTPUT vehicle_step.c vehicle_step.h COMMAND example-kalman_filter-export
                   DEPENDS example-kalman_filter-export)
lamina_add_example(kalman_filter kalman_filter/main.cpp)
target_sources(example-kalman_filter PRIVATE kalman_filter/run_exported.c vehicle_step.c)
target_include_directories(example-kalman_filter PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(example-kalman_filter PRIVATE Eigen3::Eigen)
set_source_files_properties(kalman_filter/export.cpp kalman_filter/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

lamina_add_example(bent_beam bent_beam/main.cpp bent_beam.svg)
target_link_libraries(example-bent_beam PRIVATE Eigen3::Eigen)
target_compile_options(example-bent_beam PRIVATE $<$<CONFIG:Release>:-O1>)

if(TARGET lamina::mpi)
  lamina_add_example(split_fit split_fit/main.cpp)
  target_link_libraries(example-split_fit PRIVATE lamina::mpi)
  lamina_add_mpi_test(example-split_fit-3 3 example-split_fit)
endif()

find_package(Ceres 2.1 QUIET)
if(Ceres_FOUND)
  lamina_add_example(bundle_adjustment bundle_adjustment/main.cpp)
  target_link_libraries(example-bundle_adjustment PRIVATE Ceres::ceres)
  target_compile_options(example-bundle_adjustment PRIVATE $<$<CONFIG:Release>:-O3>)  # Jets need it to be at their best.
  add_test(NAME example-bundle_adjustment-file
           COMMAND example-bundle_adjustment ${CMAKE_CURRENT_SOURCE_DIR}/bundle_adjustment/made_up.txt)
else()
  message(STATUS "lamina: Ceres Solver 2.1 was not found, so its example and its tests are left out")
endif()

if(ipopt_FOUND)
  lamina_add_example(cart_pole cart_pole/main.cpp)
  target_link_libraries(example-cart_pole PRIVATE PkgConfig::ipopt)
  # Ipopt only prints the verdict of its derivative test.
  set_tests_properties(example-cart_pole PROPERTIES PASS_REGULAR_EXPRESSION
                                                    "No errors detected by derivative checker.*both swing-ups work")
else()
  message(STATUS "lamina: Ipopt was not found, so its example and its tests are left out")
endif()
