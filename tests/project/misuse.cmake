# Compiles misuse.cpp.in, and looks for each of its messages among the errors.
set(source ${CMAKE_CURRENT_LIST_DIR}/misuse.cpp.in)
if(COMPILER_ID MATCHES Clang)
  set(no_error_limit -ferror-limit=0)
endif()
execute_process(COMMAND ${COMPILER} -std=c++20 -fsyntax-only ${no_error_limit} -I${ROOT}/include -x c++ ${source}
                ERROR_VARIABLE output)
string(REPLACE ";" "," output "${output}")
string(REGEX MATCHALL "static.assert[^\n]* failed[^\n]*" errors "${output}")

file(READ ${source} text)
string(REGEX MATCHALL "says: [^\n]*" messages "${text}")
foreach(words IN LISTS messages)
  string(REPLACE "says: " "" words "${words}")
  string(FIND "${errors}" "${words}" position)
  if(position EQUAL -1)
    message(SEND_ERROR "No static_assert says \"${words}\"")
  endif()
endforeach()
