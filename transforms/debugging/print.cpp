#include "transforms/debugging/print.hpp"

#include <iostream>
#include <mutex>

#include "lamina/debug.hpp"
#include "lamina/io.hpp"
#include "src/core/fork.hpp"
#include "src/dispatch/complex.hpp"
#include "src/ops/validation.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail {

External printer(std::vector<std::string> texts) {
  const auto call = [texts](const TensorList& arguments) {
    std::string line = texts[0];
    for (std::size_t i = 0; i < arguments.size(); ++i) line += lamina::to_string(arguments[i]) + texts[i + 1];
    static ForkSafeMutex mutex;
    const std::scoped_lock lock(mutex);
    std::cout << line + '\n' << std::flush;
    return TensorList();
  };
  return {std::make_shared<const ExternalFunction>(ExternalFunction{call, {}, false, std::move(texts)})};
}

bool is_print(const Primitive& primitive) {
  const auto* op = std::get_if<External>(&primitive);
  return op != nullptr && !op->function->printed.empty();
}

Printed::Printed(const Scalar& number) : text(lamina::to_string(filled({{}, number.dtype(), cpu}, number))) {}

void flat_print(std::string_view format, const std::vector<Printed>& arguments) {
  const ErrorContext context("print");
  std::vector<std::string> texts(1);
  TensorList tensors;
  std::size_t places = 0;
  for (std::string_view rest = format; !rest.empty();) {
    const bool is_brace = rest[0] == '{' || rest[0] == '}';
    if (!is_brace || rest.starts_with("{{") || rest.starts_with("}}")) {
      texts.back() += rest[0];
    } else if (!rest.starts_with("{}")) {
      fail<ValueError>("the format \"{}\" has a lone brace; write {{}} for a value, and {{{{ or }}}} for a brace",
                       format);
    } else if (places++ < arguments.size()) {
      const Printed& argument = arguments[places - 1];
      if (is_complex_tensor(argument.tensor)) {
        const auto [re, im] = split_complex(argument.tensor);
        tensors.append(TensorList{re, im});
        texts.insert(texts.end(), {" + ", "j"});
      } else if (argument.is_tensor) {
        tensors.push_back(argument.tensor), texts.emplace_back();
      } else {
        texts.back() += argument.text;
      }
    }
    rest.remove_prefix(is_brace ? 2 : 1);
  }
  if (places != arguments.size())
    fail<ValueError>("the format \"{}\" has {} {{}} for {} values", format, places, arguments.size());
  for (const Tensor& tensor : tensors) require_usable(tensor);
  const Device device = tensors.empty() ? cpu : tensors[0].device();
  bind_all(printer(std::move(texts)), chain(TensorList{filled({{}, boolean, device}, true)}, tensors));
}

}  // namespace lamina::detail
