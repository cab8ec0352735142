find_package(rapidcheck REQUIRED)

add_library(lamina_laws STATIC agreement.cpp degenerate_law.cpp derivative_laws.cpp draw.cpp property.cpp shipping_laws.cpp
                               spoil.cpp subject.cpp table.cpp table_complex.cpp table_elementwise.cpp table_indexing.cpp
                               table_linalg.cpp table_nn.cpp table_reduction.cpp table_shape.cpp table_special.cpp
                               table_statistics.cpp taylor_laws.cpp value_laws.cpp)
lamina_configure_test(lamina_laws JOINED)
target_link_libraries(lamina_laws PRIVATE rapidcheck fmt::fmt nlohmann_json::nlohmann_json PUBLIC lamina_test_calls)

target_link_libraries(test-laws-ops PRIVATE lamina_laws)
target_compile_definitions(test-laws-ops PRIVATE LAMINA_OP_HEADERS="${PROJECT_SOURCE_DIR}/include/lamina/ops")
