#include <bit>
#include <cstdint>
#include <limits>
#include <numeric>
#include <tuple>

#include "src/ops/products_contraction.hpp"

namespace lamina::detail {
namespace {

// The exact search takes 3^n steps.
constexpr std::size_t max_exact_factors = 8;
// The greedy search compares all pairs among this many terms at each step.
constexpr std::size_t greedy_window = 64;

constexpr double unbounded = std::numeric_limits<double>::infinity();

double volume(const Labels& labels, const IntList& sizes) {
  double product = 1;
  for (const std::int64_t label : labels) product *= static_cast<double>(sizes[label]);
  return product;
}

// Dynamic programming over subsets of the factors, each a bit mask.
class ExactSearch {
 public:
  ExactSearch(const std::vector<Labels>& factors, const Labels& output, const IntList& sizes)
      : count_(factors.size()), best_(std::size_t{1} << count_) {
    std::vector<Label> labels(sizes.size());
    for (std::size_t i = 0; i <= count_; ++i)
      for (const std::int64_t label : i < count_ ? factors[i] : output) {
        labels[label].users |= 1U << i;
        labels[label].size = static_cast<double>(sizes[label]);
      }
    std::erase_if(labels, [](const Label& label) { return label.users == 0; });

    for (unsigned set = 1; set < best_.size(); ++set) {
      if (std::has_single_bit(set)) continue;
      for (unsigned part = (set - 1) & set; part > (set ^ part); part = (part - 1) & set) {
        const unsigned rest = set ^ part;
        double work = 1;
        for (const Label& label : labels)
          if (label.outlives(part) || label.outlives(rest)) work *= label.size;
        const double cost = best_[part].cost + best_[rest].cost + work;
        if (best_[set].part == 0 || cost < best_[set].cost) best_[set] = {cost, part};
      }
    }
  }

  ContractionOrder order() const {
    ContractionOrder steps;
    emit(static_cast<unsigned>(best_.size() - 1), steps);
    return steps;
  }

 private:
  struct Label {
    unsigned users = 0;  // The output is one more bit.
    double size = 1;

    bool outlives(unsigned set) const { return (users & set) != 0 && (users & ~set) != 0; }
  };
  struct Bipartition {
    double cost = 0;
    unsigned part = 0;
  };

  // Appends the steps that multiply a set, and returns the term that holds it.
  std::size_t emit(unsigned set, ContractionOrder& steps) const {
    if (std::has_single_bit(set)) return std::countr_zero(set);
    const std::size_t first = emit(set ^ best_[set].part, steps);
    const std::size_t second = emit(best_[set].part, steps);
    steps.emplace_back(first, second);
    return count_ + steps.size() - 1;
  }

  std::size_t count_;
  std::vector<Bipartition> best_;
};

// Each step takes the pair that frees the most memory, and an outer product only when nothing else is left.
ContractionOrder greedy_order(std::vector<Labels> terms, const Labels& output, const IntList& sizes) {
  LabelUses uses(terms, output, sizes.size());
  std::vector<std::size_t> pending(terms.size());
  std::iota(pending.begin(), pending.end(), std::size_t{0});
  ContractionOrder steps;
  while (pending.size() > 1) {
    const std::size_t start = pending.size() - std::min(pending.size(), greedy_window);
    std::pair best_pair{start, start + 1};
    std::pair best_score{true, unbounded};
    for (std::size_t i = start; i < pending.size(); ++i) {
      for (std::size_t j = i + 1; j < pending.size(); ++j) {
        const Labels& a = terms[pending[i]];
        const Labels& b = terms[pending[j]];
        const bool is_outer = std::ranges::find_first_of(a, b) == a.end();
        const std::pair score{is_outer, volume(uses.kept(a, b), sizes) - volume(a, sizes) - volume(b, sizes)};
        if (score < best_score) std::tie(best_score, best_pair) = std::pair{score, std::pair{i, j}};
      }
    }
    const auto [first, second] = steps.emplace_back(pending[best_pair.first], pending[best_pair.second]);
    for (const std::size_t done : {best_pair.second, best_pair.first})
      pending.erase(pending.begin() + static_cast<std::ptrdiff_t>(done));
    pending.push_back(terms.size());
    terms.push_back(uses.multiply(terms[first], terms[second]));
  }
  return steps;
}

}  // namespace

LabelUses::LabelUses(const std::vector<Labels>& terms, const Labels& output, std::size_t label_count)
    : uses_(label_count, 0) {
  for (const Labels& term : terms) count(term, 1);
  count(output, 1);
}

Labels LabelUses::kept(const Labels& a, const Labels& b) const {
  Labels labels;
  for (const std::int64_t label : a)
    if (uses_[label] > (contains(b, label) ? 2 : 1)) labels.push_back(label);
  for (const std::int64_t label : b)
    if (uses_[label] > 1 && !contains(a, label)) labels.push_back(label);
  return labels;
}

Labels LabelUses::multiply(const Labels& a, const Labels& b) {
  Labels product = kept(a, b);
  count(a, -1);
  count(b, -1);
  count(product, 1);
  return product;
}

void LabelUses::count(const Labels& labels, std::int64_t change) {
  for (const std::int64_t label : labels) uses_[label] += change;
}

ContractionOrder contraction_order(const std::vector<Labels>& factors, const Labels& output, const IntList& sizes) {
  if (factors.size() == 2) return {{0, 1}};
  if (factors.size() <= max_exact_factors) return ExactSearch(factors, output, sizes).order();
  return greedy_order(factors, output, sizes);
}

}  // namespace lamina::detail
