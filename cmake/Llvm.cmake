# Adds the LLVM printer to the library. Its llvm-config is asked, because LLVM's CMake package accepts no range of
# versions and needs a C compiler.
set(lamina_has_llvm false)
if(LAMINA_LLVM)
  find_program(LAMINA_LLVM_CONFIG NAMES llvm-config-19 llvm-config-22 llvm-config-21 llvm-config-20 llvm-config-18
                                        llvm-config-17 llvm-config-16 llvm-config)
  execute_process(COMMAND ${LAMINA_LLVM_CONFIG} --version --includedir --libfiles --link-shared
                  OUTPUT_VARIABLE answers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(answers MATCHES "^([0-9]+)[^\n]*\n([^\n]+)\n([^\n]+)$")
    if(CMAKE_MATCH_1 GREATER_EQUAL 16 AND EXISTS ${CMAKE_MATCH_2}/llvm-c/LLJIT.h)
      set(lamina_has_llvm true)
      file(GLOB llvm_sources CONFIGURE_DEPENDS src/compiler/llvm/*.cpp)
      target_sources(lamina PRIVATE ${llvm_sources})
      set_source_files_properties(${llvm_sources} PROPERTIES UNITY_GROUP llvm)
      target_include_directories(lamina SYSTEM PRIVATE ${CMAKE_MATCH_2})
      target_link_libraries(lamina PRIVATE ${CMAKE_MATCH_3})
    endif()
  endif()
  if(NOT lamina_has_llvm AND NOT LAMINA_LLVM STREQUAL "AUTO")
    message(FATAL_ERROR "LAMINA_LLVM is on, but LLVM 16 or later was not found; set LAMINA_LLVM_CONFIG to its llvm-config")
  endif()
endif()
message(STATUS "lamina: jit makes machine code: ${lamina_has_llvm}")
set_source_files_properties(src/runtime/compiled_graph.cpp src/runtime/native_program.cpp
                            PROPERTIES COMPILE_DEFINITIONS LAMINA_HAS_LLVM=${lamina_has_llvm})
