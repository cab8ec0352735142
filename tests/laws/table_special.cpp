#include "tests/laws/table.hpp"

namespace lamina::testing {
namespace {

DrawArguments special_of_one(Interval range) {
  return [=](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.values(shape, d.dtype(), range)};
  };
}

// Floats that broadcast together, of which all but the last may be numbers.
DrawArguments special_of_several(const std::vector<Interval>& ranges) {
  return [=](Draw& d) {
    const Shape shape = d.shape(0, 2);
    Arguments arguments;
    for (std::size_t i = 0; i + 1 < ranges.size(); ++i)
      arguments.push_back(d.operand(d.broadcastable(shape), d.floating(), ranges[i]));
    arguments.emplace_back(d.reals(shape, ranges.back()));
    return arguments;
  };
}

}  // namespace

void add_special_rows(Table& table) {
  table.add({"special.erfcx"}, special_of_one({-1, 5}));
  table.add({"special.ndtr", "special.log_ndtr", "special.i0", "special.i1"}, special_of_one({-3, 3}));
  table.add({"special.bessel_j0", "special.bessel_j1", "special.i0e", "special.i1e"}, special_of_one({-5, 30}));
  table.add({"special.ndtri"}, special_of_several({{0.05, 0.95}}));
  table.add({"special.xlog1py"}, special_of_several({{}, {-0.7, 3}}));
  table.add({"special.gammainc", "special.gammaincc"}, special_of_several({{0.4, 5}, {0.3, 7}}));
  table.add({"special.betainc"}, special_of_several({{0.4, 12}, {0.4, 12}, {0.1, 0.9}}));
}

}  // namespace lamina::testing
