cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

if(LAMINA_CHECKOUT)
  set(settings_before "${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS}")
  add_subdirectory(${LAMINA_CHECKOUT} lamina)
  get_directory_property(extras DIRECTORY ${LAMINA_CHECKOUT} SUBDIRECTORIES)
  get_target_property(options lamina::lamina INTERFACE_COMPILE_OPTIONS)
  if(extras OR options OR NOT settings_before STREQUAL "${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS}")
    message(FATAL_ERROR "As a subproject, lamina must add only its library and change no flags: ${extras} ${options}")
  endif()
else()
  find_package(lamina 0.1 REQUIRED)
endif()
find_package(Eigen3 REQUIRED NO_MODULE)

add_executable(user main.cpp)
target_link_libraries(user PRIVATE lamina::lamina Eigen3::Eigen)

# Wider vectors change the alignment of Eigen's types, which must not matter to the library.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native has_march_native)
if(has_march_native)
  target_compile_options(user PRIVATE -march=native)
endif()

enable_testing()
add_test(NAME user COMMAND user)
