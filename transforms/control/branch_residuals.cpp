#include "transforms/control/branch_residuals.hpp"

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

namespace lamina::detail {
namespace {

// Concatenating costs copies, and hides from the compiler which residuals are constant.
constexpr int min_bundled_depth = 8;
constexpr std::int64_t max_bundled_elements = 4096;

}  // namespace

BranchResiduals::BranchResiduals(const Split& split) {
  const Graph& known = *split.graph;
  const auto is_small = [&](const TensorType& type) {
    return known.depth >= min_bundled_depth && numel_of(type.shape) <= max_bundled_elements;
  };
  for (const Var var : part_of(known.outputs, split.known_outputs())) {
    const std::size_t position = types_.size();
    const TensorType& type = types_.emplace_back(known.type(var));
    if (const Var* input = std::ranges::find(known.inputs, var); input != known.inputs.end()) {
      forwarded_.emplace_back(position, input - known.inputs.begin());
      continue;
    }
    const auto has_room = [&](const Bundle& bundle) {
      return is_small(bundle.type) && bundle.type.dtype == type.dtype && bundle.type.device == type.device;
    };
    const auto bundle = is_small(type) ? std::ranges::find_if(bundles_, has_room) : bundles_.end();
    if (bundle == bundles_.end()) {
      bundles_.push_back({type, {position}});
    } else {
      bundle->type.shape = {numel_of(bundle->type.shape) + numel_of(type.shape)};
      bundle->members.push_back(position);
    }
  }
}

TensorList BranchResiduals::results(const TensorList& residuals) const {
  const auto flat = [&](std::size_t member) { return reshape_to(residuals[member], {residuals[member].numel()}); };
  return list_of<TensorList>(bundles_, [&](const Bundle& bundle) {
    return bundle.members.size() == 1 ? residuals[bundle.members[0]]
                                      : concat(list_of<TensorList>(bundle.members, flat), 0);
  });
}

TensorList BranchResiduals::placeholders() const {
  return list_of<TensorList>(bundles_, [](const Bundle& bundle) { return filled(bundle.type, 0); });
}

TensorList BranchResiduals::operands(const TensorList& its_results, const TensorList& known_operands) const {
  return chain(part_of(its_results, 0, bundles_.size()),
               list_of<TensorList>(forwarded_, [&](const auto& each) { return known_operands[each.second]; }));
}

TensorList BranchResiduals::residuals(const TensorList& its_operands) const {
  TensorList all(types_.size());
  for (const auto& [bundle, whole] : ranges::views::zip(bundles_, its_operands)) {
    std::int64_t start = 0;
    for (const std::size_t member : bundle.members) {
      const Shape& shape = types_[member].shape;
      const Span span{.start = std::exchange(start, start + numel_of(shape)), .size = numel_of(shape)};
      all[member] = bundle.members.size() == 1 ? whole : reshape_to(slice_axis(whole, 0, span), shape);
    }
  }
  for (const auto& [i, each] : ranges::views::enumerate(forwarded_))
    all[each.first] = its_operands[bundles_.size() + i];
  return all;
}

}  // namespace lamina::detail
