#include "tests/conformance/other_examples.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/calls/expect.hpp"

namespace lamina::testing {
namespace {

template <class T>
Tensor with_values(const Tensor& like, const std::vector<T>& values) {
  return tensor(values, like.shape(), like.dtype(), like.device());
}

template <class T>
std::vector<T> rotated(std::vector<T> values, int steps) {
  if (!values.empty()) std::ranges::rotate(values, values.begin() + steps % std::ssize(values));
  return values;
}

// Whether moving the elements could lose what the op relies on: order, symmetry, rank or conditioning.
bool has_structure(const Call& call, std::size_t position) {
  const std::string& name = call.tensor_names()[position];
  return name == "sorted_sequence" || name == "xp" || name == "A" || name == "L" || name == "LU" || name == "pivots";
}

// Stand-ins for x, the best first. Scaling by a positive number keeps any structure.
Tensors stand_ins(const Tensor& x, bool structured, int variant) {
  const auto scaled = [&](auto values) -> Tensors {
    for (auto& value : values) value /= 1 << variant;
    return {with_values(x, rotated(values, structured ? 0 : variant)), with_values(x, values)};
  };
  if (is_floating(x.dtype())) return scaled(x.to_vector<double>());
  if (is_complex(x.dtype())) return scaled(x.to_vector<std::complex<double>>());
  const std::vector<std::int64_t> values = x.to_vector<std::int64_t>();
  Tensors found;
  if (!structured && rotated(values, variant) != values) found.push_back(with_values(x, rotated(values, variant)));
  std::vector<std::int64_t> nearer_zero = values;
  for (std::int64_t& value : nearer_zero) value = value == 0 && !structured ? 1 : value / 2;
  found.push_back(with_values(x, nearer_zero));
  return found;
}

Tensors plain_values(const Tensor& x) {
  Tensors found{zeros_like(x), lamina::ones_like(x)};
  if (x.ndim() >= 2) found.push_back(broadcast_to(eye(x.size(-2), x.size(-1), x.dtype(), x.device()), x.shape()));
  return found;
}

// `tensors`, with the first candidate that the op accepts at `position`.
std::optional<Tensors> first_accepted(const Call& call, Tensors tensors, std::size_t position,
                                      const Tensors& candidates) {
  for (const Tensor& candidate : candidates) {
    tensors[position] = candidate;
    if (!refusal_of(call, tensors)) return tensors;
  }
  return none;
}

}  // namespace

Tensors varied(const Call& call, const Positions& positions, int variant) {
  Tensors tensors = call.tensors();
  for (const std::size_t i : positions)
    tensors =
        first_accepted(call, tensors, i, stand_ins(tensors[i], has_structure(call, i), variant)).value_or(tensors);
  return tensors;
}

std::optional<Tensors> repaired(const Call& call, const Positions& positions) {
  for (const std::size_t i : positions)
    if (auto tensors = first_accepted(call, call.tensors(), i, plain_values(call.tensors()[i]))) return tensors;
  return none;
}

}  // namespace lamina::testing
