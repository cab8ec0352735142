#include "src/compiler/ir/summation.hpp"
#include "src/compiler/lowering/lowering.hpp"

namespace lamina::detail::compiler {
namespace {

// A product with fewer rows, columns or terms than this is as quick in a fused loop.
constexpr std::int64_t min_library_side = 8;
constexpr std::int64_t min_library_work = 4096;
// On a GPU a call of cuBLAS leaves its loop or branch to the host, which costs more than a product as small as this.
constexpr double max_replayed_work = 1 << 22;
// Unrolled factors cut a product into pieces, and on a GPU each is a launch. So many cost more than copies of the
// whole.
constexpr std::int64_t max_launched_pieces = 8;

}  // namespace

// The sum of left * right along the axes, if there is a better way than a loop.
std::optional<Id> Lowering::special_product(Id left, Id right, const Axes& summed, Summed how) {
  if (how == Summed::AsProduct || !is_narrow_float(b.dtype(left)) || flow.size_of(summed) <= max_serial_terms)
    return library_product(left, right, summed);
  // The library adds its terms one after another, which in float32 is less accurate than a reduction.
  const std::optional<Id> wide = library_product(b.convert(left, float64), b.convert(right, float64), summed);
  return wide ? std::optional(b.convert(*wide, b.dtype(left))) : none;
}

std::optional<Id> Lowering::library_product(Id left, Id right, const Axes& summed) {
  const Axes left_axes = b[left].axes;
  const Axes right_axes = b[right].axes;
  if (!target.has_library || !is_floating(b.dtype(left)) || !without(summed, left_axes).empty() ||
      !without(summed, right_axes).empty())
    return none;
  const std::int64_t rows = flow.size_of(without(left_axes, right_axes));
  const std::int64_t columns = flow.size_of(without(right_axes, left_axes));
  const std::int64_t depth = flow.size_of(summed);
  if (std::min({rows, columns, depth}) < min_library_side || rows * columns < min_library_work / depth) return none;

  const Id home = b.scope_for(std::array{left, right});
  if (target.is_gpu() && home != 0 &&
      static_cast<double>(flow.size_of(left_axes)) * static_cast<double>(columns) <= max_replayed_work)
    return none;
  const std::vector<Id> reads{arrays.address_holding(left), arrays.address_holding(right)};
  const Axes all = united(left_axes, right_axes);
  const Axes kept = without(all, summed);
  const Address result = address_at(flow.add_buffer({b.dtype(left), kept}, {.scope = home, .initial = 0}), kept);
  const Product product{flow.addresses[reads[0]], flow.addresses[reads[1]], result, all};
  b.add_compound({{product}, reads, {b.intern(result)}}, all, home);
  return b.load({result});
}

ArrayList Lowering::lower(const MatMul&, const Operation& at) {
  const std::int64_t rows = std::ssize(at.form()) - 2;
  const bool is_constant = at.graph.variables[at.node.inputs[0]].constant.defined();
  const Form depth{
      arrays.with_fresh_axes(is_constant ? at.input_form(1)[rows] : at.input_form(0).back(), axes_of(at.form()))};
  const Axes summed = axes_of(depth);
  if (target.is_gpu() && target.has_library && b.scope == 0 && rows == 0 && is_floating(at.dtype())) {
    std::int64_t pieces = 1;
    bool is_large = true;
    for (const Factors& dim : {at.form()[0], at.form()[1], depth[0]}) {
      const std::int64_t looped = flow.size_of(axes_of({dim}));
      is_large &= looped >= min_library_side;
      if (is_large) pieces *= extent_of(dim) / looped;
    }
    if (is_large && pieces > max_launched_pieces) return call(at);
  }
  return {generate(at.form(), at.dtype(), [&](const Positions& positions) {
    Positions left = positions;
    Positions right = positions;
    Id sum = extent_of(depth[0]) == 0 ? b.constant(0, at.dtype()) : b.structural_zero(at.dtype());
    for_each_fibre(depth, [&](const Positions& term) {
      left[rows + 1] = right[rows] = term[0];
      const Id product = b.multiply(arrays.read(at.inputs[0], left), arrays.read(at.inputs[1], right));
      sum = b.binary(BinaryFn::Add, sum, accumulate(BinaryFn::Add, product, summed, Summed::AsProduct),
                     Brackets::MatrixProduct);
    });
    return sum;
  })};
}

}  // namespace lamina::detail::compiler
