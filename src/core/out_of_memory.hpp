#pragma once

#include <cstddef>

namespace lamina::detail {

// Throws a DeviceError that names the current op. It needs no memory itself.
[[noreturn]] void fail_out_of_memory(std::size_t bytes);

// Refuses a request for more than the machine has, which a system that overcommits would grant, and kill for later.
void require_within_machine(std::size_t bytes);

}  // namespace lamina::detail
