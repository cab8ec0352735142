#pragma once

#include <span>

#include "src/compiler/ir/machine_code.hpp"

namespace lamina::detail {

// Machine code in pages of this process, which are never writable and executable at once.
class LoadedCode {
 public:
  // There is an address for each import.
  LoadedCode(const compiler::MachineCode& code, std::span<const void* const> addresses);
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;
  ~LoadedCode();

  compiler::StepsFunction entry() const { return entry_; }

 private:
  std::size_t bytes_;
  char* pages_;
  compiler::StepsFunction entry_;
};

}  // namespace lamina::detail
