find_program(LAMINA_C_COMPILER NAMES cc gcc clang REQUIRED DOC "The compiler that the tests build exported C with")

add_library(lamina_test_compiler STATIC c_module.cpp guarded_memory.cpp)
lamina_configure_test(lamina_test_compiler)
target_compile_definitions(lamina_test_compiler PRIVATE LAMINA_C_COMPILER="${LAMINA_C_COMPILER}")
target_link_libraries(lamina_test_compiler PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(test-compiler-export_c PRIVATE lamina_test_compiler)
target_link_libraries(test-ops-fourier PRIVATE lamina_test_compiler)

target_sources(test-compiler-passes PRIVATE sorted_sweeps.cpp updates.cpp verifiers.cpp wavefronts.cpp)
lamina_join_sources(test-compiler-passes)

add_library(lamina_test_programs STATIC random/generator.cpp random/ops.cpp random/transforms.cpp)
lamina_configure_test(lamina_test_programs JOINED)
target_link_libraries(lamina_test_programs PRIVATE fmt::fmt)

add_executable(lamina-random-programs random/gpu.cpp random/main.cpp random/reference.cpp)
lamina_configure_test(lamina-random-programs JOINED)
target_link_libraries(lamina-random-programs PRIVATE lamina_test_compiler lamina_test_programs fmt::fmt)
add_test(NAME compiler-random-programs COMMAND lamina-random-programs --count 400)
add_test(NAME compiler-random-programs-in-c COMMAND lamina-random-programs --seed 1000 --count 60 --export-c)

# A benchmark, which is here because it draws the same programs.
add_executable(lamina-sweep random/sweep.cpp)
lamina_configure_test(lamina-sweep)
target_link_libraries(lamina-sweep PRIVATE lamina_test_programs fmt::fmt)
