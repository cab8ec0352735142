#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "lamina/transforms/compile.hpp"

namespace lamina::testing {

// The flags with which a C compiler vectorises.
#ifdef __x86_64__
inline constexpr std::string_view optimising = "-O3 -march=native";
#else
inline constexpr std::string_view optimising = "-O3";
#endif

// An exported function called "exported", built by the system's C compiler with all warnings as errors, and loaded.
class CModule {
 public:
  struct Result {
    int status;
    std::vector<Tensor> outputs;  // If the status is 0.
  };

  // It throws the compiler's messages, if there are any.
  CModule(const CSource& code, std::size_t inputs, std::vector<detail::TensorType> outputs, std::string_view flags);
  CModule(const CModule&) = delete;
  CModule& operator=(const CModule&) = delete;
  ~CModule();

  Result operator()(const std::vector<Tensor>& inputs) const;

 private:
  std::vector<detail::TensorType> outputs_;
  void* library_;
};

// Builds C that includes the header and defines `void report(char* out)`, and gives what that writes.
std::string output_of(const CSource& code, const std::string& main);

// What the header says of the check with this number.
std::string listed_message(const CSource& code, int check);

// Throws the compiler's messages unless a C++ program can include the header, and link with the source.
void require_usable_from_cpp(const CSource& code);

}  // namespace lamina::testing
