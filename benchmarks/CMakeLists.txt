file(GLOB workload_sources CONFIGURE_DEPENDS workloads/*.cpp)
add_executable(lamina-bench bench.cpp ${workload_sources})
add_executable(lamina-op-bench op_bench.cpp)

foreach(target lamina-bench lamina-op-bench)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE lamina::lamina)
  lamina_enable_warnings(${target})
endforeach()
