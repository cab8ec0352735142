#include <algorithm>
#include <array>

#include "tests/laws/table.hpp"

namespace lamina::testing {
namespace {

Argument parts(const Tensor& real_and_imaginary) {
  Argument argument(real_and_imaginary);
  argument.holds_parts = true;
  return argument;
}

Argument complex_values(Draw& d, const Shape& shape) { return parts(d.reals(concatenated(shape, {2}))); }

// The imaginary parts are small, so matrices stay well conditioned, and eigenvalues apart. In degenerate data
// they are not, since finite differences cannot resolve the small gaps that they would open.
Argument made_complex(const Argument& argument, Draw& d) {
  const auto* x = std::get_if<Tensor>(&argument.value);
  if (x == nullptr || !is_floating(x->dtype())) return argument;
  const double size = d.is_degenerate() ? 1 : 0.02;
  return parts(stack({*x, d.reals(x->shape(), {-size, size})}, -1));
}

void add_rows_made_complex(Table& table) {
  constexpr std::array ops{"div",
                           "pow",
                           "sqrt",
                           "tanh",
                           "abs",
                           "prod",
                           "cumprod",
                           "linalg.det",
                           "linalg.slogdet",
                           "linalg.solve",
                           "linalg.lu_factor",
                           "linalg.lu_solve",
                           "linalg.qr",
                           "linalg.eigh",
                           "linalg.svd",
                           "linalg.polar",
                           "linalg.matrix_function",
                           "linalg.eig"};
  for (const std::string op : ops) {
    const DrawArguments generate = std::ranges::find(table.rows, op, &Row::op)->generate;
    table.add({op.c_str()}, [=](Draw& d) {
      Arguments arguments = generate(d);
      for (Argument& argument : arguments) argument = made_complex(argument, d);
      // The columns that these leave out are free.
      if (op == "linalg.qr") arguments[1] = "reduced";
      if (op == "linalg.svd") arguments[1] = false;
      return arguments;
    });
  }
}

Argument any_norm(Draw& d) { return d.one_of({"backward", "forward", "ortho"}); }

void add_fourier_rows(Table& table, const std::string& name) {
  const auto signal = [is_real = name == "fft.rfft"](Draw& d, const Shape& shape) {
    return is_real || d.between(0, 3) == 0 ? Argument(d.values(shape, d.dtype())) : complex_values(d, shape);
  };
  table.add({name.c_str()}, [=](Draw& d) -> Arguments {
    const Shape shape = d.shape(1, 3);
    const std::int64_t dim = d.dim(shape);
    const std::int64_t n = d.between(1, 7);
    return {signal(d, shape), size_at(shape, dim) < 2 ? n : d.maybe(n), dim, any_norm(d)};
  });
  table.add({(name + "2").c_str(), (name + "n").c_str()}, [=](Draw& d) -> Arguments {
    const Shape shape = d.shape(2, 3, 2);
    const Dims order = d.permutation(shape);
    const IntList lengths{d.between(1, 5), d.between(1, 5)};
    return {signal(d, shape), d.flag() ? lengths : IntList(), Dims{order[0], order[1]}, any_norm(d)};
  });
}

}  // namespace

void add_complex_rows(Table& table) {
  table.add({"real", "conj", "angle", "sgn"}, [](Draw& d) -> Arguments { return {d.values(d.shape(), d.dtype())}; });
  table.add({"real", "imag", "conj", "angle", "sgn", "view_as_real"},
            [](Draw& d) -> Arguments { return {complex_values(d, d.shape())}; });
  table.add({"complex", "polar"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.reals(d.broadcastable(shape)), d.reals(shape)};
  });
  table.add({"view_as_complex"}, [](Draw& d) -> Arguments { return {d.reals(concatenated(d.shape(), {2}))}; });
  table.add({"vdot"}, [](Draw& d) -> Arguments {
    const Shape shape{d.size()};
    return {complex_values(d, shape), complex_values(d, shape)};
  });
  for (const char* name : {"fft.fft", "fft.ifft", "fft.rfft", "fft.irfft"}) add_fourier_rows(table, name);
  table.add({"fft.fftshift", "fft.ifftshift"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.values(shape, d.dtype()), d.dims(shape)};
  });
  // The diagonal keeps the eigenvalues apart, and in one order.
  table.add({"linalg.eig", "linalg.eigvals"}, [](Draw& d) -> Arguments {
    const Shape batch = d.batch_shape();
    const std::int64_t n = d.size();
    const Tensor near = d.reals(concatenated(batch, {n, n}), {-0.2, 0.2});
    return {near + diag(arange(n, near.dtype(), near.device()) * 2)};
  });
  add_rows_made_complex(table);
}

}  // namespace lamina::testing
