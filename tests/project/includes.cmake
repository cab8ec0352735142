# Includes point one way: a file includes only its own folder and those of earlier layers.
cmake_minimum_required(VERSION 3.22)

set(layers
    include/lamina
    src/core
    src/primitives
    src/graph
    src/compiler
    "src/cpu|src/cuda"
    src/dispatch
    src/ops
    "transforms/derivative_rules|batching_rules"
    transforms)
set(users "examples|benchmarks")  # These see only the public headers.

# Sets <out>_folder and <out>_layer, which is -1 outside the library.
function(locate path out)
  set(number 0)
  foreach(layer IN LISTS layers)
    if(path MATCHES "^(${layer})/")
      set(${out}_folder ${CMAKE_MATCH_1} PARENT_SCOPE)
      set(${out}_layer ${number} PARENT_SCOPE)
      return()
    endif()
    math(EXPR number "${number} + 1")
  endforeach()
  string(REGEX MATCH "^[^/]*" top ${path})
  set(${out}_folder ${top} PARENT_SCOPE)
  set(${out}_layer -1 PARENT_SCOPE)
endfunction()

function(check_include source name)
  get_filename_component(directory ${source} DIRECTORY)
  foreach(base IN ITEMS ${directory} include .)
    cmake_path(SET header NORMALIZE ${base}/${name})
    if(EXISTS ${ROOT}/${header} AND NOT IS_DIRECTORY ${ROOT}/${header})
      locate(${header} to)
      if(NOT (to_folder STREQUAL from_folder OR to_layer EQUAL 0 OR (to_layer GREATER 0 AND to_layer LESS from_layer)))
        message(SEND_ERROR "${source} includes ${header}, which is not in an earlier layer")
      endif()
      return()
    endif()
  endforeach()
  if(from_layer EQUAL 0 AND name MATCHES "^(fmt/|range/|sleef|omp\\.h)")
    message(SEND_ERROR "${source} is public, but includes the private dependency ${name}")
  endif()
endfunction()

set(sources)
foreach(top IN ITEMS include src transforms batching_rules examples benchmarks)
  file(GLOB_RECURSE found RELATIVE ${ROOT} ${ROOT}/${top}/*.hpp ${ROOT}/${top}/*.cpp)
  list(APPEND sources ${found})
endforeach()
if(NOT sources)
  message(FATAL_ERROR "There are no sources under ${ROOT}")
endif()

foreach(source IN LISTS sources)
  locate(${source} from)
  if(from_layer EQUAL -1 AND NOT from_folder MATCHES "^(${users})$")
    message(SEND_ERROR "${source} is in no layer; add its folder to ${CMAKE_CURRENT_LIST_FILE}")
  endif()
  file(STRINGS ${ROOT}/${source} lines REGEX "^ *# *include")
  foreach(line IN LISTS lines)
    if(line MATCHES "include *[<\"]([^>\"]+)")
      check_include(${source} ${CMAKE_MATCH_1})
    endif()
  endforeach()
endforeach()
