# The LLVM printer is a module of its own, which the library loads when it first has to compile. LLVM's llvm-config is
# asked, because its CMake package accepts no range of versions and needs a C compiler.
set(lamina_has_llvm false)
set(llvm_version "")
set(module_name "")
if(LAMINA_LLVM)
  find_program(LAMINA_LLVM_CONFIG NAMES llvm-config-19 llvm-config-22 llvm-config-21 llvm-config-20 llvm-config-18
                                        llvm-config-17 llvm-config-16 llvm-config)
  execute_process(COMMAND ${LAMINA_LLVM_CONFIG} --version --includedir --libfiles --link-shared
                  OUTPUT_VARIABLE answers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(answers MATCHES "^([0-9.]+)[^\n]*\n([^\n]+)\n([^\n]+)$")
    if(CMAKE_MATCH_1 VERSION_GREATER_EQUAL 16 AND EXISTS ${CMAKE_MATCH_2}/llvm-c/Core.h)
      set(lamina_has_llvm true)
      set(llvm_version ${CMAKE_MATCH_1})
      set(llvm_headers ${CMAKE_MATCH_2})
      set(llvm_library ${CMAKE_MATCH_3})
      set(module_name ${CMAKE_SHARED_MODULE_PREFIX}lamina-llvm-${PROJECT_VERSION}${CMAKE_SHARED_MODULE_SUFFIX})
    endif()
  endif()
  if(NOT lamina_has_llvm AND NOT LAMINA_LLVM STREQUAL "AUTO")
    message(FATAL_ERROR "LAMINA_LLVM is on, but LLVM 16 or later was not found; set LAMINA_LLVM_CONFIG to its llvm-config")
  endif()
endif()
message(STATUS "lamina: jit makes machine code: ${lamina_has_llvm}")
set_property(SOURCE src/runtime/code_generator.cpp PROPERTY COMPILE_DEFINITIONS LAMINA_LLVM_MODULE="${module_name}"
             LAMINA_LLVM_VERSION="${llvm_version}" LAMINA_PROCESSOR="${CMAKE_SYSTEM_PROCESSOR}")
if(NOT lamina_has_llvm)
  return()
endif()

file(GLOB llvm_sources CONFIGURE_DEPENDS src/compiler/llvm/*.cpp)
add_library(lamina_llvm MODULE ${llvm_sources})
lamina_configure_component(lamina_llvm)
lamina_join_sources(lamina_llvm)
target_include_directories(lamina_llvm SYSTEM PRIVATE ${llvm_headers})
set_target_properties(lamina_llvm PROPERTIES OUTPUT_NAME lamina-llvm-${PROJECT_VERSION} CXX_VISIBILITY_PRESET default
                                             UNITY_BUILD_BATCH_SIZE 0 INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
# Whatever links the library must find the module built. So the module links the library's file, or there would be a cycle.
target_link_libraries(lamina_llvm PRIVATE $<TARGET_LINKER_FILE:lamina> ${llvm_library} fmt::fmt)
add_dependencies(lamina_llvm lamina)
add_library(lamina_modules INTERFACE)
add_dependencies(lamina_modules lamina_llvm)
target_link_libraries(lamina INTERFACE $<BUILD_INTERFACE:lamina_modules>)
install(TARGETS lamina_llvm LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT lamina)
