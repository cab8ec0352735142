# lamina::mpi is a library of its own, so that lamina itself needs no MPI.
set(MPI_CXX_SKIP_MPICXX ON)
if(LAMINA_MPI STREQUAL AUTO)
  find_package(MPI QUIET COMPONENTS CXX)
elseif(LAMINA_MPI)
  find_package(MPI REQUIRED COMPONENTS CXX)
endif()
if(NOT LAMINA_MPI OR NOT MPI_CXX_FOUND)
  message(STATUS "lamina: there is no lamina::mpi, since MPI is switched off or was not found")
  return()
endif()

file(GLOB lamina_mpi_sources CONFIGURE_DEPENDS src/mpi/*.cpp)
add_library(lamina_mpi SHARED ${lamina_mpi_sources})
add_library(lamina::mpi ALIAS lamina_mpi)
lamina_configure_component(lamina_mpi)
lamina_join_sources(lamina_mpi)
target_compile_options(lamina_mpi PRIVATE -fopenmp-simd -fno-trapping-math)
target_link_libraries(lamina_mpi PUBLIC lamina MPI::MPI_CXX PRIVATE fmt::fmt)
set_target_properties(lamina_mpi PROPERTIES OUTPUT_NAME lamina-mpi EXPORT_NAME mpi CXX_VISIBILITY_PRESET default
                                            VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                                            INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)

# Runs a program on some ranks, as a test. Open MPI needs leave to run as root and to start more ranks than there are cores.
function(lamina_add_mpi_test name ranks target)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${target}> ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 PROCESSORS ${ranks} ENVIRONMENT
                       "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;OMPI_MCA_rmaps_base_oversubscribe=1;\
PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe;OMPI_MCA_mpi_yield_when_idle=1;OMP_NUM_THREADS=1")
endfunction()
