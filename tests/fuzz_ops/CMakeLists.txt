add_executable(lamina-fuzz-ops extremes.cpp main.cpp rows.cpp small_memory.cpp stack.cpp trial.cpp)
lamina_configure_test(lamina-fuzz-ops JOINED)
target_link_libraries(lamina-fuzz-ops PRIVATE lamina_laws)
add_test(NAME fuzz-ops COMMAND lamina-fuzz-ops --count 6000)
