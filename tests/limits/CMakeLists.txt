add_library(lamina_test_hosts STATIC hosts.cpp)
lamina_configure_test(lamina_test_hosts)

foreach(name IN ITEMS depth exceptions memory)
  target_link_libraries(test-limits-${name} PRIVATE lamina_test_hosts)
endforeach()
target_link_libraries(test-limits-size PRIVATE lamina_laws)
target_link_libraries(test-limits-memory PRIVATE ${CMAKE_DL_LIBS})
