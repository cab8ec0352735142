# Fails if OBJECTS, built for the instruction set ISA, define code that the linker could hand to a caller on a processor
# without it. Code with external linkage must name the instruction set as a template argument.
set(numbered_isas Baseline Avx2 Avx512)
list(FIND numbered_isas ${ISA} number)
set(names_isa "\\(lamina::detail::host::Isa\\)${number}")

set(own_count 0)
foreach(object IN LISTS OBJECTS)
  execute_process(COMMAND ${NM} --demangle --defined-only --extern-only ${object}
                  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "[][;]" "_" listing "${listing}") # CMake's lists treat these specially.
  string(REGEX MATCHALL " [TWi] [^\n]*" functions "${listing}")
  foreach(function IN LISTS functions)
    if(function MATCHES "${names_isa}")
      math(EXPR own_count "${own_count} + 1")
    elseif(NOT function MATCHES "__clang_call_terminate") # The compiler's own stub, which has no vector code.
      message(SEND_ERROR "${object} shares${function}")
    endif()
  endforeach()
endforeach()

if(own_count EQUAL 0)
  message(FATAL_ERROR "found no code for ${ISA} in ${OBJECTS}")
endif()
