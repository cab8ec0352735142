#include <array>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <utility>

#include "lamina/io.hpp"
#include "src/core/dtypes.hpp"
#include "tests/calls/call.hpp"

namespace lamina::testing {
namespace {

// From an argument to a parameter of type T.
template <class T>
using As = std::type_identity<T>;

template <class T>
bool holds(const Argument& argument) {
  return std::holds_alternative<T>(argument.value);
}

template <class T>
const T& held(const Argument& argument, const std::string& expected) {
  if (!holds<T>(argument)) throw std::invalid_argument("an argument that must be " + expected + " is not");
  return std::get<T>(argument.value);
}

const Tensor& convert(const Argument& argument, As<Tensor>) { return held<Tensor>(argument, "a tensor"); }
bool convert(const Argument& argument, As<bool>) { return held<bool>(argument, "a bool"); }
DType convert(const Argument& argument, As<DType>) { return held<DType>(argument, "a dtype"); }
Device convert(const Argument& argument, As<Device>) { return held<Device>(argument, "a device"); }
std::int64_t convert(const Argument& argument, As<std::int64_t>) { return held<std::int64_t>(argument, "an integer"); }
Dim convert(const Argument& argument, As<Dim>) { return convert(argument, As<std::int64_t>()); }
std::string_view convert(const Argument& argument, As<std::string_view>) {
  return held<std::string>(argument, "a string");
}

double convert(const Argument& argument, As<double>) {
  if (holds<std::string>(argument)) return non_finite(std::get<std::string>(argument.value));
  if (holds<std::int64_t>(argument)) return static_cast<double>(std::get<std::int64_t>(argument.value));
  return held<double>(argument, "a number");
}

Scalar convert(const Argument& argument, As<Scalar>) {
  if (holds<std::complex<double>>(argument)) return std::get<std::complex<double>>(argument.value);
  if (holds<bool>(argument)) return std::get<bool>(argument.value);
  if (holds<std::int64_t>(argument)) return std::get<std::int64_t>(argument.value);
  return convert(argument, As<double>());
}

Operand convert(const Argument& argument, As<Operand>) {
  if (holds<std::complex<double>>(argument)) return std::get<std::complex<double>>(argument.value);
  if (holds<bool>(argument)) return std::get<bool>(argument.value);
  if (holds<std::int64_t>(argument)) return std::get<std::int64_t>(argument.value);
  if (holds<double>(argument)) return std::get<double>(argument.value);
  return held<Tensor>(argument, "a tensor or a number");
}

Index convert(const Argument& argument, As<Index>) {
  if (holds<std::int64_t>(argument)) return std::get<std::int64_t>(argument.value);
  if (holds<Slice>(argument)) return std::get<Slice>(argument.value);
  if (holds<Tensor>(argument)) return std::get<Tensor>(argument.value);
  const auto& word = held<std::string>(argument, "an index");
  if (word == "none") return none;
  if (word == "ellipsis") return ellipsis;
  throw std::invalid_argument('"' + word + "\" is not an index");
}

template <class T>
std::vector<T> convert(const Argument& argument, As<std::vector<T>>) {
  std::vector<T> items;
  for (const Argument& item : held<Argument::List>(argument, "a list")) items.push_back(convert(item, As<T>()));
  return items;
}

IntList convert(const Argument& argument, As<IntList>) {
  if (holds<std::nullopt_t>(argument)) return none;
  return convert(argument, As<std::vector<std::int64_t>>());
}

template <class T>
std::optional<T> convert(const Argument& argument, As<std::optional<T>>) {
  if (holds<std::nullopt_t>(argument)) return none;
  return convert(argument, As<T>());
}

// A parameter whose type chooses between two overloads.
template <class First, class Second>
std::variant<First, Second> convert(const Argument& argument, As<std::variant<First, Second>>) {
  using Either = std::variant<First, Second>;
  if (holds<First>(argument)) return Either(std::in_place_index<0>, convert(argument, As<First>()));
  return Either(std::in_place_index<1>, convert(argument, As<Second>()));
}

template <class... Parameters>
bool converts_to(const Arguments& arguments) {
  try {
    std::size_t next = 0;
    (convert(arguments.at(next++), As<std::remove_cvref_t<Parameters>>()), ...);
  } catch (const std::invalid_argument&) {
    return false;
  }
  return true;
}

// From a result to a list.
Tensors listed(const Tensor& result) { return {result}; }
Tensors listed(const Tensors& results) { return results; }
Tensors listed(const linalg::SvdResult& result) { return {result.U, result.S, result.Vh}; }
template <class Pair>
  requires(sizeof(Pair) == 2 * sizeof(Tensor))
Tensors listed(const Pair& result) {
  const auto& [first, second] = result;
  return {first, second};
}

template <class Result, class... Parameters, std::size_t... I>
Tensors invoke(Result (*function)(Parameters...), const Arguments& arguments, std::index_sequence<I...>) {
  return listed(function(convert(arguments.at(I), As<std::remove_cvref_t<Parameters>>())...));
}

// `names` holds the names of the function's parameters, between spaces.
template <class Result, class... Parameters>
Op op(Result (*function)(Parameters...), const char* names) {
  std::istringstream words(names);
  return {{std::istream_iterator<std::string>(words), {}},
          [function](const Arguments& arguments) {
            return invoke(function, arguments, std::index_sequence_for<Parameters...>());
          },
          converts_to<Parameters...>};
}

// Overloaded functions, and those that do not take and give plain tensors.
Tensor default_lstsq(const Tensor& a, const Tensor& b) { return linalg::lstsq(a, b); }
Tensor matrix_sine(const Tensor& a) { return linalg::matrix_function(a, lamina::sin); }
Tensors any_split(const Tensor& input, const std::variant<std::int64_t, IntList>& sizes, Dim dim) {
  return std::visit([&](const auto& either) { return split(input, either, dim); }, sizes);
}
Tensors any_median(const Tensor& input, std::optional<Dim> dim, bool keepdim) {
  return dim ? listed(median(input, *dim, keepdim)) : listed(median(input));
}
Tensor any_bernoulli(const Tensor& key, const Operand& p, const std::optional<Shape>& shape) {
  return shape ? random::bernoulli(key, p, *shape) : random::bernoulli(key, p);
}
Tensor any_index(const Tensor& input, const std::vector<Index>& indices) {
  if (indices.size() == 1) return input[indices[0]];
  return indices.size() == 2 ? input(indices[0], indices[1]) : index(input, indices);
}
Tensor index_put_by_list(const Tensor& input, const std::vector<Index>& indices, const Operand& values,
                         bool accumulate) {
  return index_put(input, indices, values, accumulate);
}
Tensor einsum_of_list(std::string_view equation, const Tensors& operands) { return einsum(equation, operands); }
Tensor allclose_as_tensor(const Tensor& input, const Tensor& other, double rtol, double atol, bool equal_nan) {
  const bool verdict = allclose(input, other, rtol, atol, equal_nan);
  return tensor(verdict, none, input.device());
}
Tensor checked(const Tensor& condition, std::string_view message) {
  check(condition, message);
  return condition;
}
Tensor any_to(const Tensor& input, const std::variant<DType, Device>& target) {
  return std::visit([&](auto either) { return input.to(either); }, target);
}
Tensor interp_of_tensors(const Tensor& x, const Tensor& xp, const Tensor& fp, std::optional<double> left,
                         std::optional<double> right) {
  return interp(x, xp, fp, left, right);
}
Tensor spline_at(const Tensor& x, const Tensor& xp, const Tensor& fp, std::string_view ends) {
  return cubic_spline(xp, fp, ends)(x);
}
Tensor take_by_word(const Tensor& input, Dim dim, const Tensor& index, std::string_view out_of_range, Scalar fill) {
  if (out_of_range == "fill") return take(input, dim, index, {OutOfRange::Fill, fill});
  return take(input, dim, index, {out_of_range == "clamp" ? OutOfRange::Clamp : OutOfRange::Error});
}
Tensor key_on_cpu(std::int64_t seed) { return random::key(seed); }

Tensor any_tensor(const std::variant<double, std::vector<double>>& values, const std::optional<Shape>& shape,
                  std::optional<DType> dtype, Device device) {
  if (values.index() == 0) return tensor(std::get<0>(values), dtype, device);
  return shape ? tensor(std::get<1>(values), *shape, dtype, device) : tensor(std::get<1>(values), dtype, device);
}
// A shape that the memory cannot hold comes with a null pointer.
Tensor borrowed_zeros(const Shape& shape) {
  static const std::array<double, 256> memory{};
  double count = 1;
  for (const std::int64_t extent : shape) count *= static_cast<double>(extent);
  return borrow(count <= static_cast<double>(memory.size()) ? memory.data() : nullptr, shape);
}
Tensor any_zeros_like(const Tensor& input, std::optional<DType> dtype, std::optional<Device> device) {
  return dtype ? zeros_like(input, *dtype, device) : zeros_like(input);
}
Tensor any_ones_like(const Tensor& input, std::optional<DType> dtype, std::optional<Device> device) {
  return dtype ? lamina::ones_like(input, *dtype, device) : lamina::ones_like(input);
}
Tensor any_full_like(const Tensor& input, Scalar value, std::optional<DType> dtype, std::optional<Device> device) {
  return dtype ? full_like(input, value, *dtype, device) : full_like(input, value);
}
Tensor any_eye(std::int64_t rows, std::optional<std::int64_t> columns, DType dtype, Device device) {
  return columns ? eye(rows, *columns, dtype, device) : eye(rows, dtype, device);
}
Tensor any_arange(std::optional<Scalar> start, Scalar end, std::optional<Scalar> step, std::optional<DType> dtype,
                  Device device) {
  if (step) return arange(start.value_or(0), end, *step, dtype, device);
  return start ? arange(*start, end, dtype, device) : arange(end, dtype, device);
}

// The members of Tensor. A C++ result comes back as a tensor.
Tensor size_of_dim(const Tensor& input, Dim dim) { return tensor(input.size(dim)); }
Tensor counts_of(const Tensor& input) { return tensor({input.ndim(), input.numel()}); }
Tensor contiguous_form(const Tensor& input) { return input.contiguous(); }
Tensor truth_of(const Tensor& input) { return tensor(static_cast<bool>(input)); }
Tensor printed_length(const Tensor& input) { return tensor(to_string(input).size()); }

Tensor item_as(const Tensor& input, DType dtype) {
  return detail::with_element_type(dtype, [&]<class T>() { return tensor(input.item<T>()); });
}
Tensor length_of_vector(const Tensor& input, DType dtype) {
  return detail::with_element_type(dtype, [&]<class T>() { return tensor(input.to_vector<T>().size()); });
}
Tensor last_of_data(const Tensor& input, DType dtype) {
  return detail::with_element_type(dtype, [&]<class T>() {
    const T* elements = input.data<T>();
    return tensor(input.numel() > 0 ? elements[input.numel() - 1] : T());
  });
}
Tensor copied_over(const Tensor& input, std::vector<double> destination) {
  input.copy_to(destination);
  return tensor(destination);
}

// Registers a function under its own name, written with a dot after the namespace.
#define LAMINA_OP(function, parameters) enter(#function, op(function, parameters))

class Registrar {
 public:
  Registrar() {
    add_declared();
    add_wrapped();
    add_linalg();
    add_creation();
    add_members();
  }

  std::map<std::string, Op> ops;

 private:
  void enter(std::string name, const Op& entry) {
    if (const std::size_t colons = name.find("::"); colons != std::string::npos) name.replace(colons, 2, ".");
    ops.emplace(name, entry);
  }

  // The ops of include/lamina/ops that are not named below, with the parameters as they are declared.
  void add_declared() {
#include "declared_ops.inc"
#define LAMINA_UNARY(Fn, name, exposure, ...) LAMINA_IF_OP_##exposure(LAMINA_OP(name, "input");)
#include "lamina/detail/unary_functions.def"
#define LAMINA_BINARY(Fn, name, exposure, ...) LAMINA_IF_OP_##exposure(LAMINA_OP(name, "input other");)
#include "lamina/detail/binary_functions.def"
  }

  void add_wrapped() {
    enter("allclose", op(allclose_as_tensor, "input other rtol atol equal_nan"));
    enter("check", op(checked, "condition message"));
    enter("to", op(any_to, "input dtype"));
    enter("median", op(any_median, "input dim keepdim"));
    enter("split", op(any_split, "input split_size_or_sections dim"));
    enter("index", op(any_index, "input indices"));
    enter("index_put", op(index_put_by_list, "input indices values accumulate"));
    enter("einsum", op(einsum_of_list, "equation operands"));
    enter("interp", op(interp_of_tensors, "x xp fp left right"));
    enter("cubic_spline", op(spline_at, "x xp fp ends"));
    enter("take", op(take_by_word, "input dim index out_of_range fill_value"));
    enter("linalg::lstsq", op(default_lstsq, "A B"));
    enter("linalg::matrix_function", op(matrix_sine, "A"));
    enter("random::key", op(key_on_cpu, "seed"));
    enter("random::bernoulli", op(any_bernoulli, "key p shape"));
  }

  // With the names that PyTorch gives the matrices.
  void add_linalg() {
    LAMINA_OP(linalg::solve, "A B");
    LAMINA_OP(linalg::inv, "A");
    LAMINA_OP(linalg::cholesky, "A upper");
    LAMINA_OP(linalg::solve_ex, "A B");
    LAMINA_OP(linalg::inv_ex, "A");
    LAMINA_OP(linalg::cholesky_ex, "A upper");
    LAMINA_OP(linalg::solve_triangular, "A B upper left unitriangular");
    LAMINA_OP(linalg::cholesky_solve, "B L upper");
    LAMINA_OP(linalg::lu_factor, "A");
    LAMINA_OP(linalg::lu_solve, "LU pivots B left adjoint");
    LAMINA_OP(linalg::det, "A");
    LAMINA_OP(linalg::slogdet, "A");
    LAMINA_OP(linalg::qr, "A mode");
    LAMINA_OP(linalg::eigh, "A");
    LAMINA_OP(linalg::eigvalsh, "A");
    LAMINA_OP(linalg::eig, "A");
    LAMINA_OP(linalg::eigvals, "A");
    LAMINA_OP(linalg::svd, "A full_matrices");
    LAMINA_OP(linalg::svdvals, "A");
    LAMINA_OP(linalg::polar, "A");
    LAMINA_OP(linalg::pinv, "A rtol");
    LAMINA_OP(linalg::matrix_sqrt, "A");
    LAMINA_OP(linalg::matrix_log, "A");
    LAMINA_OP(linalg::matrix_exp, "A");
    LAMINA_OP(linalg::matrix_power, "A n");
    LAMINA_OP(linalg::matrix_norm, "A ord dim keepdim");
  }

  void add_creation() {
    enter("tensor", op(any_tensor, "values shape dtype device"));
    enter("borrow", op(borrowed_zeros, "shape"));
    LAMINA_OP(zeros, "shape dtype device");
    LAMINA_OP(ones, "shape dtype device");
    LAMINA_OP(full, "shape value dtype device");
    enter("zeros_like", op(any_zeros_like, "input dtype device"));
    enter("ones_like", op(any_ones_like, "input dtype device"));
    enter("full_like", op(any_full_like, "input value dtype device"));
    enter("eye", op(any_eye, "rows columns dtype device"));
    enter("arange", op(any_arange, "start end step dtype device"));
    LAMINA_OP(linspace, "start end steps dtype device");
    enter("key", op(random::key, "seed device"));
  }

  void add_members() {
    enter("size", op(size_of_dim, "input dim"));
    enter("numel", op(counts_of, "input"));
    enter("contiguous", op(contiguous_form, "input"));
    enter("operator bool", op(truth_of, "input"));
    enter("to_string", op(printed_length, "input"));
    enter("item", op(item_as, "input dtype"));
    enter("to_vector", op(length_of_vector, "input dtype"));
    enter("data", op(last_of_data, "input dtype"));
    enter("copy_to", op(copied_over, "input destination"));
  }
};

}  // namespace

const std::map<std::string, Op>& registry() {
  static const std::map<std::string, Op> ops = Registrar().ops;
  return ops;
}

}  // namespace lamina::testing
