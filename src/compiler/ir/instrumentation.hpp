#pragma once

#include <concepts>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string_view>

#include "src/compiler/ir/listing.hpp"
#include "src/compiler/ir/verify.hpp"

namespace lamina::detail::compiler {

// What happens to the result of each pass. Unless the environment asks for it, that is nothing.
struct PassInstrumentation {
  static std::string_view setting(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
  }

  template <std::derived_from<Declarations> Stage>
  Stage operator()(std::string_view pass, Stage stage) const {
    if (dumped == pass || dumped == "all") dump << "after " << pass << ":\n" << listing(stage) << '\n';
    try {
      if (verifies) verify(stage);
    } catch (const std::logic_error& error) {
      throw std::logic_error("lamina: a bug in the compiler: after " + std::string(pass) + ", " + error.what());
    }
    return stage;
  }

  bool verifies = setting("LAMINA_VERIFY") == "1";
  std::string_view dumped = setting("LAMINA_DUMP");  // The name of a pass, or "all".
  std::ostream& dump = std::cerr;
};

}  // namespace lamina::detail::compiler
