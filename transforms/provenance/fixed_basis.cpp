#include "transforms/provenance/fixed_basis.hpp"

#include <range/v3/view/enumerate.hpp>
#include <unordered_map>

#include "lamina/ops/linalg.hpp"
#include "lamina/ops/shape.hpp"
#include "src/ops/linalg.hpp"
#include "src/ops/reduction.hpp"
#include "transforms/provenance/decomposition.hpp"

namespace lamina::detail {
namespace {

bool is_followed(const Provenance& node, std::size_t operand) { return (node.spectral->followed >> operand & 1U) != 0; }

// The function that a tensor of the kind Values applies.
class FunctionOfValues {
 public:
  FunctionOfValues(const ForwardLayer& layer, const Tensor& x)
      : layer_(layer), x_(x), tag_(*provenance_of(layer, x).spectral), lines_(lines_of(x)) {}

  const Lines& lines() const { return lines_; }

  // g(f(values)) as a matrix, [matrices, 1 or lines, n, n].
  Tensor matrix(ElementwiseFunction g) const {
    const Tensor smooth = matrix_series([&](const Tensor& t) { return g(at(t)); }, spectrum(), layer_.order());
    return tag_.source->unless_rank_deficient(smooth, [&] { return diag_embed(g(by_chain_rule())); });
  }

  // Its trace, [matrices, 1 or lines].
  Tensor trace(ElementwiseFunction g) const {
    const auto f = [&](const Tensor& t) { return g(at(t)); };
    if (tag_.source->is_svd() && layer_.order() == 2) return tag_.source->singular_series().trace(f, function_count());
    const Tensor smooth = trace_series(f, spectrum(), layer_.order());
    return tag_.source->unless_rank_deficient(smooth, [&] { return reduce(Combiner::Sum, g(by_chain_rule()), {2}); });
  }

  // [matrices, 1 or lines, n]
  Tensor by_chain_rule() const { return distinct_lines(lines_.of(without_history(layer_, x_))); }

 private:
  using Known = std::unordered_map<const Provenance*, Tensor>;

  Lines lines_of(const Tensor& x) const {
    const Layout& layout = provenance_of(layer_, x).spectral->layout;
    return {x.shape(), layout.batch, layout.values[0]};
  }

  std::int64_t function_count() const { return tag_.function_varies ? lines_.shape()[1] : 1; }
  Tensor distinct_lines(const Tensor& lines) const {
    return lines.shape()[1] == function_count() ? lines : slice_axis(lines, 1, {.size = 1});
  }

  Perturbed spectrum() const {
    const Perturbed& shared = tag_.source->spectrum();
    return {expand_to(shared.values, replaced(shared.values.shape(), 1, function_count())), shared.change};
  }

  Tensor at(const Tensor& points) const {
    Known known;
    return replay(x_, points, known);
  }

  Tensor replay(const Tensor& x, const Tensor& points, Known& known) const {
    const Provenance& node = provenance_of(layer_, x);
    if (node.spectral->followed == 0) return points;
    if (!is_one_of<Unary, Binary, Compare, Select, Convert>(node.primitive))
      return replay(node.operands[0], points, known);
    if (const auto found = known.find(&node); found != known.end()) return found->second;
    TensorList operands;
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      if (is_followed(node, i)) {
        operands.push_back(replay(node.operands[i], points, known));
      } else {
        const Tensor parameter = slice_axis(lines_of(x).of(without_history(layer_, node.operands[i])), 2, {.size = 1});
        const std::int64_t count = node.spectral->function_varies ? parameter.shape()[1] : 1;
        operands.push_back(expand_to(slice_axis(parameter, 1, {.size = count}), points.shape()));
      }
    }
    return known[&node] = bind_all(node.primitive, operands)[0];
  }

  const ForwardLayer& layer_;
  const Tensor& x_;
  const Spectral& tag_;
  Lines lines_;
};

// x times or over a function of the values, along their index.
Tensor scaled_by_matrix(const ForwardLayer& layer, const Tensor& x, const Tensor& values, bool divides) {
  const FunctionOfValues f(layer, values);
  const Tensor matrix = f.matrix([&](const Tensor& y) { return divides ? 1 / y : y; });
  const Shape& shape = f.lines().shape();
  const Shape rows{shape[0], matrix.shape()[1], shape[1] / matrix.shape()[1], shape[2]};
  return f.lines().restore(reshape_to(matrix_product(reshape_to(f.lines().of(x), rows), matrix), shape));
}

// The function of the values as a flat matrix, in the place of diag_embed.
Tensor flat_matrix(const ForwardLayer& layer, const Provenance& node) {
  const Tensor matrix = FunctionOfValues(layer, node.operands[0]).matrix([](const Tensor& y) { return y; });
  const Layout& layout = node.spectral->layout;
  const Digit flat{layout.values[1].stride, layout.values[1].size * layout.values[1].size};
  return Lines(std::get<Assemble>(node.primitive).shape, layout.batch, flat).restore(merge_axes(matrix, 2, 3));
}

const TensorList& factors_in_fixed_basis(const ForwardLayer& layer, const Tensor& x);

// One tensor for Vectors, and the two factors for Products.
TensorList compute_in_fixed_basis(const ForwardLayer& layer, const Provenance& node) {
  const TensorList& operands = node.operands;
  if (node.spectral->followed == 0) return {node.spectral->source->in_fixed_basis(operands[0])};
  if (is_one_of<Assemble>(node.primitive)) return {flat_matrix(layer, node)};

  const auto is_of_kind = [&](std::size_t i, Spectral::Kind kind) {
    return is_followed(node, i) && provenance_of(layer, operands[i]).spectral->kind == kind;
  };
  if (node.spectral->kind == Spectral::Kind::Products && is_of_kind(0, Spectral::Kind::Vectors))
    return {factors_in_fixed_basis(layer, operands[0])[0], factors_in_fixed_basis(layer, operands.back())[0]};

  const std::size_t first = is_followed(node, 0) && !is_of_kind(0, Spectral::Kind::Values) ? 0 : 1;
  TensorList factors = factors_in_fixed_basis(layer, operands[first]);
  if (operands.size() == 2 && is_of_kind(1 - first, Spectral::Kind::Values)) {
    factors[0] = scaled_by_matrix(layer, factors[0], operands[1 - first], applies(node.primitive, BinaryFn::Div));
    return factors;
  }
  TensorList inputs;
  for (const auto& [i, operand] : ranges::views::enumerate(operands))
    inputs.push_back(is_followed(node, i) ? factors_in_fixed_basis(layer, operand)[0]
                                          : without_history(layer, operand));
  factors[0] = bind_all(node.primitive, inputs)[0];
  if (factors.size() == 2 && !is_one_of<Unary, Binary>(node.primitive))  // A scale goes to only one factor.
    factors[1] = bind_all(node.primitive, Inputs::of(factors[1]))[0];
  return factors;
}

const TensorList& factors_in_fixed_basis(const ForwardLayer& layer, const Tensor& x) {
  const Provenance& node = provenance_of(layer, x);
  if (node.in_fixed_basis.empty())
    for (const Tensor& factor : compute_in_fixed_basis(layer, node))
      node.in_fixed_basis.push_back(without_history(layer, factor));
  return node.in_fixed_basis;
}

// What the values of each line combine to, [matrices, 1 or lines].
Tensor combined_values(Combiner combiner, const FunctionOfValues& f) {
  const auto same = [](const Tensor& y) { return y; };
  if (combiner == Combiner::Sum) return f.trace(same);
  if (combiner == Combiner::Prod) return linalg::det(f.matrix(same));
  if (combiner == Combiner::Norm) return reduce(Combiner::Norm, f.matrix(same), {2, 3});
  const Tensor peak = reduce(Combiner::Max, as_constant(f.by_chain_rule()), {2});
  return peak + log(f.trace([&](const Tensor& y) { return exp(y - as_column(peak)); }));
}

Tensor reduced_values(const ForwardLayer& layer, const Reduce& op, const Tensor& x) {
  const std::int64_t n = provenance_of(layer, x).spectral->layout.values[0].size;
  const bool is_trace = op.combiner == Combiner::Sum || op.combiner == Combiner::LogSumExp;
  // The chain rule has the first derivative of a symmetric function right.
  if (layer.order() == 1 || !series_is_affordable(n, layer.order() - (is_trace ? 1 : 0))) return {};

  // Each line holds its result, and then numbers that add nothing to it.
  const FunctionOfValues f(layer, x);
  const Tensor results = as_column(combined_values(op.combiner, f));
  const Tensor neutral = reduce(op.combiner, filled(with_shape(type_of(results), {0}), 0), {0});
  const Tensor padding = expand_to(neutral, replaced(results.shape(), 2, n - 1));
  return bind(op, f.lines().restore(concat(Inputs::of(results, padding), 2)));
}

}  // namespace

Tensor whole_in_fixed_basis(const ForwardLayer& layer, const Primitive& primitive, const TensorList& operands) {
  const auto* reduction = std::get_if<Reduce>(&primitive);
  if (provenance_of(layer, operands[0]).spectral->kind == Spectral::Kind::Values)
    return reduced_values(layer, *reduction, operands[0]);
  const TensorList& first = factors_in_fixed_basis(layer, operands[0]);
  if (reduction != nullptr) return bind(*reduction, first[0] * first[1]);
  return matrix_product(first[0], factors_in_fixed_basis(layer, operands[1])[0]);
}

}  // namespace lamina::detail
