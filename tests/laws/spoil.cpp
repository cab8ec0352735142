#include "tests/laws/spoil.hpp"

#include <limits>

namespace lamina::testing {
namespace {

Tensor spoilt(const Tensor& x, Draw& d) {
  switch (d.between(0, 4)) {
    case 0: return x.to(d.one_of({float64, int64, boolean, float32, int32}));
    case 1: return d.values(d.shape(), x.dtype());
    case 2: {
      const std::int64_t dim = d.dim(x.shape());
      return d.values(with_size(x.shape(), dim, d.size()), x.dtype());
    }
    case 3: return full_like(x, x.dtype() == boolean ? d.between(0, 1) : d.one_of({0, -1, 7, -7}));
    default: return is_floating(x.dtype()) ? full_like(x, std::numeric_limits<double>::quiet_NaN()) : ~x;
  }
}

}  // namespace

void spoil(Argument& argument, Draw& d) {
  if (const auto* x = std::get_if<Tensor>(&argument.value)) {
    argument = spoilt(*x, d);
  } else if (std::holds_alternative<std::int64_t>(argument.value)) {
    argument = d.one_of({7, -7, 0, -1});
  } else if (std::holds_alternative<double>(argument.value)) {
    argument = d.one_of({-1.0, 0.0, 7.0, std::numeric_limits<double>::quiet_NaN()});
  } else if (auto* range = std::get_if<Slice>(&argument.value)) {
    range->step = d.one_of({0, -1});
  } else if (auto* items = std::get_if<Argument::List>(&argument.value); items != nullptr && !items->empty()) {
    const std::int64_t change = d.between(0, 3);
    if (change == 0) items->pop_back();
    else if (change == 1) items->push_back(items->front());
    else spoil(items->begin()[d.between(0, std::ssize(*items) - 1)], d);
  }
}

}  // namespace lamina::testing
