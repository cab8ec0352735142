#include "src/core/out_of_memory.hpp"

#include <sys/sysinfo.h>

#include <array>

#include "src/core/fail.hpp"

namespace lamina::detail {
namespace {

// Copying an exception shares its text, so this is made while there is still memory. It outlives static tensors.
const DeviceError* const plain_error = new DeviceError("the cpu is out of memory");

class OutOfMemory final : public DeviceError {
 public:
  explicit OutOfMemory(std::size_t bytes) : DeviceError(*plain_error) {
    fmt::format_to_n(message_.data(), message_.size() - 1, "{}: {}: cannot allocate {} bytes",
                     current_op != nullptr ? current_op : "lamina", plain_error->what(), bytes);
  }

  const char* what() const noexcept override { return message_.data(); }

 private:
  std::array<char, 128> message_{};
};

}  // namespace

void fail_out_of_memory(std::size_t bytes) { throw OutOfMemory(bytes); }

void require_within_machine(std::size_t bytes) {
  if (bytes < std::size_t{1} << 30) return;
  struct sysinfo machine = {};
  if (sysinfo(&machine) == 0 && bytes / machine.mem_unit > machine.totalram + machine.totalswap)
    fail_out_of_memory(bytes);
}

}  // namespace lamina::detail
