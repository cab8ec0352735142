#include "tests/fuzz_ops/extremes.hpp"

#include <algorithm>
#include <climits>
#include <limits>
#include <utility>

#include "lamina/transforms/derivatives.hpp"

// An expression makes one draw at most, or lists its draws in braces: compilers differ in the order of arguments.
namespace lamina::testing {
namespace {

constexpr std::int64_t power_of_two(int exponent) { return std::int64_t{1} << exponent; }

std::int64_t huge_size(Draw& d) {
  const std::int64_t size = power_of_two(d.one_of({24, 24, 31, 31, 32, 40, 44, 46, 47, 48}));
  return std::max(size + d.one_of({0, 0, 0, -1, 1}), least_huge_size);
}

std::int64_t extreme_size(Draw& d) { return d.between(0, 2) == 0 ? d.one_of({0, 0, 0, 1, 1, 17, 33}) : huge_size(d); }

std::int64_t extreme_integer(Draw& d) {
  switch (d.between(0, 5)) {
    case 0: return d.between(-5, 5);
    case 1: return d.one_of({-65, -64, 0, 33, 63, 64, 65});
    case 2: return d.one_of({INT64_MIN, INT64_MIN + 1, INT64_MAX - 1, INT64_MAX});
    case 3: return d.one_of({-power_of_two(62), power_of_two(49), power_of_two(53) + 1, power_of_two(62)});
    case 4: return -huge_size(d);
    default: return huge_size(d);
  }
}

double extreme_real(Draw& d) {
  using Limits = std::numeric_limits<double>;
  const double magnitude = d.one_of({Limits::quiet_NaN(), Limits::quiet_NaN(), Limits::infinity(), Limits::infinity(),
                                     Limits::max(), Limits::min(), Limits::denorm_min(), 0.0, 0.0, 0.5, 1.0, 2.0, 1e-40,
                                     0x1p31, 0x1p48, 0x1p63, 3e38, 1e39, 1e160});
  return d.flag() ? magnitude : -magnitude;
}

DType any_dtype(Draw& d) { return d.one_of({boolean, int32, int64, float32, float64}); }

Device missing_device(Draw& d) {
  return d.one_of({cuda(-1), cuda(4096), cuda(INT_MAX), cuda(INT_MIN), Device{Device::Kind::Cpu, 1}});
}

Slice extreme_slice(Draw& d) {
  const auto bound = [&] { return d.flag() ? std::optional(extreme_integer(d)) : none; };
  return {bound(), bound(), d.flag() ? extreme_integer(d) : 1};
}

std::string spoilt_text(std::string text, Draw& d) {
  if (text.empty() || d.flag())
    return d.one_of({"", "none", "ellipsis", "Mean", "-", "->", "...", "{}", "{0} {", "%s%n", "\xff"});
  const auto position = static_cast<std::size_t>(d.between(0, std::ssize(text) - 1));
  if (d.flag()) return text.erase(position, 1);
  return text.insert(position, 1, text.begin()[d.between(0, std::ssize(text) - 1)]);
}

// A view of x in a shape of at least its rank: cut where that is shorter, and repeating its first slice where longer.
Tensor resized(Tensor x, const Shape& shape) {
  if (x.numel() == 0) return zeros(shape, x.dtype());
  for (std::int64_t dim = -x.ndim(); dim < 0; ++dim)
    if (const std::int64_t size = size_at(shape, dim); size != x.size(dim))
      x = narrow(x, dim, 0, size < x.size(dim) ? size : 1);
  return broadcast_to(x, shape);
}

// Dims that bring a rank up to the limit, near it, or past half of it, where it overflows if an op doubles it.
Shape leading_dims(std::int64_t rank, Draw& d) {
  if (d.flag()) return d.flag() ? Shape{extreme_size(d)} : Shape{extreme_size(d), extreme_size(d)};
  Shape dims(static_cast<std::size_t>(std::max<std::int64_t>(d.one_of({7, 33, 60, 62, 63, 64, 64}) - rank, 1)), 1);
  dims.front() = d.one_of({1, 2});
  return dims;
}

template <class T>
Tensor with_values(const Tensor& x, Draw& d, T (*extreme)(Draw&)) {
  if (x.numel() == 0 || x.numel() > 1000 || d.between(0, 2) == 0)
    return broadcast_to(tensor(extreme(d)).to(x.dtype()), x.shape());
  auto values = x.to_vector<T>();
  for (auto count = d.one_of<std::int64_t>({1, 2, x.numel()}); count > 0; --count) {
    const std::int64_t position = d.between(0, x.numel() - 1);
    values.begin()[position] = extreme(d);
  }
  return tensor(values, x.shape()).to(x.dtype());
}

Tensor with_extreme_values(const Tensor& x, Draw& d) {
  return is_floating(x.dtype()) ? with_values(x, d, extreme_real) : with_values(x, d, extreme_integer);
}

Tensor unusable_tensor(Draw& d) {
  Tensor x;
  const std::int64_t kind = d.between(0, 2);
  if (kind == 2) grad([&](const Tensor& tracer) { return x = tracer; })(tensor(1.0));
  if (kind == 1) {
    x = tensor(1.0);
    const Tensor taker = std::move(x);
  }
  return x;  // NOLINT(bugprone-use-after-move, clang-analyzer-cplusplus.Move)
}

Tensor extreme_tensor(const Tensor& x, Draw& d) {
  switch (is_usable(x) ? d.between(0, 9) : 0) {
    case 0: return unusable_tensor(d);
    case 1: return x.to(any_dtype(d));
    case 2:
    case 3:
    case 4: {
      const std::int64_t dim = d.dim(x.shape());
      return resized(x, x.ndim() == 0 ? Shape{extreme_size(d)} : with_size(x.shape(), dim, extreme_size(d)));
    }
    case 5: return resized(x, concatenated(leading_dims(x.ndim(), d), x.shape()));
    case 6: {
      Shape shape = x.shape();
      for (std::int64_t& size : shape) size = d.flag() ? extreme_size(d) : size;
      return resized(x, shape);
    }
    default: return with_extreme_values(x, d);
  }
}

// A value of any C++ type.
Argument noise(Draw& d) {
  switch (d.between(0, 9)) {
    case 0: return none;
    case 1: return d.flag();
    case 2: return extreme_integer(d);
    case 3: return extreme_real(d);
    case 4: return d.flag() ? Argument(any_dtype(d)) : missing_device(d);
    case 5: return d.any_of({"none", "ellipsis", extreme_slice(d)});
    case 6: return IntList{extreme_integer(d)};
    default: {
      const Shape shape = d.shape();
      return d.values(shape, any_dtype(d));
    }
  }
}

void change(Argument& argument, Draw& d);

void change_list(Arguments& items, Draw& d) {
  const std::int64_t kind = items.empty() ? 0 : d.between(0, 7);
  if (kind == 0) return items.push_back(d.flag() ? extreme_integer(d) : noise(d));
  if (kind == 1) return items.clear();
  Argument& item = items.begin()[d.between(0, std::ssize(items) - 1)];
  if (kind > 3) return change(item, d);
  const Argument filler = d.any_of({item, item, 1, "none"});
  items.resize(kind == 2 ? items.size() + 1 : d.one_of<std::size_t>({33, 63, 64, 65}), filler);
}

void change(Argument& argument, Draw& d) {
  auto& value = argument.value;
  if (std::holds_alternative<std::nullopt_t>(value) || d.between(0, 7) == 0) argument = noise(d);
  else if (auto* x = std::get_if<Tensor>(&value)) *x = extreme_tensor(*x, d);
  else if (auto* items = std::get_if<Arguments>(&value)) change_list(*items, d);
  else if (auto* text = std::get_if<std::string>(&value)) *text = spoilt_text(*text, d);
  else if (auto* flag = std::get_if<bool>(&value)) *flag = !*flag;
  else if (std::holds_alternative<std::int64_t>(value)) argument = extreme_integer(d);
  else if (std::holds_alternative<double>(value)) argument = extreme_real(d);
  else if (std::holds_alternative<DType>(value)) argument = any_dtype(d);
  else if (std::holds_alternative<Device>(value)) argument = missing_device(d);
  else argument = extreme_slice(d);
}

template <class T>
void collect(Arguments& arguments, std::vector<T*>& found) {
  for (Argument& argument : arguments) {
    if (auto* value = std::get_if<T>(&argument.value)) found.push_back(value);
    if (auto* items = std::get_if<Arguments>(&argument.value)) collect(*items, found);
  }
}

// Every size that equals one of them changes, and at times every such integer. So a matrix stays square.
void change_equal_sizes(const std::vector<Tensor*>& tensors, const std::vector<std::int64_t*>& integers,
                        std::int64_t old_size, Draw& d) {
  const std::int64_t size = extreme_size(d);
  for (Tensor* x : tensors) {
    Shape shape = x->shape();
    std::ranges::replace(shape, old_size, size);
    *x = resized(*x, shape);
  }
  for (std::int64_t* integer : integers)
    if (*integer == old_size && d.flag()) *integer = size;
}

void change_in_concert(Arguments& arguments, Draw& d) {
  std::vector<Tensor*> tensors;
  std::vector<std::int64_t*> integers;
  collect(arguments, tensors);
  collect(arguments, integers);
  std::erase_if(tensors, [](const Tensor* x) { return !is_usable(*x); });
  const std::int64_t kind = tensors.empty() ? 0 : d.between(0, 7);
  if (kind == 0) {
    const std::int64_t extreme = extreme_integer(d);
    for (std::int64_t* integer : integers) *integer = d.flag() ? extreme : *integer;
    return;
  }
  const Tensor model = *tensors.begin()[d.between(0, std::ssize(tensors) - 1)];
  if (kind == 1) {
    const DType dtype = any_dtype(d);
    for (Tensor* x : tensors) *x = x->dtype() == model.dtype() ? x->to(dtype) : *x;
  } else if (kind == 2) {
    for (Tensor* x : tensors) *x = with_extreme_values(*x, d);
  } else if (kind < 5) {
    const Shape leading = leading_dims(model.ndim(), d);
    for (Tensor* x : tensors)
      if (x->ndim() >= model.ndim()) *x = resized(*x, concatenated(leading, x->shape()));
  } else {
    change_equal_sizes(tensors, integers, size_at(model.shape(), d.dim(model.shape())), d);
  }
}

}  // namespace

void make_extreme(const Op& op, Arguments& arguments, Draw& d) {
  for (;;) {
    Arguments changed = arguments;
    try {
      if (d.between(0, 2) == 0) change_in_concert(changed, d);
      else change(changed.begin()[d.between(0, std::ssize(changed) - 1)], d);
    } catch (const ShapeError&) {
      continue;  // No tensor has such a shape.
    }
    if (!op.compiles_with(changed)) continue;
    arguments = changed;
    return;
  }
}

}  // namespace lamina::testing
