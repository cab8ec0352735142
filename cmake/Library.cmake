# The library is always shared, so that its dependencies and their versions stay out of the user's build.
file(GLOB_RECURSE lamina_sources CONFIGURE_DEPENDS src/*.cpp transforms/*.cpp batching_rules/*.cpp)
file(GLOB lamina_simd_sources CONFIGURE_DEPENDS src/cpu/simd/*.cpp)
list(FILTER lamina_sources EXCLUDE REGEX "/src/(cpu/simd|compiler/llvm|cuda/toolkit|mpi)/[^/]*$")

add_library(lamina SHARED ${lamina_sources})
add_library(lamina::lamina ALIAS lamina)
set_target_properties(lamina PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(lamina PUBLIC cxx_std_20)
# To another project they are system headers, as they are once installed, so its warnings pass over them.
if(NOT PROJECT_IS_TOP_LEVEL)
  set(lamina_system SYSTEM)
endif()
target_include_directories(lamina ${lamina_system} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(lamina PRIVATE LINKER:-Bsymbolic-functions)
# A rule that is missing fails the link. A sanitizer's runtime is only linked into programs.
if(PROJECT_IS_TOP_LEVEL AND NOT lamina_is_sanitized)
  target_link_options(lamina PRIVATE LINKER:--no-undefined)
endif()
# The library's own calls of operator new go through src/core/memory.cpp.
set(lamina_version_script ${PROJECT_SOURCE_DIR}/cmake/hide_templates.map)
target_link_options(lamina PRIVATE LINKER:--wrap=_Znwm LINKER:--version-script=${lamina_version_script})
set_target_properties(lamina PROPERTIES LINK_DEPENDS ${lamina_version_script})
# Its LAPACK is private, and runs on src/cpu/linalg_blas.cpp. So it and the program's own LAPACK never meet.
target_link_libraries(lamina PRIVATE ${LAMINA_LAPACK} ${LAMINA_BLAS})
target_link_options(lamina PRIVATE LINKER:--exclude-libs=ALL)
target_link_libraries(lamina PRIVATE nlohmann_json::nlohmann_json ${LAMINA_BACKTRACE} ${CMAKE_DL_LIBS})
target_include_directories(lamina SYSTEM PRIVATE ${LAMINA_XXHASH_INCLUDE})
# GCC keeps this header among its own, which no other compiler may see.
configure_file(${LAMINA_BACKTRACE_INCLUDE}/backtrace.h generated/backtrace.h COPYONLY)

# Gives a target the settings of the library's own sources.
function(lamina_configure_sources target)
  lamina_configure_component(${target})
  target_link_libraries(${target} PRIVATE fmt::fmt range-v3::range-v3 OpenMP::OpenMP_CXX PkgConfig::sleef)
  # An op on small tensors is mostly calls and thread-local reads, so both must be direct.
  target_compile_options(${target} PRIVATE -fno-semantic-interposition -ftls-model=initial-exec -fno-math-errno)
endfunction()
lamina_configure_sources(lamina)
set_target_properties(lamina PROPERTIES CXX_VISIBILITY_PRESET default)

# The sources of a folder are compiled ten at a time. File-local names must therefore be unique within a folder.
lamina_join_sources(lamina)
set_target_properties(lamina PROPERTIES UNITY_BUILD_MODE GROUP)
lamina_precompile_headers(lamina <algorithm> <cmath> <fmt/core.h> <functional> <map> <memory> <mutex> <optional>
                                 <range/v3/view/concat.hpp> <range/v3/view/enumerate.hpp> <range/v3/view/zip.hpp>
                                 <ranges> <span> <string> <unordered_map> <variant> <vector>)
foreach(source IN LISTS lamina_sources)
  cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE path)
  cmake_path(GET path PARENT_PATH folder)
  string(MAKE_C_IDENTIFIER ${folder} folder)
  list(LENGTH sources_in_${folder} position)
  list(APPEND sources_in_${folder} ${source})
  math(EXPR group "${position} / 10")
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${group})
endforeach()

# Machine code is stored with a digest of all these.
file(GLOB_RECURSE lamina_digested CONFIGURE_DEPENDS include/* src/* transforms/* batching_rules/*)
list(FILTER lamina_digested INCLUDE REGEX "\\.(h|hpp|cpp|def)$")
list(JOIN lamina_digested "\n" lamina_digested_lines)
file(CONFIGURE OUTPUT generated/sources.txt CONTENT "@lamina_digested_lines@\n" @ONLY)
add_custom_command(OUTPUT generated/source_digest.cpp
                   COMMAND ${CMAKE_COMMAND} -DLIST=generated/sources.txt -DOUTPUT=generated/source_digest.cpp
                           -P ${PROJECT_SOURCE_DIR}/cmake/SourceDigest.cmake
                   DEPENDS ${lamina_digested} ${PROJECT_BINARY_DIR}/generated/sources.txt VERBATIM)
target_sources(lamina PRIVATE ${PROJECT_BINARY_DIR}/generated/source_digest.cpp)

# These instantiate src/scalar for numbers, which must round as the compiler's values do.
set_source_files_properties(src/cpu/linalg_blocked.cpp src/cpu/linalg_elimination.cpp src/cpu/linalg_exp.cpp
                            src/cpu/linalg_orthogonal.cpp src/cpu/linalg_spectral.cpp
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

# The C printer holds the text of these functions.
foreach(stem special_functions lane_functions)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/compiler/c/${stem}.h)
  file(READ ${PROJECT_SOURCE_DIR}/src/compiler/c/${stem}.h lamina_c_text)
  file(CONFIGURE OUTPUT generated/${stem}.inc CONTENT "R\"c99(@lamina_c_text@)c99\"\n" @ONLY)
endforeach()
target_include_directories(lamina PRIVATE ${PROJECT_BINARY_DIR}/generated)

# Builds src/cpu/simd for one instruction set.
function(lamina_add_isa isa)
  set(target lamina_simd_${isa})
  add_library(${target} OBJECT ${lamina_simd_sources})
  lamina_configure_sources(${target})
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/third_party/pocketfft)
  target_compile_definitions(${target} PRIVATE LAMINA_ISA=${isa} NDEBUG)
  target_compile_options(${target} PRIVATE $<IF:${lamina_is_sanitized},-O1,-O3> ${ARGN})
  target_sources(lamina PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

lamina_add_isa(Baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  lamina_add_isa(Avx2 -mavx2 -mfma)
  lamina_add_isa(Avx512 -mavx2 -mfma -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512)
endif()
