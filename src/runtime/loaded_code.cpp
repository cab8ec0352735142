#include "src/runtime/loaded_code.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <system_error>

#include "src/core/fail.hpp"
#include "src/core/out_of_memory.hpp"

namespace lamina::detail {

LoadedCode::LoadedCode(const compiler::MachineCode& code, std::span<const void* const> addresses)
    : bytes_(code.image.size()),
      pages_(static_cast<char*>(
          mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0))) {
  if (pages_ == MAP_FAILED) fail_out_of_memory(bytes_);
  std::ranges::copy(code.image, pages_);
  std::ranges::copy(addresses, reinterpret_cast<const void**>(pages_));
  if (mprotect(pages_, bytes_, PROT_READ | PROT_EXEC) != 0) {
    const int cause = errno;
    munmap(pages_, bytes_);
    fail<DeviceError>("the system does not let this process run machine code that it has loaded: {}; use export_c",
                      std::generic_category().message(cause));
  }
  __builtin___clear_cache(pages_, pages_ + bytes_);
  entry_ = reinterpret_cast<compiler::StepsFunction>(pages_ + code.entry);
}

LoadedCode::~LoadedCode() { munmap(pages_, bytes_); }

}  // namespace lamina::detail
