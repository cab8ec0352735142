# Installs the library, its headers and the files that find_package(lamina) reads. Only lamina::mpi has a
# dependency.
include(CMakePackageConfigHelpers)

# The installed library still finds dependencies that are outside the system's folders.
set_target_properties(lamina PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

set(lamina_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/lamina)
# A program's source works with every later release. Its binary is tied to the soname.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/laminaConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME lamina)
install(TARGETS lamina EXPORT lamina)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/lamina TYPE INCLUDE)
install(EXPORT lamina NAMESPACE lamina:: FILE laminaTargets.cmake DESTINATION ${lamina_package_dir})
install(FILES ${PROJECT_SOURCE_DIR}/cmake/laminaConfig.cmake DESTINATION ${lamina_package_dir})
if(TARGET lamina_mpi)
  install(TARGETS lamina_mpi EXPORT lamina-mpi COMPONENT lamina-mpi)
  install(EXPORT lamina-mpi NAMESPACE lamina:: FILE laminaMpiTargets.cmake DESTINATION ${lamina_package_dir} COMPONENT lamina-mpi)
endif()
install(FILES ${PROJECT_BINARY_DIR}/laminaConfigVersion.cmake DESTINATION ${lamina_package_dir})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/lamina)
# The library holds code from pocketfft and LAPACK, whose licences ask that their notices go with it.
install(FILES ${PROJECT_SOURCE_DIR}/third_party/pocketfft/LICENSE.md DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/lamina
        RENAME LICENSE.pocketfft)
set(LAMINA_LAPACK_NOTICE /usr/share/doc/liblapack-dev/copyright CACHE FILEPATH "The licence of the LAPACK that is linked")
install(FILES ${LAMINA_LAPACK_NOTICE} DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/lamina RENAME LICENSE.lapack OPTIONAL)
