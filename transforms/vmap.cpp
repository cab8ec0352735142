// The batch layer, and vmap.
#include "transforms/vmap.hpp"

#include "batching_rules/rules.hpp"
#include "lamina/detail/tree_traversal.hpp"
#include "lamina/ops/elementwise.hpp"
#include "src/dispatch/anchors.hpp"
#include "src/dispatch/complex.hpp"
#include "src/dispatch/layer.hpp"
#include "src/dispatch/repeats.hpp"
#include "src/dispatch/seed.hpp"
#include "transforms/arguments.hpp"
#include "transforms/collectives/sharding.hpp"

namespace lamina::detail {
namespace {

struct BatchTracer final : TracerOf<BatchTracer> {
  BatchTracer(const Layer& layer, Batched&& value)
      : TracerOf(layer, value.example_shape(), value.value.dtype(), value.value.device()), batched(std::move(value)) {}

  bool add_contents(Inputs& contents) const override {
    contents.push_back(batched.value);
    return true;
  }

  Batched batched;
};

class BatchLayer final : public Layer {
 public:
  BatchLayer(const char* transform, std::int64_t size, BatchOf what, const Numbering* numbering)
      : Layer(transform),
        size_(size),
        what_(what),
        numbering_(numbering),
        taking_checks_(tracing.numbering_layer, numbering != nullptr ? this : tracing.numbering_layer) {}

  Tensor wrap(Batched&& batched) const {
    if (!batched.axis) return std::move(batched.value);
    return BatchTracer::make(*this, std::move(batched));
  }

  Batched unwrap(const Tensor& tensor) const {
    const auto* tracer = own<BatchTracer>(tensor);
    return tracer != nullptr ? tracer->batched : Batched{tensor};
  }

  TensorList process(const Primitive& primitive, const Inputs& inputs) override {
    const ScopedValue passed_on(tracing.numbering_layer, outer_numbering_layer_);
    const ScopedValue in_rule(tracing.numbering, numbering_);
    if (numbering_ == nullptr || !numbering_->first || is_one_of<CustomCall>(primitive))
      return apply(primitive, inputs);
    return bind_in_chunk(primitive, inputs, *numbering_,
                         [&](const Primitive& each, const Inputs& operands) { return apply(each, operands); });
  }

  Tensor defer(const Tensor& tensor) override {
    const Batched batched = unwrap(tensor);
    return wrap({deferred(batched.value), batched.axis});
  }

  std::optional<bool> repeats(const Tensor& tensor, std::int64_t axis) const override {
    const Batched batched = unwrap(tensor);
    return repeats_along(batched.value, batched.physical(axis));
  }

  Tensor join_directions(const Tensor& mask) const override {
    const Batched batched = unwrap(mask);
    if (what_ == BatchOf::Directions) return reduce(Combiner::Max, batched.value, {*batched.axis});
    return wrap({in_any_direction(batched.value), batched.axis});
  }

  bool hides_values() const override { return what_ == BatchOf::Examples; }

 private:
  TensorList apply(const Primitive& primitive, const Inputs& inputs) const {
    BatchedList operands;
    for (const Tensor& input : inputs) operands.push_back(unwrap(input));
    if (const auto* check = std::get_if<Check>(&primitive); check != nullptr && numbering_ != nullptr)
      return bind_numbered(*check, operands, inputs);
    BatchedList results = std::visit([&](const auto& op) { return apply_batch_rule(op, size_, operands); }, primitive);
    TensorList tensors;
    for (Batched& result : results) {
      if (std::holds_alternative<CustomCall>(primitive)) require_not_captured(result.value);
      tensors.push_back(wrap(std::move(result)));
    }
    return tensors;
  }

  [[gnu::noinline]] TensorList bind_numbered(Check check, const BatchedList& operands, const Inputs& inputs) const {
    const bool is_shared = count_set(which_are_owned(inputs)) == 0;
    check.example_axes.push_back(is_shared ? 0 : inputs[0].ndim() + 1);
    if (is_shared) bind_all(check, inputs);
    else batch_rule(check, size_, operands);
    return {};
  }

  std::int64_t size_;
  BatchOf what_;
  const Numbering* numbering_;
  Layer* outer_numbering_layer_ = tracing.numbering_layer;
  ScopedValue<Layer*> taking_checks_;
};

// One dim for each tensor, from one for each part or one for all.
SmallVector<std::optional<std::int64_t>, 4> dims_of_leaves(const BatchDims& dims, const LeafCounts& parts,
                                                           const char* option, const char* noun) {
  if (dims.size() != 1 && dims.size() != parts.size())
    fail<ValueError>("{} has {} entries for {} {}{}; give one for each, or one for all", option, dims.size(),
                     parts.size(), noun, parts.size() == 1 ? "" : "s");
  SmallVector<std::optional<std::int64_t>, 4> leaves;
  for (std::size_t part = 0; part < parts.size(); ++part)
    leaves.resize(leaves.size() + parts[part], dims[dims.size() == 1 ? 0 : part]);
  return leaves;
}

Chunk find_examples(const PartedLeaves& arguments, const BatchDims& in_dims, LeafNamer name_of_leaf) {
  const auto dims = dims_of_leaves(in_dims, arguments.counts, "in_dims", "argument");
  Chunk examples{0, 0, {}};
  std::optional<std::size_t> first;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const Tensor& leaf = arguments.leaves[i];
    Batched& argument = examples.arguments.emplace_back(Batched{is_complex(leaf.dtype()) ? interleaved(leaf) : leaf});
    if (!dims[i]) continue;
    if (*dims[i] < -leaf.ndim() || *dims[i] >= leaf.ndim())
      fail<ShapeError>(
          "argument {} has shape {}, and so no dim {} to map over; if all examples share it, give it in_dim none",
          name_of_leaf(i), leaf.shape(), *dims[i]);
    argument.axis = *dims[i] < 0 ? *dims[i] + leaf.ndim() : *dims[i];
    const std::int64_t size = leaf.shape()[*argument.axis];
    if (first && size != examples.count)
      fail<ShapeError>(
          "argument {} has {} examples but argument {} has {}; if all examples share it, give it in_dim none",
          name_of_leaf(i), size, name_of_leaf(*first), examples.count);
    first = first.value_or(i);
    examples.count = size;
  }
  if (!first)
    fail<ValueError>("there is nothing to map over: at least one tensor argument needs an in_dim other than none");
  return examples;
}

Tensor place_examples(const Batched& result, bool is_interleaved, std::int64_t size,
                      const std::optional<std::int64_t>& dim, std::size_t position) {
  if (!dim) {
    if (result.axis) fail<ValueError>("result {} depends on the example, so its out_dim cannot be none", position);
    return result.value;
  }
  Shape shape = result.example_shape();
  if (is_interleaved) shape.pop_back();
  const std::int64_t rank = rank_of(shape) + 1;
  if (*dim < -rank || *dim >= rank)
    fail<ShapeError>("result {} has shape {}, so its out_dim must be from {} to {}, got {}", position, shape, -rank,
                     rank - 1, *dim);
  require_valid_rank(rank);
  require_valid_shape(inserted(shape, 0, size));
  return batch_at(result, size, *dim < 0 ? *dim + rank : *dim);
}

}  // namespace

BatchedList run_batched(const char* transform, std::int64_t size, const BatchedList& arguments, ListFunctionRef f,
                        BatchOf what, const Numbering* numbering) {
  const BatchLayer layer(transform, size, what, numbering);
  const auto tracers = list_of<TensorList>(arguments, [&](const Batched& x) { return layer.wrap(Batched(x)); });
  std::optional<Anchors> anchors;  // Directions reach a collective through the tangents or the seeds.
  if (what == BatchOf::Examples) anchors.emplace(tracers);
  return list_of<BatchedList>(f(tracers), [&](const Tensor& result) { return layer.unwrap(result); });
}

TensorList flat_vmap(FunctionRef<PartedLeaves(const TensorList&)> f, const PartedLeaves& arguments,
                     const VmapOptions& options, LeafNamer name_of_leaf, const Ranks* ranks) {
  const char* const transform = ranks != nullptr ? "mpi::vmap" : "vmap";
  require_usable(transform, arguments.leaves);
  require_chunk_size(transform, options.chunk_size);
  const ErrorContext context(transform);
  const Chunk examples = find_examples(arguments, options.in_dims, name_of_leaf);

  LeafCounts result_counts;
  Flags are_complex;
  const auto call = [&](const TensorList& tracers) {
    PartedLeaves result = f(tracers);
    result_counts = std::move(result.counts);
    are_complex = list_of<Flags>(result.leaves, is_complex_tensor);
    view_complex_as_real(result.leaves);
    return std::move(result.leaves);
  };
  SmallVector<std::optional<std::int64_t>, 4> out_dims;
  const auto run_chunk = [&](const Chunk& chunk) {
    Numbering numbering{.count = examples.count};
    if (chunk.offset.defined()) numbering.first = chunk.offset + chunk.first;
    else if (chunk.first > 0) numbering.first = filled({{}, int64, cpu}, chunk.first);
    BatchedList results = run_batched(
        "vmap", chunk.count, chunk.arguments,
        [&](const TensorList& tracers) { return call_user("vmap", call, tracers); }, BatchOf::Examples, &numbering);
    out_dims = dims_of_leaves(options.out_dims, result_counts, "out_dims", "result");
    return results;
  };
  const BatchedList results =
      run_shared_out(transform, ranks, ranks != nullptr ? leaves_of(arguments.leaves) : TensorList(), examples,
                     options.chunk_size, run_chunk, [&](std::size_t i) { return !out_dims[i]; });

  TensorList placed;
  for (std::size_t i = 0; i < results.size(); ++i)
    placed.push_back(place_examples(results[i], are_complex[i], examples.count, out_dims[i], i));
  return placed;
}

}  // namespace lamina::detail
