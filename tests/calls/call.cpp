#include "tests/calls/call.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>
#include <utility>

namespace lamina::testing {
namespace {

void for_each_tensor(Argument& argument, const std::string& name,
                     const std::function<void(Tensor&, const std::string&, bool holds_parts)>& visit) {
  if (auto* tensor = std::get_if<Tensor>(&argument.value)) visit(*tensor, name, argument.holds_parts);
  if (auto* list = std::get_if<Argument::List>(&argument.value))
    for (std::size_t i = 0; i < list->size(); ++i) for_each_tensor((*list)[i], name + "." + std::to_string(i), visit);
}

// At most `count` elements in row-major order. The rest is not copied, as it may be a broadcast beyond any memory.
Tensor first_elements(Tensor x, std::int64_t count) {
  if (x.numel() <= count) return x;
  std::int64_t inner = 1;
  for (std::int64_t dim = x.ndim(); dim-- > 0; inner *= x.size(dim))
    x = narrow(x, dim, 0, std::min(x.size(dim), (count - 1) / inner + 1));
  return narrow(flatten(x), 0, 0, count);
}

struct Printer {
  std::string operator()(std::nullopt_t) const { return "none"; }
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(std::int64_t number) const { return std::to_string(number); }
  std::string operator()(double number) const { return "double(" + describe(number) + ")"; }
  std::string operator()(std::complex<double> z) const {
    return "complex(" + describe(z.real()) + ", " + describe(z.imag()) + ")";
  }
  std::string operator()(const std::string& text) const { return '"' + text + '"'; }
  std::string operator()(DType dtype) const { return to_string(dtype); }
  std::string operator()(Device device) const { return to_string(device); }
  std::string operator()(const Tensor& tensor) const { return describe(tensor); }
  std::string operator()(const Slice& range) const {
    const auto bound = [](std::optional<std::int64_t> at) { return at ? std::to_string(*at) : ""; };
    return bound(range.start) + ":" + bound(range.stop) + ":" + std::to_string(range.step);
  }
  std::string operator()(const Argument::List& items) const { return "{" + joined(items) + "}"; }

  std::string joined(const Argument::List& items) const {
    std::string text;
    for (const Argument& item : items)
      text += (text.empty() ? "" : ", ") + std::string(item.holds_parts ? "complex of " : "") +
              std::visit(*this, item.value);
    return text;
  }
};

}  // namespace

Call::Call(std::string op, Arguments arguments) : op_(std::move(op)), arguments_(std::move(arguments)) {
  const std::vector<std::string>& parameters = registry().at(op_).parameters;
  if (arguments_.size() != parameters.size()) throw std::invalid_argument("wrong number of arguments for " + op_);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    for_each_tensor(arguments_[i], parameters[i], [&](const Tensor& tensor, const std::string& name, bool) {
      tensors_.push_back(tensor);
      tensor_names_.push_back(name);
    });
  }
}

bool Call::decides_shape(std::size_t tensor) const {
  const auto is_index = [](const std::string& name) { return name.starts_with("indices."); };
  const bool is_mask = is_index(tensor_names_[tensor]) && tensors_[tensor].dtype() == boolean;
  if (op_ == "index") return is_mask;
  if (op_ == "index_put") return is_mask && std::ranges::count_if(tensor_names_, is_index) > 1;
  if (op_ == "masked_select") return tensor_names_[tensor] == "mask";
  if (op_ == "one_hot") return std::get<std::int64_t>(arguments_[1].value) == -1;
  constexpr std::array readers{"nonzero", "allclose", "item", "to_vector", "copy_to", "data", "operator bool"};
  return std::ranges::find(readers, op_) != readers.end();
}

Tensors Call::operator()(const Tensors& tensors) const {
  Arguments arguments = arguments_;
  std::size_t next = 0;
  for (Argument& argument : arguments)
    for_each_tensor(argument, "", [&](Tensor& slot, const std::string&, bool holds_parts) {
      slot = tensors.at(next++);
      if (holds_parts && is_usable(slot) && is_floating(slot.dtype()) && slot.ndim() > 0 && slot.size(-1) == 2)
        slot = view_as_complex(slot);
    });
  return registry().at(op_).invoke(arguments);
}

std::string to_string(const Call& call) {
  return qualified_name(call.op_) + "(" + Printer().joined(call.arguments_) + ")";
}

Tensors as_real(Tensors tensors) {
  for (Tensor& x : tensors)
    if (is_complex(x.dtype())) x = view_as_real(x);
  return tensors;
}

bool takes_symmetric_matrix(const Call& call) {
  constexpr std::array ops{"linalg.cholesky", "linalg.cholesky_ex", "linalg.eigh", "linalg.eigvalsh"};
  return std::ranges::count(ops, call.op()) > 0 && !call.arguments()[0].holds_parts &&
         !is_complex(call.tensors()[0].dtype());
}

Tensor symmetric_part(const Tensor& matrices) { return (matrices + transpose(matrices, -1, -2)) / 2; }

std::string qualified_name(std::string op) {
  const std::size_t dot = op.find('.');
  return dot == std::string::npos ? op : op.replace(dot, 1, "::");
}

std::string describe(double x) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), x).ptr};
}

bool is_usable(const Tensor& x) {
  try {
    stop_gradient(x);
  } catch (const Error&) {
    return false;
  }
  return true;
}

std::string describe(const Tensor& x) {
  if (!is_usable(x)) return x.defined() ? "escaped" : "undefined";
  constexpr std::int64_t most = 36;
  const Tensor first = first_elements(x, most);
  std::string text;
  const auto add = [&](const std::string& value) { text += (text.empty() ? "" : ", ") + value; };
  if (is_complex(x.dtype()))
    for (const auto z : first.to_vector<std::complex<double>>())
      add("(" + describe(z.real()) + ", " + describe(z.imag()) + ")");
  else if (is_floating(x.dtype()))
    for (const double value : first.to_vector<double>()) add(describe(value));
  else
    for (const std::int64_t value : first.to_vector<std::int64_t>()) add(std::to_string(value));
  return to_string(x.dtype()) + to_string(x.shape()) + "{" + text + (x.numel() > most ? ", ...}" : "}");
}

double non_finite(const std::string& text) {
  if (text != "nan" && text != "inf" && text != "-inf") throw std::invalid_argument('"' + text + "\" is not a number");
  return std::stod(text);
}

}  // namespace lamina::testing
