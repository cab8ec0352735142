#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

namespace lamina {

// Where a tensor's data lives.
struct Device {
  enum class Kind : std::uint8_t { Cpu, Cuda };

  Kind kind = Kind::Cpu;
  int index = 0;

  bool operator==(const Device&) const = default;
};

inline constexpr Device cpu{};
constexpr Device cuda(int index = 0) { return {Device::Kind::Cuda, index}; }

bool cuda_available();

// Waits for the work that this thread has queued on any device. CPU work is done when its op returns.
void synchronize();

// The number of threads that one CPU kernel may use. It starts as OpenMP's default.
void set_num_threads(int count);
int num_threads();

std::string to_string(Device device);
std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace lamina
