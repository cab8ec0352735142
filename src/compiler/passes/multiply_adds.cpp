// A sum absorbs a product if it is a reduction's or a matrix product's, or if it is not sensitive. A sum whose brackets
// are not the user's may also join the chain of multiply-adds of the one around it.
//
// This is settled here, before anything is computed twice, so that a value is the same wherever it is used: the
// derivative of a maximum compares the elements with it. A value with other uses stays rounded for the same reason.
#include <unordered_map>

#include "src/compiler/passes/passes.hpp"

namespace lamina::detail::compiler {
namespace {

// On floats.
bool is(const Instruction& instruction, Opcode opcode, BinaryFn fn) {
  return instruction.opcode == opcode && BinaryFn{instruction.function} == fn && is_floating(instruction.dtype);
}

bool is_sum(const Instruction& instruction) {
  return is(instruction, Opcode::Binary, BinaryFn::Add) || is(instruction, Opcode::Binary, BinaryFn::Sub);
}

Brackets brackets_of(const Instruction& sum) { return static_cast<Brackets>(sum.payload); }

bool may_drop_brackets(const Instruction& inner, const Instruction& outer) {
  return brackets_of(outer) != Brackets::User &&
         (brackets_of(inner) == Brackets::Formula || brackets_of(inner) == Brackets::MatrixProduct);
}

class SumChainer {
 public:
  SumChainer(Flow& flow, std::vector<bool>& live)
      : items_(flow.items), live_(live), uses_(items_.size()), has_product_(items_.size()) {
    for (Id id = 0; id < items_.size(); ++id)
      for (const Id operand : items_[id].instruction.operands)
        if (live[id] && operand != no_id) ++uses_[operand];
    const std::vector<bool> is_sensitive = find_sensitive_items(flow, live);
    for (Id id = 0; id < items_.size(); ++id) {
      const Instruction& instruction = items_[id].instruction;
      const bool may_contract =
          is_sum(instruction) && (!is_sensitive[id] || brackets_of(instruction) == Brackets::MatrixProduct);
      const auto brings_product = [&](Id operand) { return is_part_of(operand, id) && has_product_[operand]; };
      has_product_[id] =
          is(instruction, Opcode::Binary, BinaryFn::Mul) ||
          (may_contract && (brings_product(instruction.operands[0]) || brings_product(instruction.operands[1])));
    }
  }

  void run() {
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
  }

 private:
  struct Term {
    Id slot;  // The item that adds it: the product itself, or else the sum that had it.
    Id value;
    bool is_negative;

    bool is_product() const { return slot == value; }
  };

  bool is_part_of(Id part, Id whole) const {
    const Item& inner = items_[part];
    const Item& outer = items_[whole];
    if (is_sum(inner.instruction) && !may_drop_brackets(inner.instruction, outer.instruction)) return false;
    return uses_[part] == 1 && !inner.has_duplicates && !outer.has_duplicates && inner.axes == outer.axes &&
           inner.scope == outer.scope;
  }

  std::vector<Term> take_terms(Id root) {
    std::vector<Term> terms;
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
    std::vector<Term> terms = take_terms(root);
    std::ranges::sort(terms, {}, &Term::slot);
    if (const auto start = std::ranges::find(terms, false, &Term::is_product); start != terms.end())
      std::rotate(terms.begin(), start, start + 1);

    Id total = terms[0].value;
    bool is_negative = terms[0].is_negative;
    for (std::size_t i = 1; i < terms.size(); ++i) {
      const Term& term = terms[i];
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
  std::vector<bool>& live_;
  std::vector<int> uses_;
  std::vector<bool> has_product_;  // It is one, or a sum that can absorb one.
};

// The new id of each item, if every live one waits until its operands have theirs.
std::vector<Id> ids_after_operands(const std::vector<Item>& items, const std::vector<bool>& live) {
  std::vector<Id> ids(items.size(), no_id);
  std::unordered_multimap<Id, Id> waiting_for;
  Id next = 0;
  std::vector<Id> ready;
  for (Id first = 0; first < items.size(); ++first) {
    for (ready.push_back(first); !ready.empty();) {
      const Id id = ready.back();
      ready.pop_back();
      const auto& operands = items[id].instruction.operands;
      const auto* missing =
          std::ranges::find_if(operands, [&](Id each) { return each != no_id && ids[each] == no_id; });
      if (live[id] && missing != operands.end()) {
        waiting_for.emplace(*missing, id);
        continue;
      }
      ids[id] = next++;
      for (auto [waiter, end] = waiting_for.equal_range(id); waiter != end; ++waiter) ready.push_back(waiter->second);
    }
  }
  return ids;
}

void renumber_items(Flow& flow, std::vector<bool>& live, const std::vector<Id>& ids) {
  const auto renumber = [&](Id& id) { id = id == no_id ? no_id : ids[id]; };
  std::vector<Item> items(ids.size());
  const std::vector<bool> was_live = live;
  for (Id id = 0; id < ids.size(); ++id) {
    std::ranges::for_each(flow.items[id].instruction.operands, renumber);
    items[ids[id]] = std::move(flow.items[id]);
    live[ids[id]] = was_live[id];
  }
  flow.items = std::move(items);
  std::ranges::for_each(flow.effects, renumber);
  for (Scope& scope : flow.scopes) renumber(scope.owner);
  for (auto& [first, second] : flow.orders) renumber(first), renumber(second);
}

}  // namespace

void fuse_multiply_adds(Flow& flow, std::vector<bool>& live) {
  SumChainer(flow, live).run();
  renumber_items(flow, live, ids_after_operands(flow.items, live));
}

}  // namespace lamina::detail::compiler
