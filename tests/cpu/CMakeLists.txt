# The kernels' tests run with the widest instruction set like any other; these add the narrower ones.
if(NOT TARGET lamina_simd_Avx2)
  return()
endif()
foreach(isa IN ITEMS baseline avx2)
  foreach(name IN ITEMS cpu-elementwise cpu-layout cpu-reduction ops-linalg_orthogonal ops-products)
    add_test(NAME ${name}-${isa} COMMAND test-${name})
    set_tests_properties(${name}-${isa} PROPERTIES ENVIRONMENT LAMINA_ISA=${isa})
  endforeach()
endforeach()

foreach(isa IN ITEMS Avx2 Avx512)
  if(CMAKE_NM)
    add_test(NAME cpu-symbols-${isa}
             COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${isa} "-DOBJECTS=$<TARGET_OBJECTS:lamina_simd_${isa}>"
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/shared_symbols.cmake)
  endif()
endforeach()
