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
  if (holds<bool>(argument)) return std::get<bool>(argument.value);
  if (holds<std::int64_t>(argument)) return std::get<std::int64_t>(argument.value);
  return convert(argument, As<double>());
}

Operand convert(const Argument& argument, As<Operand>) {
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
    add_unary();
    add_elementwise();
    add_reductions();
    add_shape();
    add_indexing();
    add_linalg();
    add_nn();
    add_random();
    add_creation();
    add_members();
  }

  std::map<std::string, Op> ops;

 private:
  void enter(std::string name, const Op& entry) {
    if (const std::size_t colons = name.find("::"); colons != std::string::npos) name.replace(colons, 2, ".");
    ops.emplace(name, entry);
  }

  void add_unary() {
    LAMINA_OP(abs, "input");
    LAMINA_OP(neg, "input");
    LAMINA_OP(square, "input");
    LAMINA_OP(floor, "input");
    LAMINA_OP(ceil, "input");
    LAMINA_OP(trunc, "input");
    LAMINA_OP(round, "input");
    LAMINA_OP(sign, "input");
    LAMINA_OP(reciprocal, "input");
    LAMINA_OP(sqrt, "input");
    LAMINA_OP(rsqrt, "input");
    LAMINA_OP(exp, "input");
    LAMINA_OP(exp2, "input");
    LAMINA_OP(expm1, "input");
    LAMINA_OP(log, "input");
    LAMINA_OP(log2, "input");
    LAMINA_OP(log10, "input");
    LAMINA_OP(log1p, "input");
    LAMINA_OP(sin, "input");
    LAMINA_OP(cos, "input");
    LAMINA_OP(tan, "input");
    LAMINA_OP(asin, "input");
    LAMINA_OP(acos, "input");
    LAMINA_OP(atan, "input");
    LAMINA_OP(sinh, "input");
    LAMINA_OP(cosh, "input");
    LAMINA_OP(tanh, "input");
    LAMINA_OP(asinh, "input");
    LAMINA_OP(acosh, "input");
    LAMINA_OP(atanh, "input");
    LAMINA_OP(sigmoid, "input");
    LAMINA_OP(erf, "input");
    LAMINA_OP(erfc, "input");
    LAMINA_OP(erfinv, "input");
    LAMINA_OP(lgamma, "input");
    LAMINA_OP(digamma, "input");
    LAMINA_OP(sinc, "input");
    LAMINA_OP(isnan, "input");
    LAMINA_OP(isinf, "input");
    LAMINA_OP(isfinite, "input");
    LAMINA_OP(signbit, "input");
    LAMINA_OP(logical_not, "input");
    LAMINA_OP(bitwise_not, "input");
    LAMINA_OP(stop_gradient, "input");
  }

  void add_elementwise() {
    LAMINA_OP(polygamma, "n input");
    LAMINA_OP(logit, "input eps");
    LAMINA_OP(nan_to_num, "input nan posinf neginf");
    LAMINA_OP(add, "input other");
    LAMINA_OP(sub, "input other");
    LAMINA_OP(mul, "input other");
    LAMINA_OP(div, "input other");
    LAMINA_OP(floor_divide, "input other");
    LAMINA_OP(remainder, "input other");
    LAMINA_OP(fmod, "input other");
    LAMINA_OP(pow, "input exponent");
    LAMINA_OP(xlogy, "input other");
    LAMINA_OP(copysign, "input other");
    LAMINA_OP(atan2, "input other");
    LAMINA_OP(hypot, "input other");
    LAMINA_OP(maximum, "input other");
    LAMINA_OP(minimum, "input other");
    LAMINA_OP(logaddexp, "input other");
    LAMINA_OP(bitwise_and, "input other");
    LAMINA_OP(bitwise_or, "input other");
    LAMINA_OP(bitwise_xor, "input other");
    LAMINA_OP(logical_and, "input other");
    LAMINA_OP(logical_or, "input other");
    LAMINA_OP(logical_xor, "input other");
    LAMINA_OP(eq, "input other");
    LAMINA_OP(ne, "input other");
    LAMINA_OP(lt, "input other");
    LAMINA_OP(le, "input other");
    LAMINA_OP(gt, "input other");
    LAMINA_OP(ge, "input other");
    LAMINA_OP(isclose, "input other rtol atol equal_nan");
    enter("allclose", op(allclose_as_tensor, "input other rtol atol equal_nan"));
    LAMINA_OP(where, "condition input other");
    LAMINA_OP(clamp, "input min max");
    LAMINA_OP(lerp, "input end weight");
    enter("check", op(checked, "condition message"));
    enter("to", op(any_to, "input dtype"));
  }

  void add_reductions() {
    LAMINA_OP(sum, "input dim keepdim");
    LAMINA_OP(mean, "input dim keepdim");
    LAMINA_OP(all, "input dim keepdim");
    LAMINA_OP(any, "input dim keepdim");
    LAMINA_OP(amax, "input dim keepdim");
    LAMINA_OP(amin, "input dim keepdim");
    LAMINA_OP(logsumexp, "input dim keepdim");
    LAMINA_OP(prod, "input dim keepdim");
    LAMINA_OP(var, "input dim correction keepdim");
    LAMINA_OP(stddev, "input dim correction keepdim");
    LAMINA_OP(count_nonzero, "input dim");
    LAMINA_OP(argmax, "input dim keepdim");
    LAMINA_OP(argmin, "input dim keepdim");
    enter("median", op(any_median, "input dim keepdim"));
    LAMINA_OP(cumsum, "input dim");
    LAMINA_OP(cumprod, "input dim");
    LAMINA_OP(cummax, "input dim");
    LAMINA_OP(logcumsumexp, "input dim");
    LAMINA_OP(softmax, "input dim");
    LAMINA_OP(log_softmax, "input dim");
    LAMINA_OP(sort, "input dim descending");
    LAMINA_OP(argsort, "input dim descending");
    LAMINA_OP(topk, "input k dim largest");
    LAMINA_OP(searchsorted, "sorted_sequence input right");
  }

  void add_shape() {
    LAMINA_OP(reshape, "input shape");
    LAMINA_OP(flatten, "input start_dim end_dim");
    LAMINA_OP(squeeze, "input dim");
    LAMINA_OP(unsqueeze, "input dim");
    LAMINA_OP(permute, "input dims");
    LAMINA_OP(transpose, "input dim0 dim1");
    LAMINA_OP(movedim, "input source destination");
    LAMINA_OP(expand, "input size");
    LAMINA_OP(broadcast_to, "input size");
    LAMINA_OP(narrow, "input dim start length");
    LAMINA_OP(select, "input dim index");
    LAMINA_OP(flip, "input dims");
    LAMINA_OP(roll, "input shifts dims");
    LAMINA_OP(tile, "input dims");
    LAMINA_OP(repeat_interleave, "input repeats dim");
    LAMINA_OP(pad, "input pad value");
    LAMINA_OP(cat, "tensors dim");
    LAMINA_OP(stack, "tensors dim");
    enter("split", op(any_split, "input split_size_or_sections dim"));
    LAMINA_OP(chunk, "input chunks dim");
    LAMINA_OP(unbind, "input dim");
    LAMINA_OP(meshgrid, "tensors indexing");
    LAMINA_OP(diag, "input diagonal");
    LAMINA_OP(diag_embed, "input offset dim1 dim2");
    LAMINA_OP(diagonal, "input offset dim1 dim2");
    LAMINA_OP(tril, "input diagonal");
    LAMINA_OP(triu, "input diagonal");
    LAMINA_OP(trace, "input");
    LAMINA_OP(diff, "input n dim prepend append");
  }

  void add_indexing() {
    enter("index", op(any_index, "input indices"));
    enter("index_put", op(index_put_by_list, "input indices values accumulate"));
    LAMINA_OP(index_select, "input dim index");
    LAMINA_OP(index_add, "input dim index source");
    LAMINA_OP(index_fill, "input dim index value");
    LAMINA_OP(gather, "input dim index");
    LAMINA_OP(scatter, "input dim index src");
    LAMINA_OP(scatter_add, "input dim index src");
    LAMINA_OP(take_along_dim, "input indices dim");
    LAMINA_OP(slice_scatter, "input src dim start end step");
    LAMINA_OP(select_scatter, "input src dim index");
    LAMINA_OP(masked_fill, "input mask value");
    LAMINA_OP(masked_scatter, "input mask source");
    LAMINA_OP(nonzero_static, "input size fill_value");
    LAMINA_OP(masked_select, "input mask");
    LAMINA_OP(nonzero, "input");
    LAMINA_OP(one_hot, "input num_classes");
  }

  void add_linalg() {
    LAMINA_OP(matmul, "input other");
    LAMINA_OP(dot, "input other");
    LAMINA_OP(outer, "input other");
    LAMINA_OP(kron, "input other");
    LAMINA_OP(tensordot, "input other dims_input dims_other");
    enter("einsum", op(einsum_of_list, "equation operands"));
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
    LAMINA_OP(linalg::svd, "A full_matrices");
    LAMINA_OP(linalg::svdvals, "A");
    LAMINA_OP(linalg::polar, "A");
    LAMINA_OP(linalg::pinv, "A rtol");
    enter("linalg::lstsq", op(default_lstsq, "A B"));
    enter("linalg::matrix_function", op(matrix_sine, "A"));
    LAMINA_OP(linalg::matrix_sqrt, "A");
    LAMINA_OP(linalg::matrix_log, "A");
    LAMINA_OP(linalg::matrix_exp, "A");
    LAMINA_OP(linalg::matrix_power, "A n");
    LAMINA_OP(linalg::cross, "input other dim");
    LAMINA_OP(linalg::vector_norm, "input ord dim keepdim");
    LAMINA_OP(linalg::matrix_norm, "A ord dim keepdim");
  }

  void add_nn() {
    LAMINA_OP(nn::relu, "input");
    LAMINA_OP(nn::leaky_relu, "input negative_slope");
    LAMINA_OP(nn::elu, "input alpha");
    LAMINA_OP(nn::silu, "input");
    LAMINA_OP(nn::gelu, "input approximate");
    LAMINA_OP(nn::softplus, "input beta threshold");
    LAMINA_OP(nn::linear, "input weight bias");
    LAMINA_OP(nn::embedding, "input weight");
    LAMINA_OP(nn::layer_norm, "input normalized_shape weight bias eps");
    LAMINA_OP(nn::conv1d, "input weight bias stride padding dilation groups");
    LAMINA_OP(nn::conv2d, "input weight bias stride padding dilation groups");
    LAMINA_OP(nn::max_pool2d, "input kernel_size stride padding dilation ceil_mode");
    LAMINA_OP(nn::avg_pool2d, "input kernel_size stride padding ceil_mode count_include_pad");
    LAMINA_OP(nn::cross_entropy, "input target weight ignore_index reduction label_smoothing");
    LAMINA_OP(nn::mse_loss, "input target reduction");
  }

  void add_random() {
    enter("random::key", op(key_on_cpu, "seed"));
    LAMINA_OP(random::split, "key n");
    LAMINA_OP(random::fold_in, "key data");
    LAMINA_OP(random::uniform, "key shape dtype");
    LAMINA_OP(random::normal, "key shape dtype");
    LAMINA_OP(random::randint, "key low high shape");
    enter("random::bernoulli", op(any_bernoulli, "key p shape"));
    LAMINA_OP(random::randperm, "key n");
    LAMINA_OP(random::categorical, "key logits dim");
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
