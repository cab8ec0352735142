// Unification by union-find: linked dims fall into classes, which are split until every reshape just regroups them.
// Each class is then unrolled or looped, and the looped factors that can share an axis get one.
#include "src/compiler/forms/choose_forms.hpp"

#include <cmath>
#include <numeric>
#include <unordered_set>

#include "src/compiler/ir/elements.hpp"
#include "src/core/bits.hpp"

namespace lamina::detail::compiler {
namespace {

// Unrolling lets zeros and ones fold, at the price of code. This extent covers a 4 x 4 matrix as one dim.
constexpr std::int64_t max_unrolled = 16;
// A loop over a class that is mostly indexed would go through memory at each index, so more unrolling pays.
constexpr std::int64_t max_unrolled_if_indexed = 64;
// A shorter loop does not fill an AVX2 vector of float64.
constexpr std::int64_t min_lanes = 4;
// Copies of an op in which nothing folds save only loads and loop control, which this many do as well as more.
constexpr double max_plain_fibres = 64;
// The classes of one tensor multiply, so their product has a limit too.
constexpr double max_fibres = 1024;
// The instructions of the whole program before any fold: an allowance, and a few for each op.
constexpr double unrolling_allowance = 24e3;
constexpr double instructions_per_op = 3;
// An op that indexes a class, by picking or mixing its positions, breaks a loop over it. So in the class's elementwise
// share it outweighs this many tensors that just have the class.
constexpr std::size_t tensors_per_indexing = 8;
// Below the first share a class is mostly indexed. Above the second its loops are long enough to be worth lanes.
constexpr double max_share_if_indexed = 0.3;
constexpr double min_share_for_lanes = 0.5;
// How much more the caller's own tensors count than the others in ordering the axes, since their layout is fixed.
constexpr double fixed_layout_weight = 64;

using Ids = std::vector<Id>;

// Whether knowing single elements could simplify arithmetic, as zeros and ones do, or a mask or an index.
bool has_foldable_elements(const Tensor& constant) {
  if (!is_floating(constant.dtype()) || constant.device() != cpu || constant.numel() == 0) return true;
  Shape stored = constant.shape();
  for (std::size_t dim = 0; dim < stored.size(); ++dim)
    if (dense(constant).strides[dim] == 0) stored[dim] = 1;
  const Tensor distinct = Dense::view(constant, stored, dense(constant).strides);
  return !all_elements(dense(distinct), [dtype = constant.dtype()](const std::byte* element) {
    const double value = value_of(bits_at(element, dtype), dtype).to_double();
    return value != 0 && std::abs(value) != 1;
  });
}

class DisjointSets {
 public:
  Id add() { return parents_.emplace_back(static_cast<Id>(parents_.size())); }
  Id find(Id id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }
  void merge_into(Id root, Id other) { parents_[other] = root; }

 private:
  Ids parents_;
};

// Parts of dims that run over the same positions.
struct DimClass {
  std::int64_t extent;
  Id outer = no_id, inner = no_id;  // Once it is split.
  Ids tensors{}, loops{};           // Those that have it; the latter are positions in DimLinks::loops.
  std::size_t indexings = 0, shifts = 0;
  bool meets_constant = false;  // One that varies along it, whose zeros and ones unrolling could fold.
  bool is_repeated = false;     // Some tensor has it twice.
  bool is_looped = false;
};

class FormChooser {
 public:
  FormChooser(const DimLinks& dims, ChosenForms& chosen) : dims_(dims), chosen_(chosen) {
    for (const DimLinks::Entry& tensor : dims.tensors) {
      first_dim_.push_back(static_cast<Id>(classes_.size()));
      for (const std::int64_t extent : *tensor.shape) add_class(extent);
    }
  }

  // Writes the form of each tensor.
  void choose(double share) {
    for (const auto& [a, b] : dims_.links)
      if (takes_part(a.tensor) && takes_part(b.tensor)) unify(a, b);
    gather_facts();
    choose_loops();
    limit_unrolling(share);
    name_axes();
  }

 private:
  Id add_class(std::int64_t extent) {
    classes_.push_back({extent});
    return sets_.add();
  }
  // A constant is read afresh at each use, so it ties nothing together.
  bool takes_part(Id tensor) const {
    return dims_.tensors[tensor].constant == nullptr && numel_of(*dims_.tensors[tensor].shape) > 0;
  }
  DimRange whole(Id tensor) const { return {tensor, 0, rank_of(*dims_.tensors[tensor].shape)}; }

  // The innermost class of a list that is not split, which it leaves at the back.
  Id innermost(Ids& list) {
    while (!list.empty()) {
      const DimClass& last = classes_[list.back() = sets_.find(list.back())];
      if (last.extent != 1 && last.inner == no_id) return list.back();
      list.pop_back();
      if (last.inner != no_id) list.insert(list.end(), {last.outer, last.inner});
    }
    return no_id;
  }
  Ids unsplit(const DimRange& range) const {
    Ids list(range.last - range.first);
    std::iota(list.begin(), list.end(), first_dim_[range.tensor] + range.first);
    return list;
  }
  Ids classes_of(const DimRange& range) {
    Ids leaves;
    for (Ids rest = unsplit(range); innermost(rest) != no_id; rest.pop_back()) leaves.push_back(rest.back());
    std::ranges::reverse(leaves);
    return leaves;
  }

  void unify(const DimRange& first, const DimRange& second) {
    Ids a = unsplit(first);
    Ids b = unsplit(second);
    while (innermost(a) != no_id && innermost(b) != no_id) {
      if (classes_[a.back()].extent < classes_[b.back()].extent) std::swap(a, b);
      const std::int64_t large = classes_[a.back()].extent;
      const std::int64_t small = classes_[b.back()].extent;
      if (large % small != 0) return;
      if (large == small) {
        sets_.merge_into(a.back(), b.back());
        a.pop_back(), b.pop_back();
      } else {
        const Id outer = add_class(large / small);
        classes_[a.back()].outer = outer;
        classes_[a.back()].inner = b.back();
      }
    }
  }

  bool can_fold(Id constant) {
    const auto [entry, is_new] = can_fold_.try_emplace(constant);
    if (is_new) entry->second = has_foldable_elements(*dims_.tensors[constant].constant);
    return entry->second;
  }

  void gather_facts() {
    for (Id tensor = 0; tensor < dims_.tensors.size(); ++tensor) {
      for (const Id id : tensor_classes_.emplace_back(classes_of(whole(tensor)))) {
        DimClass& each = classes_[id];
        each.is_repeated |= !each.tensors.empty() && each.tensors.back() == tensor;
        each.tensors.push_back(tensor);
      }
    }
    for (const DimRange& range : dims_.indexed)
      for (const Id id : classes_of(range)) ++classes_[id].indexings;
    for (const DimRange& range : dims_.shifted)
      for (const Id id : classes_of(range)) ++classes_[id].shifts;
    for (const auto& [a, b] : dims_.links) {
      for (const auto& [here, there] : {std::pair(a, b), std::pair(b, a)}) {
        const Tensor* constant = dims_.tensors[there.tensor].constant;
        if (constant == nullptr || dense(*constant).strides[there.first] == 0) continue;
        for (const Id id : classes_of(here))
          if (classes_[id].extent <= max_unrolled_if_indexed && !classes_[id].meets_constant)
            classes_[id].meets_constant = can_fold(there.tensor);
      }
    }
    for (const std::vector<DimRange>& ranges : dims_.loops) {
      Ids& all = loop_classes_.emplace_back();
      for (const DimRange& range : ranges) std::ranges::copy(classes_of(range), std::back_inserter(all));
      for (const Id id : all) classes_[id].loops.push_back(static_cast<Id>(loop_classes_.size() - 1));
    }
  }

  // The classes that some tensor has, with the highest score first.
  template <class Score>
  Ids ranked(const Score& score) const {
    std::vector<std::pair<double, Id>> scores;
    for (Id id = 0; id < classes_.size(); ++id)
      if (!classes_[id].tensors.empty()) scores.emplace_back(-score(classes_[id]), id);
    std::ranges::sort(scores);
    Ids order;
    for (const auto& [ignored, id] : scores) order.push_back(id);
    return order;
  }
  static double elementwise_share(const DimClass& each) {
    return static_cast<double>(each.tensors.size()) /
           static_cast<double>(each.tensors.size() + tensors_per_indexing * each.indexings);
  }
  // A shift leaves a loop nearly as long, and often comes with an index for the rest of the dim. Neither counts.
  static bool is_mostly_indexed(const DimClass& each) {
    return elementwise_share(each) < max_share_if_indexed &&
           std::cmp_greater_equal(2 * each.indexings, each.extent + 4 * each.shifts);
  }
  double fibres(const Ids& list) const {
    double count = 1;
    for (const Id id : list) count *= classes_[id].is_looped ? 1 : static_cast<double>(classes_[id].extent);
    return count;
  }

  // A short class that is seldom indexed is looped if nothing would fold in its many copies, or if it runs through ops
  // that have no other loop to fill SIMD lanes, as the directions of one small Jacobian do.
  void choose_loops() {
    for (DimClass& each : classes_)
      each.is_looped = each.extent > (is_mostly_indexed(each) ? max_unrolled_if_indexed : max_unrolled);
    const auto has_loop = [&](Id tensor) {
      return std::ranges::any_of(tensor_classes_[tensor], [&](Id id) { return classes_[id].is_looped; });
    };
    for (const Id id :
         ranked([](const DimClass& each) { return static_cast<double>(each.extent * each.tensors.size()); })) {
      DimClass& each = classes_[id];
      if (each.is_looped || each.extent < min_lanes || each.loops.empty() || each.is_repeated) continue;
      const bool lacks_lanes = 2 * std::ranges::count_if(each.tensors, has_loop) < std::ssize(each.tensors);
      const auto is_wide = [&](Id loop) { return fibres(loop_classes_[loop]) > max_plain_fibres; };
      const bool is_wasted = !each.meets_constant && std::ranges::any_of(each.loops, is_wide);
      each.is_looped = (each.indexings == 0 && !each.meets_constant) ||
                       ((lacks_lanes || is_wasted) && elementwise_share(each) > min_share_for_lanes);
    }
  }

  void limit_unrolling(double share) {
    const auto merit = [&](Id id) {
      const DimClass& each = classes_[id];
      return each.is_looped ? 0 : static_cast<double>(each.extent) * elementwise_share(each);
    };
    for (const Ids& list : tensor_classes_)
      while (fibres(list) > max_fibres) classes_[std::ranges::max(list, {}, merit)].is_looped = true;

    const auto instructions = [&](const DimClass& each) {
      double count = 0;
      for (const Id loop : each.loops) count += fibres(loop_classes_[loop]);
      return count;
    };
    double total = 0;
    for (const Ids& list : loop_classes_) total += fibres(list);
    const double allowed = unrolling_allowance + instructions_per_op * static_cast<double>(loop_classes_.size());
    double excess = total - share * std::min(total, allowed);
    const auto saving = [&](const DimClass& each) {
      return instructions(each) * elementwise_share(each) * std::log(static_cast<double>(each.extent + 1));
    };
    for (const Id id : ranked(saving)) {
      if (excess <= 0) break;
      excess -= instructions(classes_[id]);
      classes_[id].is_looped = classes_[id].extent > 0;
      excess += instructions(classes_[id]);
    }
  }

  // Linked factors share an axis, unless a tensor would then have it twice, as x[i] - x[j] would.
  void name_axes() {
    DisjointSets names;
    std::vector<std::unordered_set<Id>> holders;
    std::vector<Ids> factors(classes_.size());  // The names in each dim, or no_id where it is unrolled.
    for (Id tensor = 0; tensor < dims_.tensors.size(); ++tensor) {
      for (std::int64_t dim = 0; dim < whole(tensor).last; ++dim) {
        for (const Id id : classes_of({tensor, dim, dim + 1})) {
          factors[first_dim_[tensor] + dim].push_back(classes_[id].is_looped ? names.add() : no_id);
          if (classes_[id].is_looped) holders.push_back({tensor});
        }
      }
    }
    const auto names_in = [&](const DimRange& range) {
      Ids list;
      for (const Id dim : unsplit(range)) std::ranges::copy(factors[dim], std::back_inserter(list));
      return list;
    };
    for (const auto& [a, b] : dims_.links) {
      if (classes_of(a) != classes_of(b)) continue;
      const Ids left = names_in(a);
      const Ids right = names_in(b);
      for (std::size_t i = 0; i < left.size(); ++i) {
        if (left[i] == no_id) continue;
        Id large = names.find(left[i]);
        Id small = names.find(right[i]);
        if (holders[large].size() < holders[small].size()) std::swap(large, small);
        if (large == small || std::ranges::any_of(holders[small], [&](Id id) { return holders[large].contains(id); }))
          continue;
        holders[large].merge(holders[small]);
        names.merge_into(large, small);
      }
    }
    write_forms(names, factors);
  }

  // An axis's log_stride is a mean over the tensors, in which large tensors and the caller's own count most.
  void write_forms(DisjointSets& names, const std::vector<Ids>& factors) {
    std::unordered_map<Id, Axis> axes;
    std::unordered_map<Axis, double> weights;
    for (Id tensor = 0; tensor < dims_.tensors.size(); ++tensor) {
      const DimLinks::Entry& entry = dims_.tensors[tensor];
      auto stride = static_cast<double>(std::max<std::int64_t>(numel_of(*entry.shape), 1));
      const double weight = stride * (entry.has_fixed_layout ? fixed_layout_weight : 1);
      entry.form->resize(entry.shape->size());
      for (std::int64_t dim = 0; dim < rank_of(*entry.shape); ++dim) {
        const Ids classes = classes_of({tensor, dim, dim + 1});
        for (std::size_t i = 0; i < classes.size(); ++i) {
          Factor& factor = (*entry.form)[dim].emplace_back(Factor{classes_[classes[i]].extent});
          stride /= static_cast<double>(std::max<std::int64_t>(factor.extent, 1));
          const Id name = factors[first_dim_[tensor] + dim][i];
          if (name == no_id) continue;
          const auto [named, is_new] = axes.try_emplace(names.find(name), std::ssize(axes));
          if (is_new) chosen_.extents.push_back(factor.extent), chosen_.log_strides.push_back(0);
          factor.axis = named->second;
          double& mean = chosen_.log_strides[factor.axis];
          mean += (std::log2(stride) - mean) * weight / (weights[factor.axis] += weight);
        }
      }
    }
  }

  const DimLinks& dims_;
  ChosenForms& chosen_;
  DisjointSets sets_;
  std::vector<DimClass> classes_;
  Ids first_dim_;  // By tensor: the class that its first dim began as.
  std::vector<Ids> tensor_classes_, loop_classes_;
  std::unordered_map<Id, bool> can_fold_;
};

}  // namespace

ChosenForms choose_forms(const Graph& graph, double share) {
  ChosenForms chosen;
  chosen.spares_code = share < 1;
  const DimLinks dims(graph, chosen.forms);
  FormChooser(dims, chosen).choose(share);
  return chosen;
}

}  // namespace lamina::detail::compiler
