# The kernels' tests run with the widest instruction set like any other; these add the narrower ones.
foreach(isa IN ITEMS baseline avx2)
  foreach(name IN ITEMS elementwise layout)
    add_test(NAME cpu-${name}-${isa} COMMAND test-cpu-${name})
    set_tests_properties(cpu-${name}-${isa} PROPERTIES ENVIRONMENT LAMINA_ISA=${isa})
  endforeach()
endforeach()

foreach(isa IN ITEMS Avx2 Avx512)
  if(TARGET lamina_simd_${isa} AND CMAKE_NM)
    add_test(NAME cpu-symbols-${isa}
             COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${isa} "-DOBJECTS=$<TARGET_OBJECTS:lamina_simd_${isa}>"
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/shared_symbols.cmake)
  endif()
endforeach()
