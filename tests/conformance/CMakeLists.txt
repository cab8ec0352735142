find_package(nlohmann_json REQUIRED)

add_library(lamina_conformance STATIC case.cpp other_examples.cpp replay.cpp runner.cpp)
lamina_configure_test(lamina_conformance JOINED)
target_link_libraries(lamina_conformance PRIVATE lamina_test_calls nlohmann_json::nlohmann_json)

add_executable(lamina-conformance main.cpp)
lamina_configure_test(lamina-conformance)
target_link_libraries(lamina-conformance PRIVATE lamina_conformance)
target_link_libraries(test-conformance-runner PRIVATE lamina_conformance)

get_filename_component(default_corpus ${PROJECT_SOURCE_DIR}/../shared/conformance ABSOLUTE)
if(NOT IS_DIRECTORY ${default_corpus})
  set(default_corpus "")
endif()
set(LAMINA_CONFORMANCE_DIR "${default_corpus}" CACHE PATH "A folder of cases for CTest to replay, or empty")
if(LAMINA_CONFORMANCE_DIR)
  add_test(NAME conformance COMMAND lamina-conformance ${LAMINA_CONFORMANCE_DIR})
  set_property(TEST conformance PROPERTY COST 200)
  if(IS_DIRECTORY ${LAMINA_CONFORMANCE_DIR}-extended)  # Its other ops, and complex numbers, are not built.
    add_test(NAME conformance-extended
             COMMAND lamina-conformance ${LAMINA_CONFORMANCE_DIR}-extended linalg.matrix_sqrt linalg.matrix_log)
  endif()
endif()
