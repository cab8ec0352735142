find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
pkg_check_modules(sleef REQUIRED IMPORTED_TARGET sleef)

# Only the example and the test of <lamina/ipopt.hpp> need it.
if(LAMINA_BUILD_EXAMPLES OR LAMINA_BUILD_TESTS)
  pkg_check_modules(ipopt QUIET IMPORTED_TARGET ipopt)
endif()
