# Eigen's package accepts a request only for its own major version, so none is named.
find_package(Eigen3 REQUIRED NO_MODULE)
if(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "lamina needs Eigen 3.4 or later, and found ${Eigen3_VERSION} in ${Eigen3_DIR}")
endif()
find_package(fmt REQUIRED)
find_package(range-v3 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
pkg_check_modules(sleef REQUIRED IMPORTED_TARGET sleef)
find_package(nlohmann_json 3.10 REQUIRED)
find_path(LAMINA_XXHASH_INCLUDE xxhash.h REQUIRED)
# GCC brings libbacktrace, and Clang finds it there.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libbacktrace.a OUTPUT_VARIABLE gcc_backtrace)
cmake_path(GET gcc_backtrace PARENT_PATH gcc_folder)
find_library(LAMINA_BACKTRACE libbacktrace.a HINTS ${gcc_folder} REQUIRED)
find_path(LAMINA_BACKTRACE_INCLUDE backtrace.h HINTS ${gcc_folder}/include REQUIRED)
# The archives of the reference LAPACK and BLAS, and not whichever library the system has put in their place.
find_library(LAMINA_LAPACK NAMES liblapack_pic.a liblapack.a PATH_SUFFIXES lapack REQUIRED)
find_library(LAMINA_BLAS NAMES libblas_pic.a libblas.a PATH_SUFFIXES blas REQUIRED)

# Only the example and the test of <lamina/ipopt.hpp> need it.
if(LAMINA_BUILD_EXAMPLES OR LAMINA_BUILD_TESTS)
  pkg_check_modules(ipopt QUIET IMPORTED_TARGET ipopt)
endif()
