// A sum absorbs a product if it is a reduction's or a matrix product's, or if it is not sensitive. A sum whose brackets
// are not the user's may also be reassociated into the chain of multiply-adds of the one around it.
//
// This is settled here, before anything is rematerialised, so that a value is the same wherever it is used: the
// derivative of a maximum compares the elements with it. A value with other uses stays rounded for the same reason.
#include "src/compiler/passes/passes.hpp"
#include "src/compiler/passes/slices.hpp"

namespace lamina::detail::compiler {
namespace {

// On floats.
bool is(const Instruction& instruction, Opcode opcode, BinaryFn fn) {
  return instruction.opcode == opcode && BinaryFn{instruction.function} == fn && is_floating(instruction.dtype);
}

bool is_sum(const Instruction& instruction) {
  return is(instruction, Opcode::Binary, BinaryFn::Add) || is(instruction, Opcode::Binary, BinaryFn::Sub);
}

bool may_reassociate(const Item& inner, const Item& outer) {
  return outer.brackets != Brackets::User &&
         (inner.brackets == Brackets::Formula || inner.brackets == Brackets::MatrixProduct);
}

class SumChainer {
 public:
  explicit SumChainer(Flow& flow)
      : items_(flow.items), live_(items_.size(), true), uses_(items_.size()), has_product_(items_.size()) {
    for (const Item& item : items_)
      for (const Id operand : item.instruction.operands)
        if (operand != no_id) ++uses_[operand];
    const std::vector<bool> is_sensitive = find_sensitive_items(flow);
    for (Id id = 0; id < items_.size(); ++id) {
      const Instruction& instruction = items_[id].instruction;
      const bool may_contract =
          is_sum(instruction) && (!is_sensitive[id] || items_[id].brackets == Brackets::MatrixProduct);
      const auto brings_product = [&](Id operand) { return is_part_of(operand, id) && has_product_[operand]; };
      has_product_[id] =
          is(instruction, Opcode::Binary, BinaryFn::Mul) ||
          (may_contract && (brings_product(instruction.operands[0]) || brings_product(instruction.operands[1])));
    }
  }

  // Returns which items are left.
  std::vector<bool> run() && {
    for (auto id = static_cast<Id>(items_.size()); id-- > 0;) {
      Instruction& instruction = items_[id].instruction;
      if (!live_[id]) continue;
      if (is_sum(instruction) && has_product_[id]) chain(id);
      if (const Id term = instruction.operands[2]; is(instruction, Opcode::Accumulate, BinaryFn::Add) &&
                                                   is(items_[term].instruction, Opcode::Binary, BinaryFn::Mul) &&
                                                   is_part_of(term, id)) {
        std::copy_n(items_[term].instruction.operands.begin(), 2, &instruction.operands[2]);
        live_[term] = false;
      }
    }
    return std::move(live_);
  }

 private:
  struct Summand {
    Id slot;  // The item that adds it: the product itself, or else the sum that had it.
    Id value;
    bool is_negative;

    bool is_product() const { return slot == value; }
  };

  bool is_part_of(Id part, Id whole) const {
    const Item& inner = items_[part];
    const Item& outer = items_[whole];
    if (is_sum(inner.instruction) && !may_reassociate(inner, outer)) return false;
    return uses_[part] == 1 && !inner.is_rematerialised && !outer.is_rematerialised && inner.axes == outer.axes &&
           inner.scope == outer.scope;
  }

  std::vector<Summand> take_terms(Id root) {
    std::vector<Summand> terms;
    for (std::vector<std::pair<Id, bool>> sums{{root, false}}; !sums.empty();) {
      const auto [id, is_negated] = sums.back();
      sums.pop_back();
      const Instruction& sum = items_[id].instruction;
      live_[id] = has_product_[id] = false;
      for (const int side : {0, 1}) {
        const Id operand = sum.operands[side];
        const bool is_negative = is_negated != (side == 1 && BinaryFn{sum.function} == BinaryFn::Sub);
        if (!is_part_of(operand, id) || !has_product_[operand]) terms.push_back({id, operand, is_negative});
        else if (is_sum(items_[operand].instruction)) sums.emplace_back(operand, is_negative);
        else terms.push_back({operand, operand, is_negative});
      }
    }
    return terms;
  }

  // The terms are added in the order they become available, each in its slot. But a term that is no product starts the
  // chain, which saves a multiplication, and may leave the slots before it out of order.
  void chain(Id root) {
    std::vector<Summand> terms = take_terms(root);
    std::ranges::sort(terms, {}, &Summand::slot);
    if (const auto start = std::ranges::find(terms, false, &Summand::is_product); start != terms.end())
      std::rotate(terms.begin(), start, start + 1);

    Id total = terms[0].value;
    bool is_negative = terms[0].is_negative;
    for (std::size_t i = 1; i < terms.size(); ++i) {
      const Summand& term = terms[i];
      const Id slot = i + 1 == terms.size() ? root : term.slot;
      Instruction sum{Opcode::Binary, items_[root].instruction.dtype};
      if (term.is_product()) {
        const auto& factors = items_[term.value].instruction.operands;
        const auto signs =
            static_cast<std::uint8_t>((term.is_negative ? negates_product : 0) | (is_negative ? negates_addend : 0));
        sum = {Opcode::MultiplyAdd, sum.dtype, signs, {factors[0], factors[1], total, no_id}};
        live_[term.value] = is_negative = false;
      } else {
        sum.function = code_of(is_negative == term.is_negative ? BinaryFn::Add : BinaryFn::Sub);
        sum.operands = {is_negative ? term.value : total, is_negative ? total : term.value, no_id, no_id};
        is_negative = is_negative && term.is_negative;
      }
      items_[slot].instruction = sum;
      has_product_[slot] = false;
      live_[total = slot] = true;
    }
  }

  std::vector<Item>& items_;
  std::vector<bool> live_;
  std::vector<int> uses_;
  std::vector<bool> has_product_;  // It is one, or a sum that can absorb one.
};

}  // namespace

Flow contract_multiply_adds(Flow flow) {
  const std::vector<bool> live = SumChainer(flow).run();
  return keep_items(std::move(flow), live);
}

}  // namespace lamina::detail::compiler
