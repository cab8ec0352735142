#include "transforms/fourier_products.hpp"

#include <bit>
#include <numbers>

#include "lamina/ops/complex.hpp"
#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/fft.hpp"
#include "lamina/ops/products.hpp"
#include "lamina/ops/shape.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/graph/expansion.hpp"
#include "src/ops/complex.hpp"

namespace lamina::detail {
namespace {

constexpr std::int64_t max_radix = 16, max_prime_radix = 64;

// exp(-2 pi i k / n)
Tensor roots_of_unity(const Tensor& k, std::int64_t n, DType dtype) {
  const Tensor turns = convert(k % n, float64) * (-2 * std::numbers::pi / static_cast<double>(n));
  return convert(complex_of(cos(turns), sin(turns)), dtype);
}

Tensor products_of_positions(std::int64_t rows, std::int64_t columns) {
  return iota({rows, 1}, 0, cpu) * iota({1, columns}, 1, cpu);
}

Tensor dft_by_products(const Tensor& z);

// Bluestein's algorithm: j k = (j^2 + k^2 - (k - j)^2) / 2 makes it a convolution, of a length that has small factors.
Tensor dft_by_chirps(const Tensor& z) {
  const std::int64_t n = z.shape().back();
  const auto padded = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * n - 1)));
  const Tensor position = iota({padded}, 0, cpu);
  const Tensor filter = roots_of_unity(-square(minimum(position, padded - position)), 2 * n, complex128);
  const Tensor chirp = convert(conjugate(slice_axis(filter, 0, {.size = n})), z.dtype());
  const Tensor spectrum =
      dft_by_products(pad(z * chirp, {0, padded - n})) * convert(fft::fft(filter, none, 0, "forward"), z.dtype());
  return conjugate(slice_axis(dft_by_products(conjugate(spectrum)), z.ndim() - 1, {.size = n})) * chirp;
}

// The forward transform of the rows of a matrix, by Cooley and Tukey.
Tensor dft_by_products(const Tensor& z) {
  const std::int64_t lines = z.shape()[0];
  const std::int64_t n = z.shape()[1];
  std::int64_t radix = std::min(n, max_radix);
  while (n % radix != 0) --radix;
  for (std::int64_t prime = max_prime_radix; radix == 1 && prime > max_radix; --prime)
    if (n % prime == 0) radix = prime;
  if (radix == 1) return n == 1 ? z : dft_by_chirps(z);
  const std::int64_t rest = n / radix;
  const Tensor butterfly = roots_of_unity(products_of_positions(radix, radix), radix, z.dtype());
  if (rest == 1) return matmul(z, butterfly);
  const Tensor columns = matmul(butterfly, reshape_to(z, {lines, radix, rest})) *
                         roots_of_unity(products_of_positions(radix, rest), n, z.dtype());
  const Tensor rows = dft_by_products(reshape_to(columns, {lines * radix, rest}));
  return reshape_to(matrix_transpose(reshape_to(rows, {lines, radix, rest})), {lines, n});
}

Tensor fft_by_products(const Fft& op, const Tensor& x) {
  using enum FourierKind;
  const std::int64_t n = op.length;
  Tensor z = move_axis(op.kind == FromReal ? convert(x, complex_dtype(x.dtype())) : from_interleaved(x), op.axis, -1);
  const std::int64_t last = z.ndim() - 1;
  if (op.kind == ToReal) {
    const auto [re, im] = split_complex(z);
    const Tensor entry = iota({n / 2 + 1}, 0, cpu);
    z = complex_of(re, where((entry > 0) & (2 * entry < n), im, 0));
    z = concat(TensorList{z, conjugate(slice_axis(z, last, {(n - 1) / 2, (n - 1) / 2, -1}))}, last);
  }
  const auto mirrored = [&](const Tensor& w) { return op.kind == Backward || op.kind == ToReal ? conjugate(w) : w; };
  z = op.scale * reshape_to(mirrored(dft_by_products(reshape_to(mirrored(z), {z.numel() / n, n}))), z.shape());
  if (op.kind == ToReal) return real_part(z);
  return interleaved(move_axis(op.kind == FromReal ? slice_axis(z, last, {.size = n / 2 + 1}) : z, -1, op.axis));
}

}  // namespace

GraphPtr with_ffts_as_products(const GraphPtr& graph) {
  if (!any_primitive(*graph, &is_one_of<Fft>)) return graph;
  const auto of_body = [](const Graph& body) { return with_ffts_as_products(std::make_shared<const Graph>(body)); };
  return std::make_shared<const Graph>(with_nodes_expanded(*graph, [&](Node& node) -> std::optional<Graph> {
    const auto* op = std::get_if<Fft>(&node.primitive);
    if (op == nullptr) {
      if (!bodies_of(node.primitive).empty()) node.primitive = map_graphs(node.primitive, of_body);
      return none;
    }
    const auto expanded = [&](const TensorList& x) {
      Tensor y = x[0];
      for (std::int64_t i = 0; i <= op->more_axes; ++i) y = fft_by_products(op->pass(i, x[0].shape()), y);
      return TensorList{y};
    };
    return *record("export_c", {graph->type(node.inputs[0])}, expanded).graph;
  }));
}

}  // namespace lamina::detail
