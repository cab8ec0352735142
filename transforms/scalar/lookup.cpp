#include <algorithm>
#include <cstring>

#include "lamina/creation.hpp"
#include "src/ops/validation.hpp"
#include "transforms/scalar/path_recorder.hpp"

namespace lamina {
namespace detail {
namespace {

// It throws if the position is wrong.
void check_position(const Tensor& position, std::size_t size) {
  const Tensor fixed = stop_gradient(position);
  check_values(ErrorKind::Index, (fixed >= 0) & (convert(fixed, float64) < static_cast<double>(size)),
               text("position {{}} is out of range for size {}", size), {fixed});
  check_values(ErrorKind::Value, fixed == floor(fixed), "position {} is not a whole number", {fixed});
}

// None if it is unknown, or may differ between the paths that `branches` merges.
std::optional<std::size_t> known_position(const ScalarValue& position, std::size_t size) {
  if (position.is_variable) record_of(position);
  const double x = position.value;
  const bool is_right = !std::isnan(x) && x >= 0 && x < static_cast<double>(size) && x == std::floor(x);
  return is_right && follower_of_copies(position) == nullptr ? std::optional(static_cast<std::size_t>(x)) : none;
}

// A recording holds one copy of a table, however often that is read.
Tensor table_tensor(std::span<const double> table, const ScalarValue& position, DType dtype) {
  const auto typed = [&](const Tensor& numbers) { return move_to(convert(numbers, dtype), position.device()); };
  ScalarRecord* const record = find_record(position.serial);
  if (record == nullptr) return typed(tensor(table));
  const auto is_same = [&](const ScalarRecord::Table& kept) {
    return kept.typed.dtype() == dtype && kept.typed.device() == position.device() &&
           kept.numbers.numel() == std::ssize(table) &&
           std::memcmp(dense(kept.numbers).data, table.data(), table.size_bytes()) == 0;
  };
  if (const auto found = std::ranges::find_if(record->tables, is_same); found != record->tables.end())
    return found->typed;
  const Tensor numbers = tensor(table);
  return record->tables.emplace_back(ScalarRecord::Table{numbers, typed(numbers)}).typed;
}

Real gathered(const Tensor& table, const Real& position) {
  const Tensor place = position.tensor();
  check_position(place, table.numel());
  return bind(Gather{0, 0}, table, move_to(convert(place, int64), table.device()));
}

}  // namespace
}  // namespace detail

using namespace detail;

Real lookup(std::span<const double> table, const Real& position) {
  const OpScope op("lookup");
  const ScalarValue place = ScalarAccess::read(position);
  const std::optional<std::size_t> known = known_position(place, table.size());
  if (!known) return gathered(table_tensor(table, place, place.dtype_or_float64()), position);
  const ScalarValue element{table[*known]};
  return ScalarAccess::real(apply_op({ScalarOp::Kind::Convert, place.dtype_or_float64()}, {&element, 1}, place));
}

Real lookup(std::span<const Real> table, const Real& position) {
  const OpScope op("lookup");
  if (const std::optional<std::size_t> known = known_position(ScalarAccess::read(position), table.size()))
    return table[*known];
  if (follower_of_copies({}) != nullptr || !std::ranges::all_of(table, [](const Real& x) { return is_constant(x); }))
    return gathered(pack(table), position);
  return lookup(list_of<std::vector<double>>(table, [](const Real& x) { return static_cast<double>(x); }), position);
}

}  // namespace lamina
