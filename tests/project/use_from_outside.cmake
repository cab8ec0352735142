# Builds and runs the project in user/, which gets lamina in one WAY: installed, deb or fetched.
set(work ${BUILD}/tests/project/${WAY})
file(REMOVE_RECURSE ${work})
file(MAKE_DIRECTORY ${work})

function(run)
  execute_process(COMMAND ${ARGV} WORKING_DIRECTORY ${work} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

if(WAY STREQUAL "installed")
  run(${CMAKE_COMMAND} --install ${BUILD} --config ${CONFIG} --prefix ${work}/staging)
  file(RENAME ${work}/staging ${work}/prefix)  # An installed tree can be moved.
  set(options -DCMAKE_PREFIX_PATH=${work}/prefix)
elseif(WAY STREQUAL "deb")
  run(${CMAKE_CPACK_COMMAND} --config ${BUILD}/CPackConfig.cmake -C ${CONFIG})
  file(GLOB package ${work}/lamina_*.deb)
  execute_process(COMMAND dpkg-deb --field ${package} Depends OUTPUT_VARIABLE depends COMMAND_ERROR_IS_FATAL ANY)
  if(NOT depends MATCHES "libsleef" OR depends MATCHES "cuda")
    message(FATAL_ERROR "The package must depend on the libraries that lamina links, and not on CUDA: ${depends}")
  endif()
  run(dpkg-deb --extract ${package} root)
  set(options -DCMAKE_PREFIX_PATH=${work}/root/usr)
else()
  # A repository of the files as they are now, committed or not.
  set(git git --git-dir=${work}/lamina.git --work-tree=${ROOT} -C ${ROOT} -c user.name=test -c user.email=
          -c commit.gpgsign=false)
  run(git init --quiet --bare --initial-branch=main lamina.git)
  run(${git} add CMakeLists.txt LICENSE batching_rules benchmarks cmake examples include src tests transforms)
  run(${git} commit --quiet --message=snapshot)
  # This is the test of a build without the optional parts, too. It is quickest with no optimisation.
  set(options -DLAMINA_URL=file://${work}/lamina.git -DLAMINA_LLVM=OFF -DLAMINA_CUDA=OFF -DCMAKE_BUILD_TYPE=None)
endif()

cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/user -B build -G ${GENERATOR} -DCMAKE_CXX_COMPILER=${COMPILER}
    "-DCMAKE_CXX_FLAGS=${FLAGS}" -DCMAKE_CXX_COMPILER_LAUNCHER=${LAUNCHER} ${options})
run(${CMAKE_COMMAND} --build build --config ${CONFIG} --parallel ${cores})
run(${CMAKE_CTEST_COMMAND} --test-dir build -C ${CONFIG} --output-on-failure --no-tests=error)

# A kernel that this build saves is machine code for a lamina that has no LLVM.
run(${SAVER} ${work}/slope.kernel)
file(GLOB_RECURSE llvm_modules ${work}/*lamina-llvm*)
file(REMOVE ${llvm_modules} ${work}/none)
run(${work}/build/load ${work}/slope.kernel ${HAS_LLVM})
