// The op table, with rows for what no law is stated for: the creation functions and the members of Tensor.
#include "tests/fuzz_ops/rows.hpp"

#include <map>

#include "tests/calls/expect.hpp"
#include "tests/laws/table.hpp"

namespace lamina::testing {
namespace {

Tensor any_tensor(Draw& d, const Shape& shape) { return d.values(shape, d.dtype()); }

Arguments numbers(Draw& d, std::int64_t count) {
  const std::vector<double> values = d.reals({count}).to_vector<double>();
  return {values.begin(), values.end()};
}

void add_creation_rows(Table& table) {
  table.add({"tensor"}, [](Draw& d) -> Arguments { return {d.number(float64), none, d.maybe(d.dtype()), cpu}; });
  table.add({"tensor"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {numbers(d, element_count(shape)), d.maybe(shape), d.maybe(d.dtype()), cpu};
  });
  table.add({"borrow"}, [](Draw& d) -> Arguments { return {d.shape()}; });
  table.add({"zeros", "ones"}, [](Draw& d) -> Arguments { return {d.shape(), d.dtype(), cpu}; });
  table.add({"full"}, [](Draw& d) -> Arguments { return {d.shape(), d.number(d.dtype()), d.maybe(d.dtype()), cpu}; });
  table.add({"zeros_like", "ones_like"},
            [](Draw& d) -> Arguments { return {any_tensor(d, d.shape()), d.maybe(d.dtype()), d.maybe(cpu)}; });
  table.add({"full_like"}, [](Draw& d) -> Arguments {
    return {any_tensor(d, d.shape()), d.number(d.dtype()), d.maybe(d.dtype()), d.maybe(cpu)};
  });
  table.add({"eye"}, [](Draw& d) -> Arguments { return {d.size(), d.maybe(d.size()), d.dtype(), cpu}; });
  table.add({"arange"}, [](Draw& d) -> Arguments {
    const DType kind = d.numeric();
    return {d.maybe(d.number(kind, {-3, 0})), d.number(kind, {0, 9}), d.maybe(d.number(kind, {1, 3})),
            d.maybe(d.numeric()), cpu};
  });
  table.add({"linspace"},
            [](Draw& d) -> Arguments { return {d.number(float64), d.number(float64), d.size(), d.numeric(), cpu}; });
  table.add({"key"}, [](Draw& d) -> Arguments { return {d.between(-2, 9), cpu}; });
}

void add_member_rows(Table& table) {
  table.add({"to"}, [](Draw& d) -> Arguments { return {any_tensor(d, d.shape()), cpu}; });
  table.add({"numel", "contiguous", "to_string"}, [](Draw& d) -> Arguments { return {any_tensor(d, d.shape())}; });
  table.add({"size"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape(1);
    return {any_tensor(d, shape), d.dim(shape)};
  });
  const auto one_element = [](Draw& d) { return any_tensor(d, Shape(d.shape().size(), 1)); };
  table.add({"operator bool"}, [=](Draw& d) -> Arguments { return {one_element(d)}; });
  table.add({"item"}, [=](Draw& d) -> Arguments { return {one_element(d), d.dtype()}; });
  table.add({"to_vector", "data"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d, d.shape());
    return {x, x.dtype()};
  });
  table.add({"copy_to"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d, d.shape());
    return {x, numbers(d, x.numel())};
  });
}

}  // namespace

Arguments draw_valid(const std::string& op, Draw& d) {
  static const auto generators = [] {
    Table table{op_table()};
    add_creation_rows(table);
    add_member_rows(table);
    std::map<std::string, std::vector<DrawArguments>> by_op;
    for (const Row& row : table.rows) by_op[row.op].push_back(row.generate);
    return by_op;
  }();
  if (!generators.contains(op)) throw Failure(op + " has no row");
  const std::vector<DrawArguments>& rows = generators.at(op);
  return rows.begin()[d.between(0, std::ssize(rows) - 1)](d);
}

}  // namespace lamina::testing
