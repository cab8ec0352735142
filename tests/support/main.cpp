#define CATCH_CONFIG_RUNNER
#include <cstdlib>

#include "tests/support/catch.hpp"

int main(int argc, char** argv) {
  setenv("LAMINA_VERIFY", "1", 1);
  return Catch::Session().run(argc, argv);
}
