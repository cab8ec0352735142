# Uses lamina from the project in user/: either installed, built against and run, or configured as a subproject.
set(work ${BUILD}/tests/project/${WAY})
file(REMOVE_RECURSE ${work})

function(run)
  execute_process(COMMAND ${ARGV} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(configure ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/user -B ${work}/build -G ${GENERATOR}
              -DCMAKE_CXX_COMPILER=${COMPILER} "-DCMAKE_CXX_FLAGS=${FLAGS}")

if(WAY STREQUAL "subproject")
  run(${configure} -DLAMINA_CHECKOUT=${ROOT})
else()
  run(${CMAKE_COMMAND} --install ${BUILD} --config ${CONFIG} --prefix ${work}/staging)
  file(RENAME ${work}/staging ${work}/prefix)  # An installed tree can be moved.
  run(${configure} -DCMAKE_PREFIX_PATH=${work}/prefix)
  run(${CMAKE_COMMAND} --build ${work}/build --config ${CONFIG})
  run(${CMAKE_CTEST_COMMAND} --test-dir ${work}/build -C ${CONFIG} --output-on-failure --no-tests=error)
endif()
