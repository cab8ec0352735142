# test-cuda needs a GPU, and `./dev gpu` gives it one. CTest gives it a driver whose NVIDIA libraries are stand-ins.
set(workloads bundle_adjustment elasticity gaussian_mixture lennard_jones networks oscillators robots)
list(TRANSFORM workloads REPLACE ".+" "${PROJECT_SOURCE_DIR}/benchmarks/workloads/\\0.cpp")
add_executable(test-cuda devices.cpp functions.cpp kernels.cpp op_table.cpp workloads.cpp ${workloads})
lamina_configure_test(test-cuda JOINED)
target_link_libraries(test-cuda PRIVATE lamina_test_main lamina_laws ${CMAKE_DL_LIBS})

find_program(LAMINA_KERNEL_COMPILER g++ REQUIRED)
execute_process(COMMAND ${LAMINA_KERNEL_COMPILER} -print-file-name=libasan.so OUTPUT_VARIABLE sanitizer
                OUTPUT_STRIP_TRAILING_WHITESPACE)
set(kernel_flags "-std=c++20 -w -pipe -ffp-contract=off -fno-exceptions -fno-rtti -fsanitize=address -fvisibility=hidden \
-fPIC -shared -nodefaultlibs")
set(kernel_folder ${CMAKE_CURRENT_BINARY_DIR}/kernels)

add_library(lamina_cuda_stand_in MODULE stand_in/compiler.cpp stand_in/fourier.cpp stand_in/grid.cpp stand_in/linalg.cpp
                                        stand_in/runtime.cpp)
lamina_configure_cuda_driver(lamina_cuda_stand_in)
target_link_libraries(lamina_cuda_stand_in PRIVATE lamina_cuda_calls Eigen3::Eigen ${CMAKE_DL_LIBS})
target_compile_options(lamina_cuda_stand_in PRIVATE -O0)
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

foreach(part IN ITEMS devices functions kernels ops fused-ops workloads)
  lamina_add_emulated_test(${part} test-cuda [${part}])
endforeach()
lamina_add_emulated_test(manual manual-core)
lamina_add_emulated_test(random-programs lamina-random-programs --cuda --count 40)
lamina_add_emulated_test(laws ${CMAKE_COMMAND} -E env LAMINA_TEST_DEVICE=cuda RC_PARAMS=max_success=1
                         $<TARGET_FILE:test-laws-ops> "transforms refuse alike")
if(LAMINA_CONFORMANCE_DIR)  # Each case compiles a program of its own, so this is a sample.
  lamina_add_emulated_test(conformance lamina-conformance --device cuda ${LAMINA_CONFORMANCE_DIR} gather linalg.cholesky)
endif()

add_executable(test-cuda-nvrtc nvrtc.cpp)
lamina_configure_test(test-cuda-nvrtc)
target_link_libraries(test-cuda-nvrtc PRIVATE lamina_test_main lamina_cuda_nvrtc CUDA::nvrtc ${CMAKE_DL_LIBS})
target_link_options(test-cuda-nvrtc PRIVATE LINKER:--as-needed)  # CUDA::nvrtc brings libcuda, which only a GPU's driver has.
target_include_directories(test-cuda-nvrtc SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(test-cuda-nvrtc PRIVATE KERNEL_FOLDER="${kernel_folder}")
add_test(NAME cuda-nvrtc COMMAND test-cuda-nvrtc)
set_tests_properties(cuda-nvrtc PROPERTIES LABELS "cuda-host;long" FIXTURES_REQUIRED cuda-kernels)
