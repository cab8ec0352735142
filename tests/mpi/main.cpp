// Every rank runs every test, in the same order.
#define CATCH_CONFIG_RUNNER
#include <mpi.h>

#include <cstdlib>

#include "tests/support/catch.hpp"

int main(int argc, char** argv) {
  setenv("LAMINA_VERIFY", "1", 1);
  MPI_Init(&argc, &argv);
  const int status = Catch::Session().run(argc, argv);
  MPI_Finalize();
  return status;
}
