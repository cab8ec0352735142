#include <string>

#include "lamina/ops/products.hpp"
#include "lamina/ops/shape.hpp"
#include "src/ops/products_contraction.hpp"
#include "src/ops/validation.hpp"

namespace lamina {

using namespace detail;

namespace {

// A letter's label is its place here, which is also its order in an implicit output. The dims that an ellipsis covers
// take the labels that follow, counting from the last dim, so that they broadcast.
constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr auto first_ellipsis_label = static_cast<std::int64_t>(letters.size());

// The subscripts of one operand, or of the output.
struct Subscripts {
  Labels named;
  std::optional<std::int64_t> ellipsis_at;

  Labels with_ellipsis_of(std::int64_t rank) const {
    if (!ellipsis_at) return named;
    Labels labels = sublist(named, 0, *ellipsis_at);
    for (std::int64_t i = rank; i-- > 0;) labels.push_back(first_ellipsis_label + i);
    return joined(labels, sublist(named, *ellipsis_at));
  }
};

struct Equation {
  std::vector<Subscripts> operands;
  Subscripts output;
};

Subscripts parse_subscripts(std::string_view term, std::string_view equation) {
  Subscripts subscripts;
  for (std::size_t i = 0; i < term.size(); ++i) {
    if (const std::size_t label = letters.find(term[i]); label != std::string_view::npos) {
      subscripts.named.push_back(static_cast<std::int64_t>(label));
    } else if (term.substr(i, 3) == "..." && !subscripts.ellipsis_at) {
      subscripts.ellipsis_at = rank_of(subscripts.named);
      i += 2;
    } else if (term[i] != ' ') {
      fail<ValueError>(R"(subscripts are letters and at most one "...", got "{}" in "{}")", term, equation);
    }
  }
  return subscripts;
}

// Without "->", the output is the ellipsis and then the letters that appear once.
Equation parse_equation(std::string_view text) {
  const std::size_t arrow = text.find("->");
  const std::string_view inputs = text.substr(0, arrow);
  Equation equation;
  IntList uses(letters.size(), 0);
  for (std::size_t start = 0; start <= inputs.size();) {
    const std::size_t end = std::min(inputs.find(',', start), inputs.size());
    equation.operands.push_back(parse_subscripts(inputs.substr(start, end - start), text));
    for (const std::int64_t label : equation.operands.back().named) ++uses[label];
    start = end + 1;
  }

  if (arrow == std::string_view::npos) {
    equation.output.ellipsis_at = 0;
    for (std::int64_t label = 0; label < first_ellipsis_label; ++label)
      if (uses[label] == 1) equation.output.named.push_back(label);
    return equation;
  }
  equation.output = parse_subscripts(text.substr(arrow + 2), text);
  for (const std::int64_t label : equation.output.named) {
    if (uses[label] == 0) fail<ValueError>(R"(output subscript {} is in no operand of "{}")", letters[label], text);
    if (std::ranges::count(equation.output.named, label) > 1)
      fail<ValueError>(R"(output subscript {} appears more than once in "{}")", letters[label], text);
  }
  return equation;
}

// The number of dims of an operand that its ellipsis covers.
std::int64_t ellipsis_rank(const Subscripts& subscripts, const Tensor& operand, std::size_t position) {
  const std::int64_t rank = operand.ndim() - rank_of(subscripts.named);
  if (rank < 0 || (rank > 0 && !subscripts.ellipsis_at))
    fail<ShapeError>("operand {} has shape {} but {} subscripts; it needs one for each dim", position, operand.shape(),
                     subscripts.named.size());
  return rank;
}

// Takes the diagonal wherever a label repeats.
Factor without_repeats(Factor x, std::size_t position) {
  for (std::int64_t axis = 0; axis < rank_of(x.labels);) {
    const std::int64_t label = x.labels[axis];
    const std::int64_t again = std::find(x.labels.begin() + axis + 1, x.labels.end(), label) - x.labels.begin();
    if (again == rank_of(x.labels)) {
      ++axis;
      continue;
    }
    if (x.value.shape()[axis] != x.value.shape()[again])
      fail<ShapeError>("subscript {} repeats in operand {} with sizes {} and {}; they must be equal", letters[label],
                       position, x.value.shape()[axis], x.value.shape()[again]);
    x = {diagonal(x.value, 0, axis, again), picked(x.labels, other_axes({axis, again}, rank_of(x.labels)))};
    x.labels.push_back(label);
  }
  return x;
}

void require_matching_sizes(const std::vector<Factor>& factors, std::int64_t label_count) {
  IntList sizes(label_count, 1);
  for (std::size_t position = 0; position < factors.size(); ++position) {
    const Factor& factor = factors[position];
    for (std::size_t axis = 0; axis < factor.labels.size(); ++axis) {
      const std::int64_t label = factor.labels[axis];
      const std::int64_t size = factor.value.shape()[axis];
      if (sizes[label] == 1) sizes[label] = size;
      if (size == 1 || size == sizes[label]) continue;
      const std::string name = label < first_ellipsis_label ? text("subscript {}", letters[label]) : "a dim of \"...\"";
      fail<ShapeError>("{} has size {} in operand {} but {} in an earlier one; sizes must be equal or 1", name, size,
                       position, sizes[label]);
    }
  }
}

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  const OpScope op("einsum", operands);
  const Equation parsed = parse_equation(equation);
  if (parsed.operands.size() != operands.size())
    fail<ValueError>(R"("{}" has subscripts for {} operands, got {})", equation, parsed.operands.size(),
                     operands.size());

  std::vector<Factor> factors;
  std::int64_t widest_ellipsis = 0;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::int64_t rank = ellipsis_rank(parsed.operands[i], operands[i], i);
    widest_ellipsis = std::max(widest_ellipsis, rank);
    factors.push_back(without_repeats({operands[i], parsed.operands[i].with_ellipsis_of(rank)}, i));
    require_same_dtype("the first operand", operands[0], "the others", operands[i]);
  }
  require_matching_sizes(factors, first_ellipsis_label + widest_ellipsis);
  const Labels output = parsed.output.with_ellipsis_of(widest_ellipsis);
  op.limit_rank(rank_of(output));

  const DType dtype = operands[0].dtype();
  if (operands.size() > 1 && dtype == boolean)
    fail<DTypeError>("the operands of a product must be numbers, got bool; convert with to(dtype)");
  // The sum of one operand has the dtype that `sum` gives.
  if (operands.size() == 1 && output.size() < factors[0].labels.size() && !is_inexact(dtype))
    factors[0].value = convert(factors[0].value, int64);
  return contract(std::move(factors), output);
}

}  // namespace lamina
