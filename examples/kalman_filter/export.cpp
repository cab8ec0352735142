// Writes the filter's model and Jacobians as C, to vehicle_step.h and vehicle_step.c in the current folder.
#include <fstream>

#include "linearized.hpp"

namespace lm = lamina;

int main() {
  const lm::CSource c = lm::export_c(vehicle::linearized, "vehicle_step", lm::zeros({5}), lm::tensor(0.1));
  std::ofstream header("vehicle_step.h");
  std::ofstream source("vehicle_step.c");
  return (header << c.header << std::flush) && (source << c.source << std::flush) ? 0 : 1;
}
