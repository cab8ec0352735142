# The code of every page of the manual is extracted, compiled and run.
add_library(lamina_manual STATIC page.cpp run.cpp)
add_executable(lamina-manual-extract extract.cpp)
foreach(target IN ITEMS lamina_manual lamina-manual-extract)  # Without lamina, so that extracting need not wait for it.
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -O0)
  lamina_enable_warnings(${target})
endforeach()
target_compile_definitions(lamina_manual PRIVATE LAMINA_C_COMPILER="${LAMINA_C_COMPILER}")
target_link_libraries(lamina-manual-extract PRIVATE lamina_manual)

target_link_libraries(test-manual-pages PRIVATE lamina_manual lamina_test_calls)
target_compile_definitions(test-manual-pages PRIVATE LAMINA_ROOT="${PROJECT_SOURCE_DIR}")

file(GLOB_RECURSE pages_left RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)

# Makes the program manual-<name> of some pages. Those that share their headers share a program, to parse them once.
function(lamina_add_pages name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE paths)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  add_custom_command(OUTPUT ${source} COMMAND lamina-manual-extract ${source} ${ARGN}
                     WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DEPENDS lamina-manual-extract ${paths} VERBATIM)
  add_executable(manual-${name} ${source})
  lamina_configure_test(manual-${name} OWN_HEADERS)
  target_link_libraries(manual-${name} PRIVATE lamina_manual)
  # A page reuses short names, and names results that it does not use. Nor is its code for the linter.
  target_compile_options(manual-${name} PRIVATE -Wno-shadow -Wno-unused-variable -Wno-unused-but-set-variable)
  set_target_properties(manual-${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME manual-${name} COMMAND manual-${name})
  list(REMOVE_ITEM pages_left ${ARGN})
  set(pages_left ${pages_left} PARENT_SCOPE)
endfunction()

lamina_add_pages(interop docs/ceres.md docs/eigen.md docs/kernels.md docs/robotics.md docs/scalar-code.md docs/sparse.md)
if(TARGET test-interop-lie_groups)
  target_include_directories(manual-interop SYSTEM PRIVATE ${LAMINA_ROBOTICS})
else()
  target_compile_definitions(manual-interop PRIVATE WITHOUT_SOPHUS)
endif()
target_link_libraries(manual-interop PRIVATE $<TARGET_NAME_IF_EXISTS:Ceres::ceres>
                                             $<TARGET_NAME_IF_EXISTS:PkgConfig::ipopt>)
target_compile_definitions(manual-interop PRIVATE $<$<NOT:$<TARGET_EXISTS:Ceres::ceres>>:WITHOUT_CERES>
                                                  $<$<NOT:$<TARGET_EXISTS:PkgConfig::ipopt>>:WITHOUT_IPOPT>)

lamina_add_pages(internals docs/architecture.md docs/compiler.md docs/testing.md)
target_link_libraries(manual-internals PRIVATE lamina_laws fmt::fmt)

if(TARGET lamina::mpi)
  lamina_add_pages(mpi docs/mpi.md)
  target_link_libraries(manual-mpi PRIVATE lamina::mpi)
endif()
list(REMOVE_ITEM pages_left docs/mpi.md)

lamina_add_pages(core README.md ${pages_left})
