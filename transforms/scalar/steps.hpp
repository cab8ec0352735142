#pragma once

#include <deque>
#include <unordered_map>

#include "src/graph/graph.hpp"
#include "transforms/scalar/operations.hpp"

// What `branches` records of a run, and what it merges runs into: steps on Reals, Bools and tensors alike.
namespace lamina::detail {

// The position of a step, or if negative ~i for leaf i of the vocabulary.
using Ref = std::int32_t;
inline constexpr Ref true_leaf = ~0, false_leaf = ~1;

// Of what a step gives. Below dtype_count it is a number of that dtype, and otherwise a list of tensors.
using TypeId = std::uint32_t;
constexpr bool is_number_type(TypeId type) { return type < dtype_count; }
constexpr bool can_choose_between(TypeId a, TypeId b) { return a == b || (is_number_type(a) && is_number_type(b)); }

enum class StepKind : std::uint8_t {
  Scalar,   // The ScalarOp with the code `detail`.
  Choice,   // (condition, if_true, if_false), where two paths have been merged.
  Call,     // (operands..., guard): call `detail` of the vocabulary, which has its effects only if the guard holds.
  Result,   // Tensor `detail` of a call that gives several.
  Pack,     // (numbers...) gives a tensor.
  Element,  // Number `detail` of a tensor.
  Output,   // A tensor as result `detail` of the function, in the type that has on all paths.
  // Only runs have the rest.
  Copy,    // A new C++ object.
  Assign,  // (object, source): from here on, the object's ref stands for the source's value.
  Branch,  // (condition), which went to the side `detail`.
  Return   // (outputs...)
};

struct Step {
  bool does_the_same_as(const Step& other) const {
    return kind == other.kind && detail == other.detail && type == other.type;
  }

  StepKind kind;
  std::uint32_t detail = 0;
  TypeId type = 0;
  bool is_constant = false;  // On the path that recorded it.
  bool has_effect = false;
  bool value = false;  // Of the condition of a constant Branch.
  std::uint32_t end_of_operands = 0;
};

class Steps {
 public:
  Ref size() const { return static_cast<Ref>(steps_.size()); }
  const Step& operator[](Ref position) const { return steps_[position]; }
  Step& operator[](Ref position) { return steps_[position]; }
  std::span<const Ref> operands_of(Ref position) const {
    return {operands_.data() + end_before(position), operands_.data() + steps_[position].end_of_operands};
  }

  Ref push(Step step, std::span<const Ref> operands) {
    operands_.insert(operands_.end(), operands.begin(), operands.end());
    step.end_of_operands = static_cast<std::uint32_t>(operands_.size());
    steps_.push_back(step);
    return size() - 1;
  }
  // Those of `other` from `first` to `last`.
  void append(const Steps& other, Ref first, Ref last) {
    const auto shift = static_cast<std::uint32_t>(operands_.size()) - other.end_before(first);
    operands_.insert(operands_.end(), other.operands_.begin() + other.end_before(first),
                     other.operands_.begin() + other.end_before(last));
    const auto added = steps_.insert(steps_.end(), other.steps_.begin() + first, other.steps_.begin() + last);
    for (Step& step : std::span(added, steps_.end())) step.end_of_operands += shift;
  }
  void truncate(Ref count) {
    operands_.resize(end_before(count));
    steps_.erase(steps_.begin() + count, steps_.end());
  }

 private:
  std::uint32_t end_before(Ref position) const { return position > 0 ? steps_[position - 1].end_of_operands : 0; }

  std::vector<Step> steps_;
  std::vector<Ref> operands_;
};

// The paths as one program. It has outputs unless every path throws.
struct MergedPaths {
  Steps steps;
  std::optional<std::vector<Ref>> outputs;
};

// What all the runs share, each thing under one number.
class Vocabulary {
 public:
  // A constant, or what belongs to a layer further out.
  struct Leaf {
    ScalarValue number;
    Tensor tensor;
    TypeId type;
  };
  struct Call {
    Primitive primitive;
    std::vector<TypeId> operands;
    TypeId results;
    bool is_guarded;  // It has effects or bodies, and so must not run for an example that takes another path.
  };

  Vocabulary();

  Ref leaf_for(const ScalarValue& number);
  Ref leaf_for(const Tensor& tensor);
  TypeId id_of(const TypeList& tensors);
  std::uint32_t id_of(const Primitive& primitive, const Inputs& operands);

  const Leaf& leaf(Ref ref) const { return leaves_[~ref]; }
  const TypeList& tensors_in(TypeId type) const { return types_[type - dtype_count]; }
  const Call& call(std::uint32_t id) const { return calls_[id]; }
  // Whether the operands have the types that the call was made with.
  bool takes(const Call& call, const Inputs& operands) const;
  // That of a Choice between two refs with these types.
  TypeId type_of_choice(Ref a, TypeId type_of_a, Ref b, TypeId type_of_b) const;

  // Those of the function's results. A constant takes the dtype and the device that it has on the other paths.
  TypeList output_types;

 private:
  using Ids = std::unordered_multimap<std::size_t, std::uint32_t>;
  Ref add_leaf(Leaf leaf);

  std::deque<Leaf> leaves_;
  std::deque<TypeList> types_;
  std::deque<Call> calls_;
  std::unordered_map<std::uint64_t, Ref> constants_, variables_;
  Ids tensor_ids_, type_ids_, call_ids_;
};

// Does the steps with Reals and tensors, under the layers that are there now.
TensorList replay(const MergedPaths& program, const Vocabulary& vocabulary);

}  // namespace lamina::detail
