# Includes point one way: a file includes only its own folder and those of earlier layers, and no files form a
# cycle. A header and the source of the same name count as one file.
cmake_minimum_required(VERSION 3.22)

# A file is in the first of these that holds it. Folders that share a layer do not include each other.
set(layers
    include/lamina
    src/core
    src/primitives
    "src/graph|src/scalar"
    src/compiler/ir
    src/compiler/forms
    "src/compiler/lowering|src/compiler/passes"
    "src/compiler/c|src/compiler/llvm"
    src/compiler/cuda
    src/compiler
    "src/cpu|src/cuda"
    src/dispatch
    src/runtime
    src/ops
    "src/io|src/mpi"
    "transforms/derivative_rules|batching_rules"
    transforms)
set(users "examples|benchmarks")  # These see only the public headers.

# The headers of each dependency, and after the colon the only files that may include them.
set(dependencies
    "fmt/|range/v3/:src/|transforms/|batching_rules/"
    "nlohmann/:src/io/|transforms/saved/"
    "xxhash|backtrace:src/core/digest|transforms/debugging/"
    "dlpack/:include/lamina/dlpack"
    "omp\\.h|sleef:src/cpu/"
    "llvm:src/compiler/llvm/"
    "cub/|cublas|cuda[._]|cufft|cusolver|nvrtc:src/cuda/toolkit/"
    "(unsupported/)?Eigen/:include/lamina/(detail/)?eigen|${users}"
    "mpi\\.h:src/mpi/|include/lamina/mpi|${users}"
    "ceres/:include/lamina/(detail/)?ceres|${users}"
    "Ip[A-Z]:include/lamina/(detail/)?ipopt|${users}")
# Public headers that need a dependency, which the others therefore do not include.
set(adapters "include/lamina/(detail/)?(eigen|ceres|dlpack|ipopt|manif|mpi|pinocchio|sophus)")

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

function(check_own_header source header)
  locate(${header} to)
  string(REGEX REPLACE "\\.[a-z]+$" "" includer ${source})
  string(REGEX REPLACE "\\.[a-z]+$" "" included ${header})
  if(NOT includer STREQUAL included)
    file(APPEND ${edges} "${includer} ${included}\n")
  endif()
  if(NOT (to_folder STREQUAL from_folder OR to_layer EQUAL 0 OR (to_layer GREATER 0 AND to_layer LESS from_layer)))
    message(SEND_ERROR "${source} includes ${header}, which is not in an earlier layer")
  elseif(from_layer EQUAL 0 AND header MATCHES "^${adapters}" AND NOT source MATCHES "^${adapters}")
    message(SEND_ERROR "${source} includes ${header}, which needs an optional dependency")
  endif()
endfunction()

function(check_foreign_header source name)
  foreach(dependency IN LISTS dependencies)
    string(REPLACE ":" ";" sides "${dependency}")
    list(POP_FRONT sides headers includers)
    if(name MATCHES "^(${headers})" AND NOT source MATCHES "^(${includers})")
      message(SEND_ERROR "${source} includes ${name}, which is only for ${includers}")
    endif()
  endforeach()
endfunction()

function(check_include source name)
  get_filename_component(directory ${source} DIRECTORY)
  foreach(base IN ITEMS ${directory} include .)
    cmake_path(SET header NORMALIZE ${base}/${name})
    if(EXISTS ${ROOT}/${header} AND NOT IS_DIRECTORY ${ROOT}/${header})
      check_own_header(${source} ${header})
      return()
    endif()
  endforeach()
  check_foreign_header(${source} ${name})
endfunction()

set(edges ${WORK}/includes.txt)
file(WRITE ${edges} "")
set(sources)
foreach(top IN ITEMS include src transforms batching_rules examples benchmarks)
  file(GLOB_RECURSE found RELATIVE ${ROOT} ${ROOT}/${top}/*)
  list(APPEND sources ${found})
endforeach()
list(FILTER sources INCLUDE REGEX "\\.(h|hpp|c|cpp|cu|cuh)$")
if(NOT sources)
  message(FATAL_ERROR "There are no sources under ${ROOT}")
endif()

foreach(source IN LISTS sources)
  locate(${source} from)
  if(from_layer EQUAL -1 AND NOT from_folder MATCHES "^(${users})$")
    message(SEND_ERROR "${source} is in no layer; add its folder to ${CMAKE_CURRENT_LIST_FILE}")
  endif()
  file(READ ${ROOT}/${source} code)
  string(REGEX MATCHALL "\n[ \t]*#[ \t]*include[ \t]*[<\"][^>\"]+" directives "\n${code}")
  foreach(directive IN LISTS directives)
    string(REGEX REPLACE ".*[<\"]" "" name "${directive}")
    check_include(${source} ${name})
  endforeach()
endforeach()

execute_process(COMMAND tsort ${edges} RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE cycles)
if(NOT status EQUAL 0)
  message(SEND_ERROR "Some files include each other:\n${cycles}")
endif()
