#include "tests/calls/transformed.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "lamina/lamina.hpp"

namespace lamina::testing {
namespace {

// jvp and vjp refuse arguments with no floating-point tensor, so they are always given one that f ignores.
Tensors with_spare_float(const Tensors& tensors) { return joined(tensors, {tensor(0.0)}); }

Function ignoring_last(const Function& f) {
  return [&f](const Tensors& x) { return f(part(x, 0, x.size() - 1)); };
}

}  // namespace

Tensors joined(Tensors first, const Tensors& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Tensors part(const Tensors& tensors, std::size_t start, std::size_t count) {
  Tensors result;
  for (std::size_t i = start; i < start + count; ++i) result.push_back(tensors.at(i));
  return result;
}

Tensors picked(const Tensors& tensors, const Positions& positions) {
  Tensors result;
  for (const std::size_t position : positions) result.push_back(tensors.at(position));
  return result;
}

Tensors replaced(Tensors tensors, const Positions& positions, const Tensors& values) {
  for (std::size_t i = 0; i < positions.size(); ++i) tensors.at(positions[i]) = values.at(i);
  return tensors;
}

Tensors ones_like(const Tensors& tensors) {
  Tensors result;
  for (const Tensor& x : tensors) result.push_back(lamina::ones_like(x));
  return result;
}

Function restricted(const Function& f, const Tensors& all, const Positions& positions) {
  return [=](const Tensors& some) { return f(replaced(all, positions, some)); };
}

Function forward_mode(const Function& f) {
  return [f](const Tensors& x) {
    const std::size_t arity = x.size() / 2;
    const auto [values, tangents] =
        jvp(ignoring_last(f), with_spare_float(part(x, 0, arity)), with_spare_float(part(x, arity, arity)));
    return joined(values, tangents);
  };
}

Function reverse_mode(const Function& f, std::size_t arity) {
  return [f, arity](const Tensors& x) {
    const auto [values, pullback] = vjp(ignoring_last(f), with_spare_float(part(x, 0, arity)));
    return joined(values, part(std::get<0>(pullback(part(x, arity, x.size() - arity))), 0, arity));
  };
}

Function batched(const Function& f, const InDims& in_dims, std::int64_t out_dim) {
  // vmap takes one dim for each argument, so the tensors go in one list for each dim.
  std::vector<std::int64_t> dims;
  std::array<Positions, 3> groups;
  for (std::size_t i = 0; i < in_dims.size(); ++i) {
    if (!in_dims[i]) continue;
    const auto group = static_cast<std::size_t>(std::ranges::find(dims, *in_dims[i]) - dims.begin());
    if (group == dims.size()) dims.push_back(*in_dims[i]);
    groups.at(group).push_back(i);
  }
  dims.resize(groups.size());
  return [=](const Tensors& x) {
    const auto regrouped = [&](const Tensors& a, const Tensors& b, const Tensors& c) {
      return f(replaced(replaced(replaced(x, groups[0], a), groups[1], b), groups[2], c));
    };
    return vmap(regrouped, {.in_dims = {dims[0], dims[1], dims[2]}, .out_dims = {out_dim}})(
        picked(x, groups[0]), picked(x, groups[1]), picked(x, groups[2]));
  };
}

Function compiled(const Function& f) { return jit(f); }

Tensors stacked(const std::vector<Tensors>& examples, const InDims& dims) {
  Tensors batch = examples.at(0);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (!dims[i]) continue;
    Tensors slices;
    for (const Tensors& example : examples) slices.push_back(example[i]);
    batch[i] = stack(slices, *dims[i]);
  }
  return batch;
}

Tensors example_of(const Tensors& results, std::int64_t dim, std::size_t example) {
  Tensors slices;
  for (const Tensor& result : results) slices.push_back(select(result, dim, static_cast<std::int64_t>(example)));
  return slices;
}

}  // namespace lamina::testing
