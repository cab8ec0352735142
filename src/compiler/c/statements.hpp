#pragma once

#include <set>
#include <span>
#include <string>
#include <utility>

#include "src/compiler/ir/program.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler::c {

// The body of a function as it is printed, and what it has used. The workspace is `scratch`, which points to a union
// with an array of each dtype, named "as_float64" and so on. Its local part follows the shared one.
class Statements {
 public:
  // The names of the constants start with the prefix.
  Statements(const Program& its_program, std::string_view table_prefix)
      : program(its_program), table_prefix_(table_prefix) {}

  template <class... Args>
  void line(FormatString<Args...> format, const Args&... args) {
    code.append(2 * indent_, ' ').append(text<Args...>(format, args...)) += '\n';
  }
  template <class... Args>
  void open(FormatString<Args...> format, const Args&... args) {
    line<Args...>(format, args...);
    ++indent_;
  }
  void close(std::string_view end = "}") {
    --indent_;
    line("{}", end);
  }
  // A loop in which a part goes from `start` to `start`_end.
  void open_parts(const std::string& start, const std::string& first, const std::string& last, std::int64_t size);

  // "in0", "out0" or "lm_table0".
  std::string array_name(Storage storage, std::size_t slot) const;
  std::string element(const Address& address) { return element(program.locate(address), {}); }
  std::string element(const Instruction& access) { return element(program.locate(access), access.operands); }

  const Program& program;
  std::string code;
  std::set<std::pair<Storage, std::size_t>> arrays;  // The inputs, outputs and constants.
  bool uses_scratch = false;

 private:
  std::string element(Location location, std::span<const Id> operands);

  std::string table_prefix_;
  std::size_t indent_ = 1;
};

}  // namespace lamina::detail::compiler::c
