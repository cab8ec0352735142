# Turns on the warnings that all of lamina's own code is held to.
function(lamina_enable_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${LAMINA_WERROR}>:-Werror>)
endfunction()
