// The exported function as an embedded program would call it: plain C, with static memory.
#include "vehicle_step.h"

int run_exported(const double* state, double dt, double* next, double* motion, double* distances, double* sensor) {
  static double work[VEHICLE_STEP_WORK_BYTES / sizeof(double)];
  return vehicle_step(state, &dt, next, motion, distances, sensor, work);
}
