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
