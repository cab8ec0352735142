#include "transforms/directions/sweep.hpp"

#include <map>
#include <unordered_map>

#include "batching_rules/rules.hpp"
#include "lamina/creation.hpp"
#include "src/core/lists.hpp"
#include "src/dispatch/seed.hpp"

namespace lamina::detail {
namespace {

constexpr std::int64_t unused_lane = -1;

// The direction in each lane of one vector. An unused lane may hold anything.
using Lanes = std::vector<std::int64_t>;
using Layout = std::vector<Lanes>;

class SweepRunner {
 public:
  SweepRunner(const DirectionSweep& sweep, const LanePlan& plan)
      : sweep_(sweep), plan_(plan), width_(std::ssize(plan.lanes)), results_(sweep.values.size()) {}

  BatchedList run() && {
    for (std::size_t i = 0; i < plan_.wanted.size(); ++i) {
      const Node& node = sweep_.graph.nodes[i];
      for (const Lanes& lanes : layout_of(plan_.wanted[i])) {
        Var next = node.first_output;
        for (Batched& result : results_of(node, lanes)) results_[next++].push_back({&lanes, std::move(result)});
      }
    }
    return list_of<BatchedList>(sweep_.graph.outputs, [&](Var output) { return in_all_directions(output); });
  }

 private:
  struct Vector {
    const Lanes* lanes;
    Batched value;
  };

  const Layout& layout_of(const DirectionSet& set) {
    const auto [entry, is_new] = layouts_.try_emplace(set);
    for (std::int64_t lane = 0; is_new && lane < width_; ++lane) {
      std::size_t vector = 0;
      for (std::int64_t d = 0; d < sweep_.size; ++d) {
        if (!set[d] || !plan_.lanes[lane][d]) continue;
        if (vector == entry->second.size()) entry->second.emplace_back(width_, unused_lane);
        entry->second[vector++][lane] = d;
      }
    }
    return entry->second;
  }

  Batched apply(const Primitive& primitive, const BatchedList& operands) const {
    return apply_all(primitive, operands)[0];
  }
  BatchedList apply_all(const Primitive& primitive, const BatchedList& operands) const {
    if (std::ranges::any_of(operands, [](const Batched& x) { return x.axis.has_value(); }))
      return std::visit([&](const auto& op) { return apply_batch_rule(op, width_, operands); }, primitive);
    return list_of<BatchedList>(bind_all(primitive, list_of<Inputs>(operands, &Batched::value)),
                                [](const Tensor& x) { return Batched{x}; });
  }

  // A slice goes before the blend, which then has less to do. A mask that is true in all lanes is left out.
  BatchedList results_of(const Node& node, const Lanes& lanes) const {
    if (is_one_of<SliceAxis>(node.primitive) && !is_input(node.inputs[0]))
      return {blended(node.inputs[0], lanes, sweep_.graph.type(node.first_output),
                      [&](const Batched& x) { return apply(node.primitive, {x}); })};
    const auto operands = list_of<BatchedList>(node.inputs, [&](Var input) { return in_lanes(input, lanes); });
    if (is_one_of<Select>(node.primitive) && is_known_true(operands[0].value)) return {operands[1]};
    return apply_all(node.primitive, operands);
  }

  bool is_input(Var var) const { return sweep_.values[var].input.value.defined(); }

  // An unused lane of an input repeats another.
  Batched in_lanes(Var var, const Lanes& lanes) const {
    if (!is_input(var)) return blended(var, lanes, sweep_.graph.type(var), std::identity());
    const Batched& input = sweep_.values[var].input;
    if (!input.axis || width_ == sweep_.size) return input;
    Lanes rows = lanes;
    std::ranges::replace(rows, unused_lane, std::ranges::max(lanes));
    return {bind(Gather{*input.axis, 0}, input.value, tensor(rows, {width_}, int64, input.value.device())), input.axis};
  }

  // Each lane from the vector that has its direction, or else 0.
  template <std::invocable<const Batched&> Map>
  Batched blended(Var var, const Lanes& lanes, const TensorType& type, const Map& map) const {
    Batched result{filled(type, 0)};
    SelectRole role = SelectRole::Mask;
    for (const Vector& source : results_[var]) {
      std::vector<std::int32_t> is_taken;
      bool is_whole = true;
      for (std::int64_t lane = 0; lane < width_; ++lane) {
        is_taken.push_back(lanes[lane] != unused_lane && lanes[lane] == (*source.lanes)[lane] ? 1 : 0);
        is_whole = is_whole && (is_taken.back() != 0 || lanes[lane] == unused_lane);
      }
      if (is_whole) return map(source.value);
      if (std::ranges::count(is_taken, 1) == 0) continue;
      const Tensor mask = unreduce(blend_mask(is_taken, type.device), inserted(type.shape, 0, width_),
                                   axis_range(1, rank_of(type.shape) + 1));
      result = apply(Select{std::exchange(role, SelectRole::Choice)}, {{mask, 0}, map(source.value), result});
    }
    return result;
  }

  // Equal masks are one constant, so that equal blends merge.
  const Tensor& blend_mask(const std::vector<std::int32_t>& flags, Device device) const {
    Tensor& mask = masks_[flags];
    if (!mask.defined() || mask.device() != device) mask = tensor(flags, {width_}, boolean, device);
    return mask;
  }

  Batched in_all_directions(Var var) {
    if (is_input(var)) return sweep_.values[var].input;
    const Layout& layout = layout_of(sweep_.all());
    if (width_ == sweep_.size) return in_lanes(var, layout[0]);
    TensorList vectors;
    Lanes rows(sweep_.size);
    for (const Lanes& lanes : layout) {
      for (std::int64_t row = std::ssize(vectors) * width_; const std::int64_t d : lanes)
        if (++row; d != unused_lane) rows[d] = row - 1;
      vectors.push_back(batch_first(in_lanes(var, lanes), width_));
    }
    return {bind(Gather{0, 0}, concat(vectors, 0), tensor(rows, {sweep_.size}, int64, vectors[0].device())), 0};
  }

  const DirectionSweep& sweep_;
  const LanePlan& plan_;
  std::int64_t width_;
  std::unordered_map<DirectionSet, Layout> layouts_;
  std::vector<SmallVector<Vector, 1>> results_;  // By variable.
  mutable std::map<std::vector<std::int32_t>, Tensor> masks_;
};

}  // namespace

BatchedList run_sweep(const DirectionSweep& sweep, const LanePlan& plan) { return SweepRunner(sweep, plan).run(); }

}  // namespace lamina::detail
