file(GLOB workload_sources CONFIGURE_DEPENDS workloads/*.cpp)
add_executable(lamina-bench bench.cpp ${workload_sources})
lamina_join_sources(lamina-bench)
add_executable(lamina-op-bench op_bench.cpp)
add_executable(lamina-scaling scaling.cpp)

foreach(target lamina-bench lamina-op-bench lamina-scaling)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE lamina::lamina Eigen3::Eigen)
  lamina_enable_warnings(${target})
endforeach()
set_source_files_properties(workloads/on_eigen.cpp PROPERTIES COMPILE_OPTIONS -O0)  # It only runs to be recorded.
