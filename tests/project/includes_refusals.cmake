# includes.cmake refuses each kind of wrong include, in a tree made up in the folder WORK.
cmake_minimum_required(VERSION 3.22)

file(REMOVE_RECURSE ${WORK})
set(expected)

# The source includes `name`, which is `header` if the tree has it.
function(add_mistake source name header)
  file(APPEND ${WORK}/${source} "#include \"${name}\"\n")
  if(header)
    file(APPEND ${WORK}/${header} "")
    set(name ${header})
  endif()
  set(expected ${expected} "${source} includes ${name}," PARENT_SCOPE)
endfunction()

# No folder includes a later one.
set(later include/lamina src/core src/primitives src/graph src/compiler src/cpu src/cuda src/dispatch src/ops
          transforms/derivative_rules batching_rules transforms examples)
while(later)
  list(POP_FRONT later folder)
  foreach(other IN LISTS later ITEMS tests)
    add_mistake(${folder}/a.hpp ${other}/b.hpp ${other}/b.hpp)
  endforeach()
endwhile()
add_mistake(src/cuda/a.cuh src/cpu/b.hpp src/cpu/b.hpp)
add_mistake(batching_rules/a.cpp transforms/derivative_rules/b.hpp transforms/derivative_rules/b.hpp)
add_mistake(src/compiler/ir/a.cpp src/compiler/passes/b.hpp src/compiler/passes/b.hpp)
add_mistake(src/core/a.h ../ops/b.hpp src/ops/b.hpp)
add_mistake(benchmarks/a.cpp src/core/b.hpp src/core/b.hpp)
add_mistake(include/lamina/lamina.hpp lamina/eigen.hpp include/lamina/eigen.hpp)
foreach(name IN ITEMS fmt/core.h omp.h sleef.h llvm-c/Core.h cuda_runtime_api.h Eigen/Core ceres/jet.h IpTNLP.hpp)
  add_mistake(include/lamina/a.hpp ${name} "")
endforeach()
file(WRITE ${WORK}/src/stray/a.cpp "")
list(APPEND expected "src/stray/a.cpp is in no layer")

execute_process(COMMAND ${CMAKE_COMMAND} -DROOT=${WORK} -P ${CMAKE_CURRENT_LIST_DIR}/includes.cmake
                RESULT_VARIABLE status ERROR_VARIABLE complaints)
if(status EQUAL 0)
  message(SEND_ERROR "The check passed")
endif()
string(REGEX REPLACE "[ \n]+" " " complaints "${complaints}")
foreach(complaint IN LISTS expected)
  string(FIND "${complaints}" " ${complaint}" position)
  if(position EQUAL -1)
    message(SEND_ERROR "The check did not say: ${complaint}")
  endif()
endforeach()
