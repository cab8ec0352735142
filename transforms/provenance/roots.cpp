#include "transforms/provenance/roots.hpp"

#include <algorithm>
#include <ranges>
#include <span>
#include <vector>

#include "src/core/lists.hpp"
#include "src/graph/identity.hpp"
#include "src/ops/linalg.hpp"

namespace lamina::detail {
namespace {

// f(a r) = f(a) f(r)
bool moves_elements(const Primitive& primitive) {
  return signature_of(primitive).linearity == Linearity::Copy || is_one_of<Convert>(primitive);
}

// How many of the first operands are factors of the result.
std::size_t factor_count(const Primitive& primitive) {
  if (applies(primitive, BinaryFn::Mul)) return 2;
  return moves_elements(primitive) || applies(primitive, UnaryFn::Neg) || applies(primitive, BinaryFn::Div) ? 1 : 0;
}

// The way from a tensor back to one of the roots among its factors, which is the last link.
struct Link {
  const Provenance* node;
  std::size_t operand;
};
using Chain = std::vector<Link>;

std::vector<Chain> chains_to_roots(ProvenanceOf past_of, const Tensor& x) {
  const Provenance& node = past_of(x);
  if (!node.is_multiple_of_root) return {};
  if (takes_root(node.primitive)) return {{{&node, 0}}};
  std::vector<Chain> chains;
  for (std::size_t i = 0; i < factor_count(node.primitive); ++i) {
    for (Chain& chain : chains_to_roots(past_of, node.operands[i])) {
      chain.insert(chain.begin(), {&node, i});
      chains.push_back(std::move(chain));
    }
  }
  return chains;
}

// Whether each element of the operand stays at its row-major position.
bool keeps_positions(const Link& link) {
  const Primitive& primitive = link.node->primitive;
  if (const auto* op = std::get_if<Permute>(&primitive)) {
    const Shape& shape = link.node->operands[0].shape();
    return std::ranges::is_sorted(op->axes | std::views::filter([&](std::int64_t axis) { return shape[axis] != 1; }));
  }
  return is_one_of<Reshape, Convert>(primitive) || (!takes_root(primitive) && !moves_elements(primitive));
}

// Whether both lead to the same root, with each of its elements in the same place.
bool have_same_root(Chain a, Chain b) {
  std::erase_if(a, keeps_positions);
  std::erase_if(b, keeps_positions);
  return std::ranges::equal(a, b, [](const Link& first, const Link& second) {
    const TensorList& x = first.node->operands;
    const TensorList& y = second.node->operands;
    const std::size_t followed = takes_root(first.node->primitive) ? 0 : 1;
    return same_primitive(first.node->primitive, second.node->primitive) && x[0].shape() == y[0].shape() &&
           std::ranges::equal(std::span(x).subspan(followed), std::span(y).subspan(followed), same_tensor);
  });
}

Tensor rebind(const Link& link, const Tensor& operand) {
  TensorList operands = link.node->operands;
  operands[link.operand] = operand;
  return bind_all(link.node->primitive, operands)[0];
}

// q, laid out like the start of the chain.
Tensor sum_of_squares(std::span<const Link> chain) {
  const Provenance& node = *chain[0].node;
  if (moves_elements(node.primitive)) return rebind(chain[0], sum_of_squares(chain.subspan(1)));
  if (chain.size() > 1) return sum_of_squares(chain.subspan(1));
  const Tensor squares = square(node.operands[0]);
  if (const auto* norm = std::get_if<Reduce>(&node.primitive)) return reduce(Combiner::Sum, squares, norm->axes);
  return node.operands.size() == 2 ? squares + square(node.operands[1]) : squares;
}

// The start of the chain without its root. Undefined stands for 1.
Tensor other_factors(std::span<const Link> chain) {
  if (chain.size() == 1) return {};
  const auto& [node, operand] = chain[0];
  const Tensor rest = other_factors(chain.subspan(1));
  if (rest.defined()) return rebind(chain[0], rest);
  if (moves_elements(node->primitive)) return {};
  if (applies(node->primitive, BinaryFn::Mul)) return node->operands[1 - operand];
  return rebind(chain[0], filled_like(node->operands[0], 1));
}

Tensor product_with_squares(ProvenanceOf past_of, const Tensor& x, const Tensor& y) {
  const std::vector<Chain> of_y = chains_to_roots(past_of, y);
  if (of_y.empty()) return {};
  for (const Chain& a : chains_to_roots(past_of, x)) {
    const auto b = std::ranges::find_if(of_y, [&](const Chain& chain) { return have_same_root(a, chain); });
    if (b == of_y.end()) continue;
    Tensor product = sum_of_squares(a);
    const Tensor first = other_factors(a);
    const Tensor second = same_tensor(x, y) ? first : other_factors(*b);
    // Other roots among the factors must meet too. Plain factors come one by one, so that their product cannot
    // overflow.
    if (first.defined() && second.defined() && past_of(first).is_multiple_of_root) return first * second * product;
    for (const Tensor& factor : {first, second})
      if (factor.defined()) product = factor * product;
    return product;
  }
  return {};
}

}  // namespace

bool makes_multiple_of_root(const Primitive& primitive, const Flags& operands) {
  return takes_root(primitive) || count_set(operands, 0, factor_count(primitive)) > 0;
}

bool is_inner_product(const Primitive& primitive, const TensorList& operands) {
  return is_one_of<MatMul>(primitive) && rows_of(operands[0].shape()) == 1 && columns_of(operands[1].shape()) == 1;
}

Tensor inner_product_as_sum(const TensorList& operands) {
  return as_column(reduce(Combiner::Sum, operands[0] * matrix_transpose(operands[1]), {operands[0].ndim() - 1}));
}

Tensor even_power_of_root(ProvenanceOf past_of, const Primitive& primitive, const TensorList& operands,
                          FunctionRef<Tensor()> by_chain_rule) {
  if (applies(primitive, UnaryFn::Square)) return product_with_squares(past_of, operands[0], operands[0]);
  if (applies(primitive, BinaryFn::Mul)) return product_with_squares(past_of, operands[0], operands[1]);
  if (!applies(primitive, BinaryFn::Pow) || !past_of(operands[0]).is_multiple_of_root) return {};

  const Tensor half = 0.5 * operands[1];
  const Tensor is_even = (half > 0) & (half == floor(half));
  if (is_concrete(is_even) && !reduce(Combiner::Max, is_even, axis_range(0, is_even.ndim())).item<bool>()) return {};
  const Tensor power = binary(BinaryFn::Pow, square(operands[0]), half);
  return repeated_number(operands[1]) ? power : where(is_even, power, by_chain_rule());
}

}  // namespace lamina::detail
