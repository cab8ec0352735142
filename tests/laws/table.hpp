#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "tests/calls/call.hpp"
#include "tests/laws/draw.hpp"

namespace lamina::testing {

// Draws valid arguments for an op, in the order of its parameters. The call must stay valid when some of its tensors
// come from another example with the same choices.
using DrawArguments = std::function<Arguments(Draw&)>;

struct Row {
  std::string op;
  DrawArguments generate;
};

struct Table {
  std::vector<Row> rows;

  void add(std::initializer_list<const char*> ops, const DrawArguments& generate);
};

// At least one row for every public op.
const std::vector<Row>& op_table();

void add_elementwise_rows(Table& table);
void add_random_rows(Table& table);
void add_reduction_rows(Table& table);
void add_shape_rows(Table& table);
void add_indexing_rows(Table& table);
void add_product_rows(Table& table);
void add_linalg_rows(Table& table);
void add_nn_rows(Table& table);
void add_special_rows(Table& table);
void add_statistics_rows(Table& table);
// These come last, since some are other rows with complex arguments.
void add_complex_rows(Table& table);

}  // namespace lamina::testing
