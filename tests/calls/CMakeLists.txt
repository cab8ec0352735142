# What lamina-conformance and the laws share: ops as data, transforms on lists of tensors, and comparisons.
add_library(lamina_test_calls STATIC call.cpp expect.cpp free_signs.cpp registry.cpp transformed.cpp)
lamina_configure_test(lamina_test_calls JOINED)
include(declared_ops.cmake)
target_include_directories(lamina_test_calls PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
