// Strength reduction. Derivatives divide by the same number in each direction and at each order, and x / d takes many
// times as long as x (1 / d). The user's own divisions stay, and so do sensitive ones, since the last bit may change.
#include <cmath>
#include <map>

#include "src/compiler/passes/costs.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/compiler/passes/slices.hpp"
#include "src/core/bits.hpp"

namespace lamina::detail::compiler {
namespace {

constexpr double scaling_cost = 4;          // See Reciprocal.
constexpr double scalar_division_cost = 4;  // The divider is narrower than a vector.

// 1 / d overflows for a subnormal d. Unless that is ruled out, x / d is x (1 / (d s)) s, with s = 2^64 for such a d.
struct Reciprocal {
  Id value, scale;
};

class ReciprocalSharer {
 public:
  explicit ReciprocalSharer(Flow& flow) : flow_(flow), before_(flow.items.size()) {}

  // Returns the new number of each item.
  std::vector<Id> run() && {
    const std::vector<bool> is_sensitive = find_sensitive_items(flow_);
    std::map<std::pair<Id, Id>, std::vector<Id>> quotients;  // By divisor and hoist limit.
    for (Id id = 0; id < before_.size(); ++id) {
      const Item& item = flow_.items[id];
      if (item.instruction.is(BinaryFn::Div) && item.brackets == Brackets::Formula && !is_sensitive[id] &&
          !item.is_rematerialised)
        quotients[{item.instruction.operands[1], flow_.scopes[item.scope].hoist_limit}].push_back(id);
    }
    for (const auto& [key, ids] : quotients)
      if (pays(key.first, ids)) multiply(key.first, key.second, ids);

    std::vector<Id> numbers(flow_.items.size());
    for (Id id = 0, next = 0; id < before_.size(); ++id) {
      for (const Id added : before_[id]) numbers[added] = next++;
      numbers[id] = next++;
    }
    return numbers;
  }

 private:
  // A square root is 0 or far from it, and so is twice that.
  bool is_never_subnormal(Id id) const {
    const Instruction& value = flow_.items[id].instruction;
    if (value.is(BinaryFn::Add)) return value.operands[0] == value.operands[1] && is_never_subnormal(value.operands[0]);
    return value.is(UnaryFn::Sqrt);
  }

  bool pays(Id divisor, const std::vector<Id>& quotients) const {
    const auto size = [&](Id id) { return static_cast<double>(flow_.size_of(flow_.items[id].axes)); };
    const auto cost = [&](Id id) { return flow_.items[id].axes.empty() ? scalar_division_cost : division_cost; };
    const bool scales = !is_never_subnormal(divisor);
    double saved = 0;
    for (const Id id : quotients) saved += size(id) * (cost(id) - (scales ? 2 : 1));
    return saved > size(divisor) * (cost(divisor) + (scales ? scaling_cost : 0));
  }

  Id add_before(Id place, Item item) {
    flow_.items.push_back(std::move(item));
    return before_[place].emplace_back(static_cast<Id>(flow_.items.size() - 1));
  }

  Reciprocal reciprocal_of(Id divisor, Id hoist_limit, Id place) {
    const Item source = flow_.items[divisor];
    const DType dtype = source.instruction.dtype;
    const auto number = [&](double value) {
      return add_before(place, {{.opcode = Opcode::Constant, .dtype = dtype, .payload = bits_of(value, dtype)}, {}, 0});
    };
    const auto compute = [&](Opcode opcode, auto fn, Id a, Id b = no_id, Id c = no_id) {
      const Instruction instruction{opcode, opcode == Opcode::Compare ? boolean : dtype, code_of(fn), {a, b, c, no_id}};
      return add_before(place, {instruction, source.axes, std::max(source.scope, hoist_limit)});
    };
    const Id one = number(1);
    if (is_never_subnormal(divisor)) return {compute(Opcode::Binary, BinaryFn::Div, one, divisor), no_id};
    const Id size = compute(Opcode::Unary, UnaryFn::Abs, divisor);
    const Id is_tiny = compute(Opcode::Compare, Comparison::Lt, size, number(4 / traits_of(dtype).max));
    const Id scale = compute(Opcode::Select, SelectRole::Choice, is_tiny, number(0x1p64), one);
    return {compute(Opcode::Binary, BinaryFn::Div, one, compute(Opcode::Binary, BinaryFn::Mul, divisor, scale)), scale};
  }

  void multiply(Id divisor, Id hoist_limit, const std::vector<Id>& quotients) {
    const Reciprocal reciprocal = reciprocal_of(divisor, hoist_limit, quotients[0]);
    for (const Id id : quotients) {
      Item product = flow_.items[id];
      product.instruction.function = code_of(BinaryFn::Mul);
      product.instruction.operands[1] = reciprocal.value;
      if (reciprocal.scale != no_id)
        product.instruction.operands = {add_before(id, product), reciprocal.scale, no_id, no_id};
      flow_.items[id] = std::move(product);
    }
  }

  Flow& flow_;
  std::vector<std::vector<Id>> before_;  // The new items that go in front of each old one.
};

}  // namespace

Flow share_reciprocals(Flow flow) {
  const std::vector<Id> numbers = ReciprocalSharer(flow).run();
  return renumber_items(std::move(flow), numbers);
}

}  // namespace lamina::detail::compiler
