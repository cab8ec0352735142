cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

# Settings that projects give all their targets, lamina's among them if it is fetched. Wider vectors also change the
# alignment of Eigen's types, which must not matter to the library.
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_compile_options(-march=native -ffast-math -Wall -Wextra -Wconversion -Werror)

if(LAMINA_URL)
  set(settings_before "${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS}")
  include(FetchContent)
  FetchContent_Declare(lamina GIT_REPOSITORY ${LAMINA_URL} GIT_TAG main)
  FetchContent_MakeAvailable(lamina)
  get_directory_property(extras DIRECTORY ${lamina_SOURCE_DIR} SUBDIRECTORIES)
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

add_executable(load load.cpp)
target_link_libraries(load PRIVATE lamina::lamina)

enable_testing()
add_test(NAME user COMMAND user)
