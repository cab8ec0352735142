#include "tests/laws/table.hpp"

namespace lamina::testing {

void Table::add(std::initializer_list<const char*> ops, const DrawArguments& generate) {
  for (const char* op : ops) rows.push_back({op, generate});
}

const std::vector<Row>& op_table() {
  static const std::vector<Row> rows = [] {
    Table table;
    for (const auto add_rows :
         {add_elementwise_rows, add_random_rows, add_reduction_rows, add_shape_rows, add_indexing_rows,
          add_product_rows, add_linalg_rows, add_nn_rows, add_special_rows, add_statistics_rows, add_complex_rows})
      add_rows(table);
    return table.rows;
  }();
  return rows;
}

}  // namespace lamina::testing
