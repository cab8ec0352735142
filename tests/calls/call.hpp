#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "lamina/ops.hpp"

namespace lamina::testing {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensors(const Tensors&)>;

// The value of any parameter of any op.
struct Argument {
  using List = std::vector<Argument>;

  Argument(std::nullopt_t null = none) : value(null) {}
  Argument(bool flag) : value(flag) {}
  Argument(int number) : value(std::int64_t{number}) {}
  Argument(std::int64_t number) : value(number) {}
  Argument(double number) : value(number) {}
  Argument(std::complex<double> number) : value(number) {}
  Argument(const char* text) : value(std::string(text)) {}
  Argument(const std::string& text) : value(text) {}
  Argument(DType dtype) : value(dtype) {}
  Argument(Device device) : value(device) {}
  Argument(const Slice& range) : value(range) {}
  Argument(const Tensor& tensor) : value(tensor) {}
  Argument(const List& items) : value(items) {}
  Argument(const IntList& items) : value(List(items.begin(), items.end())) {}

  std::variant<std::nullopt_t, bool, std::int64_t, double, std::string, DType, Device, Slice, Tensor, List,
               std::complex<double>>
      value;
  // The op gets view_as_complex of the tensor. So the laws of real functions hold for complex ones too.
  bool holds_parts = false;
};
using Arguments = Argument::List;

// A public op. An argument of the wrong type makes `invoke` throw std::invalid_argument.
struct Op {
  std::vector<std::string> parameters;
  std::function<Tensors(const Arguments&)> invoke;
  bool (*compiles_with)(const Arguments&);  // Whether the arguments have the right C++ types.
};

// Every public op, creation function and member of Tensor, by a name such as "sum" or "linalg.solve".
const std::map<std::string, Op>& registry();

// An op with all its arguments. Its tensors, those in lists included, are numbered from left to right.
class Call {
 public:
  Call(std::string op, Arguments arguments);

  const std::string& op() const { return op_; }
  const Arguments& arguments() const { return arguments_; }
  const Tensors& tensors() const { return tensors_; }
  // "input", or "tensors.1" for an item of a list.
  const std::vector<std::string>& tensor_names() const { return tensor_names_; }
  // Whether the shape of the result, or a C++ result, depends on the values of a tensor, so that it cannot be batched
  // or recorded.
  bool decides_shape(std::size_t tensor) const;

  // The op's results, with these tensors in place of the call's own.
  Tensors operator()(const Tensors& tensors) const;

  friend std::string to_string(const Call& call);

 private:
  std::string op_;
  Arguments arguments_;
  Tensors tensors_;
  std::vector<std::string> tensor_names_;
};

// Each complex tensor as its view_as_real.
Tensors as_real(Tensors tensors);

// Whether the call is defined only for symmetric matrices, and so its derivatives only along symmetric directions.
bool takes_symmetric_matrix(const Call& call);
Tensor symmetric_part(const Tensor& matrices);

// "linalg::solve" for "linalg.solve".
std::string qualified_name(std::string op);

// False for a tensor that is undefined or has escaped from a transform.
bool is_usable(const Tensor& x);

// The dtype, the shape and the first values, at full precision.
std::string describe(const Tensor& x);
std::string describe(double x);

// The float that "nan", "inf" or "-inf" stands for.
double non_finite(const std::string& text);

}  // namespace lamina::testing
