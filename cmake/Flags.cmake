# Compile settings. All are private, so none reaches a user's targets.
set(lamina_is_sanitized 0)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set(lamina_is_sanitized 1)
endif()
# The same checks as calls, which take a fifth less time to compile.
if(PROJECT_IS_TOP_LEVEL AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=address" AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fsanitize-address-outline-instrumentation>)
endif()

# Turns on the warnings that all of lamina's own code is held to. In another project, whose warnings lamina inherits
# and was not written for, it turns them all off.
function(lamina_enable_warnings target)
  if(PROJECT_IS_TOP_LEVEL OR LAMINA_WERROR)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${LAMINA_WERROR}>:-Werror>)
    # Clang reports each `omp simd` loop that it leaves scalar, as it must under a sanitizer.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
  else()
    target_compile_options(${target} PRIVATE -w)
  endif()
endfunction()

# Most of a source's compile time goes into headers and templates that its neighbours share, so several are compiled as one.
function(lamina_join_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LAMINA_JOIN_SOURCES})
  # GCC takes a joined source for a header, and would warn of its anonymous namespace.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

function(lamina_precompile_headers target)
  target_precompile_headers(${target} PRIVATE ${ARGN})
  # Or Clang would refuse a header that ccache has restored.
  target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()

# For a part of the library or of a CUDA driver. It overrides the settings of an enclosing project that would break it:
# fast maths loses NaN and infinity, and link-time optimisation mixes the instruction sets.
function(lamina_configure_component target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden UNITY_BUILD OFF)
  target_compile_options(${target} PRIVATE -fno-fast-math -fno-lto "$<$<CONFIG:>:-O2;-DNDEBUG>")
  lamina_enable_warnings(${target})
endfunction()
