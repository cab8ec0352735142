#include "src/compiler/c/statements.hpp"

#include "src/compiler/c/expressions.hpp"

namespace lamina::detail::compiler::c {

void Statements::open_parts(const std::string& start, const std::string& first, const std::string& last,
                            std::int64_t size) {
  open("for (int64_t {0} = {1}; {0} < {2}; {0} += {3}) {{", start, first, last, size);
  line("const int64_t {0}_end = {0} + {2} < {1} ? {0} + {2} : {1};", start, last, size);
}

std::string Statements::array_name(Storage storage, std::size_t slot) const {
  if (storage == Storage::Constant) return text("{}{}", table_prefix_, slot);
  return text("{}{}", storage == Storage::Input ? "in" : "out", slot);
}

std::string Statements::element(Location location, std::span<const Id> operands) {
  if (location.storage != Storage::Shared && location.storage != Storage::Local) {
    arrays.emplace(location.storage, location.slot);
    return text("{}[{}]", array_name(location.storage, location.slot), element_index(location, operands));
  }
  if (location.storage == Storage::Local)
    location.offset.constant += static_cast<std::int64_t>(program.shared_bytes / size_of(location.dtype));
  uses_scratch = true;
  return text("scratch->as_{}[{}]", location.dtype, element_index(location, operands));
}

}  // namespace lamina::detail::compiler::c
