# test-cuda needs a GPU, and `./dev gpu` gives it one. CTest gives it a driver whose NVIDIA libraries are stand-ins.
set(workloads bundle_adjustment elasticity ensemble gaussian_mixture lenet lennard_jones networks oscillators robots)
list(TRANSFORM workloads REPLACE ".+" "${PROJECT_SOURCE_DIR}/benchmarks/workloads/\\0.cpp")
add_executable(test-cuda compiled.cpp devices.cpp functions.cpp kernels.cpp loops.cpp op_table.cpp workloads.cpp
                         workload_inputs.cpp ${workloads})
lamina_configure_test(test-cuda JOINED)
target_link_libraries(test-cuda PRIVATE lamina_test_main lamina_laws ${CMAKE_DL_LIBS})

find_program(LAMINA_KERNEL_COMPILER g++ REQUIRED)
execute_process(COMMAND ${LAMINA_KERNEL_COMPILER} -print-file-name=libasan.so OUTPUT_VARIABLE sanitizer
                OUTPUT_STRIP_TRAILING_WHITESPACE)
set(kernel_flags "-std=c++20 -w -pipe -ffp-contract=off -fno-exceptions -fno-rtti -fvisibility=hidden -fPIC -shared \
-nodefaultlibs -fsanitize=thread,bounds-strict -fsanitize-undefined-trap-on-error --param=tsan-distinguish-volatile=1 \
--param=tsan-instrument-func-entry-exit=0")
set(kernel_folder ${CMAKE_CURRENT_BINARY_DIR}/kernels)

add_library(lamina_cuda_stand_in MODULE stand_in/accesses.cpp stand_in/compiler.cpp stand_in/contexts.cpp
                                        stand_in/fourier.cpp stand_in/graphs.cpp stand_in/grid.cpp stand_in/linalg.cpp
                                        stand_in/runtime.cpp)
lamina_configure_cuda_driver(lamina_cuda_stand_in)
target_link_libraries(lamina_cuda_stand_in PRIVATE lamina_cuda_calls Eigen3::Eigen ${CMAKE_DL_LIBS})
target_compile_options(lamina_cuda_stand_in PRIVATE -O0)
set_property(SOURCE stand_in/accesses.cpp PROPERTY COMPILE_OPTIONS -O2)  # It runs at every access of a kernel.
target_compile_definitions(lamina_cuda_stand_in PRIVATE KERNEL_FOLDER="${kernel_folder}" HOST_FLAGS="${kernel_flags}"
                           HOST_COMPILER="${LAMINA_KERNEL_COMPILER}"
                           HOST_PRELUDE="${CMAKE_CURRENT_SOURCE_DIR}/stand_in/host_prelude.h")

set(environment LAMINA_CUDA_DRIVER=$<TARGET_FILE:lamina_cuda_stand_in> LAMINA_CACHE= OMP_NUM_THREADS=1)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  list(APPEND environment LD_PRELOAD=${sanitizer} ASAN_OPTIONS=detect_leaks=0)
endif()

add_test(NAME cuda-forget-sources COMMAND ${CMAKE_COMMAND} -E rm -rf ${kernel_folder}/sources)
set_tests_properties(cuda-forget-sources PROPERTIES LABELS cuda-host FIXTURES_SETUP cuda-fresh)

function(lamina_add_emulated_test name)
  add_test(NAME cuda-${name} COMMAND ${ARGN})
  set_tests_properties(cuda-${name} PROPERTIES LABELS cuda-host ENVIRONMENT "${environment}"
                                               FIXTURES_REQUIRED cuda-fresh FIXTURES_SETUP cuda-kernels)
endfunction()

foreach(part IN ITEMS compiled contexts devices functions kernels launches loops ops fused-ops workloads)
  lamina_add_emulated_test(${part} test-cuda [${part}])
endforeach()
lamina_add_emulated_test(manual manual-core)
lamina_add_emulated_test(random-programs lamina-random-programs --cuda --count 40)
lamina_add_emulated_test(laws ${CMAKE_COMMAND} -E env LAMINA_TEST_DEVICE=cuda RC_PARAMS=max_success=1
                         $<TARGET_FILE:test-laws-ops> "transforms refuse alike")
if(LAMINA_CONFORMANCE_DIR)  # Each case compiles a program of its own, so this is a sample.
  lamina_add_emulated_test(conformance lamina-conformance --device cuda ${LAMINA_CONFORMANCE_DIR} gather linalg.cholesky)
endif()

# These call the driver directly, with what no real GPU should get.
add_executable(test-cuda-stand-in libraries.cpp planted_faults.cpp)
lamina_configure_test(test-cuda-stand-in JOINED)
target_link_libraries(test-cuda-stand-in PRIVATE lamina_test_main lamina_laws ${CMAKE_DL_LIBS})
lamina_add_emulated_test(stand-in test-cuda-stand-in)

if(TARGET lamina-bench AND IS_DIRECTORY ${LAMINA_CONFORMANCE_DIR}/../bench AND NOT lamina_is_sanitized)
  set(scripts ${CMAKE_CURRENT_SOURCE_DIR}/pack)
  add_test(NAME cuda-assemble-pack COMMAND ${scripts}/assemble ${PROJECT_BINARY_DIR} ${LAMINA_CONFORMANCE_DIR}/.. gpu-pack)
  add_test(NAME cuda-pack COMMAND ${scripts}/check gpu-pack $<TARGET_FILE:lamina_cuda_stand_in>)
  set_tests_properties(cuda-assemble-pack PROPERTIES LABELS cuda-host FIXTURES_SETUP cuda-packed)
  set_tests_properties(cuda-pack PROPERTIES LABELS cuda-host FIXTURES_REQUIRED "cuda-fresh;cuda-packed"
                                            FIXTURES_SETUP cuda-kernels)
endif()

add_executable(test-cuda-nvrtc nvrtc.cpp)
lamina_configure_test(test-cuda-nvrtc)
target_link_libraries(test-cuda-nvrtc PRIVATE lamina_test_main lamina_cuda_nvrtc CUDA::nvrtc ${CMAKE_DL_LIBS})
target_link_options(test-cuda-nvrtc PRIVATE LINKER:--as-needed)  # CUDA::nvrtc brings libcuda, which only a GPU's driver has.
target_include_directories(test-cuda-nvrtc SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(test-cuda-nvrtc PRIVATE KERNEL_FOLDER="${kernel_folder}")
add_test(NAME cuda-nvrtc COMMAND test-cuda-nvrtc)
set_tests_properties(cuda-nvrtc PROPERTIES LABELS "cuda-host;long" FIXTURES_REQUIRED cuda-kernels)

# The stand-in again, with kernels that report their loads and stores to meter.cpp. Only the report builds it.
get_target_property(stand_in_sources lamina_cuda_stand_in SOURCES)
add_library(lamina_cuda_meter MODULE EXCLUDE_FROM_ALL ${stand_in_sources} stand_in/meter.cpp)
lamina_configure_cuda_driver(lamina_cuda_meter)
target_link_libraries(lamina_cuda_meter PRIVATE lamina_cuda_calls Eigen3::Eigen ${CMAKE_DL_LIBS})
target_compile_options(lamina_cuda_meter PRIVATE -O1)
set(metered_flags "-std=c++20 -O1 -w -pipe -ffp-contract=off -fno-exceptions -fno-rtti -fsanitize=kernel-address \
--param asan-instrumentation-with-call-threshold=0 -fvisibility=hidden -fPIC -shared -nodefaultlibs")
target_compile_definitions(lamina_cuda_meter PRIVATE KERNEL_FOLDER="${kernel_folder}-metered"
                           HOST_FLAGS="${metered_flags}" HOST_COMPILER="${LAMINA_KERNEL_COMPILER}"
                           HOST_PRELUDE="${CMAKE_CURRENT_SOURCE_DIR}/stand_in/host_prelude.h")
foreach(call IN ITEMS cudaMallocFromPoolAsync cudaFreeAsync cudaLibraryGetKernel cudaLaunchKernel cublasSgemm_v2_64
                      cublasDgemm_v2_64 cublasSgemmStridedBatched_64 cublasDgemmStridedBatched_64)
  target_link_options(lamina_cuda_meter PRIVATE LINKER:--wrap=${call})
endforeach()

add_executable(lamina-gpu-report EXCLUDE_FROM_ALL report.cpp workload_inputs.cpp ${workloads})
lamina_configure_test(lamina-gpu-report JOINED)
target_link_libraries(lamina-gpu-report PRIVATE lamina_cuda_nvrtc CUDA::nvrtc ${CMAKE_DL_LIBS})
target_link_options(lamina-gpu-report PRIVATE LINKER:--as-needed)
target_include_directories(lamina-gpu-report SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(lamina-gpu-report PRIVATE KERNEL_FOLDER="${kernel_folder}-metered"
                           METER="$<TARGET_FILE:lamina_cuda_meter>")
add_dependencies(lamina-gpu-report lamina_cuda_meter)
