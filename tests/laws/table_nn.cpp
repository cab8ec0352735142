#include "tests/laws/table.hpp"

namespace lamina::testing {
namespace {

// A window that slides along each spatial dim, and sizes of the input that it fits in.
struct Windows {
  IntList kernel, stride, padding, dilation;
  Shape input;
};

Windows windows(Draw& d, int spatial_dims, bool dilated) {
  Windows w;
  for (int i = 0; i < spatial_dims; ++i) {
    w.kernel.push_back(d.between(1, 3));
    w.stride.push_back(d.between(1, 2));
    w.padding.push_back(d.between(0, w.kernel.back() / 2));
    w.dilation.push_back(dilated ? d.between(1, 2) : 1);
    w.input.push_back((w.kernel.back() - 1) * w.dilation.back() + d.between(1, 3));
  }
  return w;
}

// [batch,] channels, spatial dims
Tensor images(Draw& d, std::int64_t channels, const Windows& w) {
  const Shape batch = d.flag() ? Shape{d.one_of({1, 2, 2, 0})} : Shape{};
  return d.reals(concatenated(concatenated(batch, {channels}), w.input));
}

DrawArguments convolution(int spatial_dims) {
  return [=](Draw& d) -> Arguments {
    const Windows w = windows(d, spatial_dims, true);
    const std::int64_t groups = d.between(1, 2);
    const std::int64_t inputs = d.between(1, 2);
    const std::int64_t outputs = groups * d.between(1, 2);
    const auto spelled = [&](const IntList& list) { return spatial_dims == 1 ? Argument(list[0]) : Argument(list); };
    return {images(d, groups * inputs, w),
            d.reals(concatenated({outputs, inputs}, w.kernel)),
            d.maybe(d.reals({outputs})),
            spelled(w.stride),
            spelled(w.padding),
            spelled(w.dilation),
            groups};
  };
}

Argument reduction(Draw& d) { return d.any_of({"mean", "sum", "none"}); }

Arguments classification(Draw& d) {
  const std::int64_t classes = d.size(1);
  const Shape examples = d.shape(0, 2);
  const Shape scores =
      examples.empty() ? Shape{classes} : concatenated({examples[0], classes}, {examples.begin() + 1, examples.end()});
  const bool soft = d.flag();
  return {d.reals(scores),
          soft ? d.reals(scores, {0.1, 0.9}) : d.indices(examples, 0, classes),
          d.maybe(d.reals({classes}, {0.5, 2})),
          !soft && d.flag() ? 0 : -100,
          reduction(d),
          d.any_of({0, 0.25})};
}

}  // namespace

void add_nn_rows(Table& table) {
  table.add({"nn.relu", "nn.silu"}, [](Draw& d) -> Arguments { return {d.reals(d.shape())}; });
  table.add({"nn.leaky_relu", "nn.elu"}, [](Draw& d) -> Arguments { return {d.reals(d.shape()), d.number(float64)}; });
  table.add({"nn.gelu"}, [](Draw& d) -> Arguments { return {d.reals(d.shape()), d.any_of({"none", "tanh"})}; });
  table.add({"nn.softplus"},
            [](Draw& d) -> Arguments { return {d.reals(d.shape()), d.any_of({1, 2.5}), d.any_of({20, 1})}; });

  table.add({"nn.linear"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape(1);
    const std::int64_t outputs = d.size();
    return {d.reals(shape), d.reals({outputs, shape.back()}), d.maybe(d.reals({outputs}))};
  });
  table.add({"nn.embedding"}, [](Draw& d) -> Arguments {
    const std::int64_t words = d.size(1);
    const Shape shape = d.shape(0, 2);
    return {d.indices(shape, 0, words, d.integer()), d.reals({words, d.size()})};
  });
  table.add({"nn.layer_norm"}, [](Draw& d) -> Arguments {
    const Shape normalized = d.shape(1, 2);
    return {d.reals(concatenated(d.shape(0, 1), normalized)), normalized, d.maybe(d.reals(normalized)),
            d.maybe(d.reals(normalized)), 0.1};
  });

  table.add({"nn.conv1d"}, convolution(1));
  table.add({"nn.conv2d"}, convolution(2));
  table.add({"nn.max_pool2d"}, [](Draw& d) -> Arguments {
    const Windows w = windows(d, 2, true);
    return {images(d, d.between(1, 2), w), w.kernel, d.maybe(w.stride), w.padding, w.dilation, d.flag()};
  });
  table.add({"nn.avg_pool2d"}, [](Draw& d) -> Arguments {
    const Windows w = windows(d, 2, false);
    return {images(d, d.between(1, 2), w), w.kernel, d.maybe(w.stride), w.padding, d.flag(), d.flag()};
  });

  table.add({"nn.cross_entropy"}, classification);
  table.add({"nn.mse_loss"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.reals(shape), d.reals(d.broadcastable(shape)), reduction(d)};
  });
}

}  // namespace lamina::testing
