# `cpack` makes the Debian package lamina and, if they are built, lamina-cuda and lamina-mpi. They are apart so that the
# first installs on a machine without NVIDIA's libraries or MPI.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The lamina maintainers" CACHE STRING "The maintainer that the packages name")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)

set(CPACK_DEBIAN_LAMINA_PACKAGE_NAME lamina)
set(CPACK_DEBIAN_LAMINA_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_LAMINA_PACKAGE_SUGGESTS libeigen3-dev)

set(CPACK_DEBIAN_LAMINA-CUDA_PACKAGE_NAME lamina-cuda)
set(CPACK_DEBIAN_LAMINA-CUDA_PACKAGE_DEPENDS "lamina (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_LAMINA-CUDA_DESCRIPTION "The driver for NVIDIA GPUs. It needs the libraries of the CUDA 13 toolkit.")

set(CPACK_DEBIAN_LAMINA-MPI_PACKAGE_NAME lamina-mpi)
set(CPACK_DEBIAN_LAMINA-MPI_PACKAGE_DEPENDS "lamina (= ${PROJECT_VERSION}), libopenmpi-dev")
set(CPACK_DEBIAN_LAMINA-MPI_DESCRIPTION "Derivatives over several processes, on Open MPI.")

include(CPack)
