#include "tests/laws/table.hpp"

namespace lamina::testing {
namespace {

constexpr Interval positive{0.4, 3};
constexpr Interval negative{-3, -0.4};

// At times long enough to fill several SIMD vectors and leave a remainder.
Shape elementwise_shape(Draw& d) { return d.between(0, 7) == 7 ? Shape{37} : d.shape(); }

DrawArguments unary(Interval range) {
  return [range](Draw& d) -> Arguments {
    const Shape shape = elementwise_shape(d);
    return {d.values(shape, d.dtype(), range)};
  };
}

using DTypeChoice = DType (*)(Draw&);
DType any_dtype(Draw& d) { return d.dtype(); }
DType numeric_dtype(Draw& d) { return d.numeric(); }
DType bits_dtype(Draw& d) { return d.one_of({int64, int32, boolean}); }

// Two operands that broadcast, of which at most one is a number.
DrawArguments binary(DTypeChoice dtype, Interval left = {}, Interval right = {}) {
  return [=](Draw& d) -> Arguments {
    const Shape shape = elementwise_shape(d);
    const Shape other = d.broadcastable(shape);
    const DType first = dtype(d);
    const DType second = dtype(d);
    if (d.flag()) return {d.operand(other, first, left), d.values(shape, second, right)};
    return {d.values(shape, first, left), d.operand(other, second, right)};
  };
}

void add_unary_rows(Table& table) {
  table.add({"square", "exp",   "exp2",     "expm1",   "sin",         "cos",          "atan", "sinh",
             "cosh",   "tanh",  "asinh",    "sigmoid", "erf",         "erfc",         "sinc", "sign",
             "isnan",  "isinf", "isfinite", "signbit", "logical_not", "stop_gradient"},
            unary({}));
  table.add({"abs", "neg", "floor", "ceil", "trunc", "round"}, [](Draw& d) -> Arguments {
    const Shape shape = elementwise_shape(d);
    return {d.values(shape, d.numeric())};
  });
  table.add({"reciprocal", "sqrt", "rsqrt", "log", "log2", "log10", "lgamma", "digamma"}, unary(positive));
  table.add({"reciprocal"}, unary(negative));
  table.add({"lgamma", "digamma"}, [](Draw& d) -> Arguments { return {d.reals(d.shape(), {-1.8, -1.2})}; });
  table.add({"asin", "acos", "atanh", "erfinv", "log1p"}, unary({-0.9, 0.9}));
  table.add({"tan"}, unary({-1.3, 1.3}));
  table.add({"acosh"}, unary({1.2, 4}));
  table.add({"bitwise_not"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.values(shape, bits_dtype(d))};
  });
  table.add({"polygamma"}, [](Draw& d) -> Arguments { return {d.between(0, 3), d.reals(d.shape(), {0.8, 3})}; });
  table.add({"logit"}, [](Draw& d) -> Arguments { return {d.reals(d.shape(), {0.1, 0.9}), d.maybe(0.25)}; });
  table.add({"nan_to_num"},
            [](Draw& d) -> Arguments { return {unary({})(d)[0], d.number(float64), d.maybe(5.0), d.maybe(-5.0)}; });
  table.add({"to"}, [](Draw& d) -> Arguments { return {unary({})(d)[0], d.dtype()}; });
  table.add({"check"}, [](Draw& d) -> Arguments { return {d.values(d.shape(), boolean, positive), "check failed"}; });
}

}  // namespace

void add_elementwise_rows(Table& table) {
  add_unary_rows(table);
  table.add({"add", "mul", "maximum", "minimum", "eq", "ne", "lt", "le", "gt", "ge", "logical_and", "logical_or",
             "logical_xor"},
            binary(any_dtype));
  table.add({"sub", "copysign", "logaddexp"}, binary(numeric_dtype));
  table.add({"div", "floor_divide", "remainder", "fmod", "xlogy", "atan2", "hypot"},
            binary(numeric_dtype, {}, positive));
  table.add({"div", "floor_divide", "remainder", "fmod", "atan2"}, binary(numeric_dtype, {}, negative));
  table.add({"pow"}, binary(numeric_dtype, positive, {0, 3}));
  table.add({"pow"}, [](Draw& d) -> Arguments { return {d.reals(d.shape()), d.any_of({0, 1, 2, 3, 2.0, 5.0})}; });
  table.add({"pow"},
            [](Draw& d) -> Arguments { return {d.reals(d.shape(), positive), d.any_of({-1, -2, 0.5, -0.5, -1.7})}; });
  table.add({"bitwise_and", "bitwise_or", "bitwise_xor"}, binary(bits_dtype, {-9, 9}, {-9, 9}));
  table.add({"isclose", "allclose"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    const DType dtype = d.dtype();
    return {d.values(shape, dtype), d.values(d.broadcastable(shape), dtype), 0.13, 0.31, d.flag()};
  });
  table.add({"where"}, [](Draw& d) -> Arguments {
    const Arguments sides = binary(any_dtype)(d);
    const Tensor* first = std::get_if<Tensor>(&sides[0].value);
    const Shape shape = (first != nullptr ? *first : std::get<Tensor>(sides[1].value)).shape();
    return {d.mask(d.broadcastable(shape)), sides[0], sides[1]};
  });
  table.add({"clamp"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    const DType dtype = d.numeric();
    const Argument low = d.operand(d.broadcastable(shape), dtype, {-2, 1});
    const Argument high = d.operand(d.broadcastable(shape), dtype, {-1, 2});
    const std::int64_t missing = d.between(0, 2);
    return {d.values(shape, dtype), missing == 1 ? Argument() : low, missing == 2 ? Argument() : high};
  });
  table.add({"lerp"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.reals(d.broadcastable(shape)), d.reals(shape), d.operand(d.broadcastable(shape), d.floating())};
  });
}

void add_random_rows(Table& table) {
  table.add({"random.key"}, [](Draw& d) -> Arguments { return {d.between(-2, 9)}; });
  table.add({"random.split", "random.randperm"}, [](Draw& d) -> Arguments { return {d.key(), d.size()}; });
  table.add({"random.fold_in"}, [](Draw& d) -> Arguments { return {d.key(), d.operand({}, d.integer(), {-9, 9})}; });
  table.add({"random.uniform", "random.normal"},
            [](Draw& d) -> Arguments { return {d.key(), d.shape(), d.floating()}; });
  table.add({"random.randint"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.key(), d.operand(d.broadcastable(shape), int64, {-9, 0}),
            d.operand(d.broadcastable(shape), int64, {1, 9}), shape};
  });
  table.add({"random.bernoulli"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.key(), d.operand(d.broadcastable(shape), d.floating(), {0.05, 0.95}), d.maybe(shape)};
  });
  table.add({"random.categorical"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape(1);
    const std::int64_t dim = d.dim(shape);
    return {d.key(), d.reals(with_size(shape, dim, d.size(1))), dim};
  });
}

}  // namespace lamina::testing
