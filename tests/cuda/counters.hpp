#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <functional>
#include <stdexcept>

// Calls a function that the stand-in exports.
template <class Result = long>
Result stand_in_value(const char* name) {
  const char* driver = std::getenv("LAMINA_CUDA_DRIVER");
  if (driver == nullptr) throw std::runtime_error("LAMINA_CUDA_DRIVER must name the stand-in");
  return reinterpret_cast<Result (*)()>(dlsym(dlopen(driver, RTLD_LAZY), name))();
}

// How much one of the stand-in's counters grows.
inline long counted(const char* counter, const std::function<void()>& work) {
  const long before = stand_in_value(counter);
  work();
  return stand_in_value(counter) - before;
}
