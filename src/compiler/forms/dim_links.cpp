#include "src/compiler/forms/dim_links.hpp"

namespace lamina::detail::compiler {
namespace {

// Numbers a graph's variables from the returned one on, and notes what its ops say.
Id add_graph(DimLinks& all, const Graph& graph, Forms& forms);

class NodeLinker {
 public:
  NodeLinker(DimLinks& all, const Node& node, Id base, Forms& forms) : all_(all), out_(base + node.first_output) {
    for (const Var input : node.inputs) in_.push_back(base + input);
    results_ = node.output_count;
    graphs_ = bodies_of(node.primitive);
    if (graphs_.empty()) return;
    std::vector<Forms>& bodies = forms.bodies[&node];
    bodies.resize(graphs_.size());
    for (std::size_t i = 0; i < graphs_.size(); ++i) bases_.push_back(add_graph(all, *graphs_[i], bodies[i]));
  }

  template <PrimitiveStruct P>
    requires ElementwisePrimitive<P> || std::same_as<P, DiagonalSylvester>
  void operator()(const P&) {
    for (std::size_t i = std::same_as<P, DiagonalSylvester> ? 2 : 0; i < in_.size(); ++i) link_all(out_, in_[i]);
    loop_over(out_);
  }
  void operator()(const Check&) {
    for (const Id value : std::span(in_).subspan(1)) link_all(in_[0], value);
    loop_over(in_[0]);
  }

  // Each shortest run of dims with the same size on both sides is linked.
  void operator()(const Reshape&) {
    const Shape& from = shape(in_[0]);
    const Shape& to = shape(out_);
    if (numel_of(to) == 0) return;
    for (std::int64_t i = 0, j = 0; i < rank_of(from) && j < rank_of(to);) {
      DimRange a{in_[0], i, i + 1};
      DimRange b{out_, j, j + 1};
      for (std::int64_t left = from[i], right = to[j]; left != right;) {
        if (left < right) left *= from[a.last++];
        else right *= to[b.last++];
      }
      all_.links.emplace_back(a, b);
      i = a.last, j = b.last;
    }
  }
  void operator()(const Permute& op) {
    for (std::int64_t dim = 0; dim < rank(out_); ++dim) link(out_, dim, in_[0], op.axes[dim], 1);
  }
  void operator()(const Broadcast&) { link(out_, rank(out_) - rank(in_[0]), in_[0], 0, rank(in_[0])); }
  void operator()(const SliceAxis& op) {
    link_around(in_[0], op.axis, out_, op.span.drops_axis ? 0 : 1);
    note_span(in_[0], op.axis, op.span.size);
  }
  void operator()(const Concat& op) {
    for (const Id part : in_) {
      link_around(out_, op.axis, part, 1);
      note_span(out_, op.axis, shape(part)[op.axis]);
    }
  }
  void operator()(const Assemble& op) {
    for (std::size_t i = 0; i < in_.size(); ++i) {
      std::int64_t part_dim = 0;
      for (std::int64_t dim = 0; dim < rank(out_); ++dim) {
        const Span& span = op.regions[i][dim];
        if (span.size != op.shape[dim]) {
          mark_indexed(out_, dim);
          note_span(out_, dim, span.size);
        } else if (!span.drops_axis) {
          link(out_, dim, in_[i], part_dim, 1);
        }
        part_dim += span.drops_axis ? 0 : 1;
      }
    }
  }

  void operator()(const Reduce& op) {
    const Axes kept = other_axes(op.axes, rank(in_[0]));
    for (std::int64_t dim = 0; dim < rank(out_); ++dim) link(out_, dim, in_[0], kept[dim], 1);
    for (const std::int64_t dim : op.axes) mark_indexed(in_[0], dim);
    loop_over(in_[0]);
  }
  void operator()(const ArgReduce& op) { link_lines(op.axis); }
  void operator()(const Cumulative& op) { link_lines(op.axis); }
  void operator()(const Recurrence& op) { link_lines(op.axis); }
  void operator()(const ArgSort& op) { link_lines(op.axis); }
  void operator()(const SearchSorted&) {
    link_all(out_, in_[1]);
    link(out_, 0, in_[0], 0, rank(out_) - 1);
    loop_over(out_);
  }

  void operator()(const Gather& op) { link_gathered(in_[0], out_, op.axis, op.batch_rank); }
  void operator()(const Scatter& op) {
    link_all(out_, in_[0]);
    link_gathered(out_, in_[2], op.axis, op.batch_rank);
  }

  void operator()(const MatMul&) {
    const std::int64_t rows = rank(out_) - 2;
    link(out_, 0, in_[0], 0, rows + 1);
    link(out_, 0, in_[1], 0, rows);
    link(out_, rows + 1, in_[1], rows + 1, 1);
    link(in_[0], rows + 1, in_[1], rows, 1);
    const DimRange depth = all_.tensors[in_[0]].constant == nullptr ? DimRange{in_[0], rows + 1, rows + 2}
                                                                    : DimRange{in_[1], rows, rows + 1};
    all_.indexed.push_back(depth);
    all_.loops.push_back({{out_, 0, rank(out_)}, depth});
  }

  void operator()(const Convolution& op) {
    const auto [images, kernels, outputs] = op.by_part(in_[0], in_[1], out_);
    link(outputs, 0, images, 0, 2);
    link(outputs, 1, kernels, 0, 2);
    link(images, 2, kernels, 2, 1);
    all_.indexed.push_back({kernels, 3, 5});
    all_.loops.push_back({{outputs, 0, 5}, {kernels, 2, 5}});
  }

  template <Gufunc P>
  void operator()(const P& op) {
    const LoopAxes loops = loop_axes_of(op, rank(in_[0]));
    const auto link_loops = [&](Id a, Id b) {
      link(a, 0, b, 0, loops.leading);
      link(a, rank(a) - loops.trailing, b, rank(b) - loops.trailing, loops.trailing);
    };
    for (const Id input : in_) link_loops(in_[0], input);
    for (Id i = 0; i < results_; ++i) link_loops(out_ + i, in_[0]);
    all_.indexed.push_back({in_[0], loops.leading, rank(in_[0]) - loops.trailing});
    loop_over(in_[0]);
  }
  template <OneOf<SwapRows, TriangularSolve, Solve> P>
  void operator()(const P&) {
    for (const Id input : in_) link(out_, 0, input, 0, rank(out_) - 2);
    link_all(out_, in_.back());
    mark_indexed(out_, rank(out_) - 2);
    const DimRange rows{out_, rank(out_) - 2, rank(out_) - 1};
    all_.loops.push_back({{out_, 0, rank(out_)}, rows});
  }

  template <OneOf<Cond, ClosedCall, CustomCall, LinearCall, While> P>
  void operator()(const P&) {
    for (std::size_t body = 0; body < graphs_.size(); ++body) {
      const std::size_t skipped = std::same_as<P, Cond> ? 1 : 0;
      for (std::size_t i = skipped; i < in_.size(); ++i) link_all(in_[i], body_input(body, i - skipped));
      for (Id i = 0; i < results_; ++i) link_all(out_ + i, body_output(body, i));
    }
    if (std::same_as<P, While>) link_carries(results_);
  }
  void operator()(const Scan& op) {
    for (std::size_t i = 0; i < in_.size(); ++i) {
      const Id inner = body_input(0, i);
      link(in_[i], rank(in_[i]) - rank(inner), inner, 0, rank(inner));
    }
    for (Id i = 0; i < results_; ++i) {
      const Id inner = body_output(0, i);
      link(out_ + i, rank(out_ + i) - rank(inner), inner, 0, rank(inner));
    }
    link_carries(op.carries);
  }
  void operator()(const Root&) { link_all(out_, in_[1]); }
  void operator()(const Tie&) { link_all(out_, in_[0]); }
  void operator()(const Collective&) {}
  void operator()(const External&) {}
  void operator()(const Sweeps&) {}

 private:
  const Shape& shape(Id tensor) const { return *all_.tensors[tensor].shape; }
  std::int64_t rank(Id tensor) const { return rank_of(shape(tensor)); }
  Id body_input(std::size_t body, std::size_t i) const { return bases_[body] + graphs_[body]->inputs[i]; }
  Id body_output(std::size_t body, std::size_t i) const { return bases_[body] + graphs_[body]->outputs[i]; }

  void mark_indexed(Id tensor, std::int64_t dim) { all_.indexed.push_back({tensor, dim, dim + 1}); }
  void note_span(Id tensor, std::int64_t dim, std::int64_t size) {
    if (2 * size > shape(tensor)[dim]) all_.shifted.push_back({tensor, dim, dim + 1});
  }
  void loop_over(Id tensor) { all_.loops.push_back({{tensor, 0, rank(tensor)}}); }
  void link(Id a, std::int64_t i, Id b, std::int64_t j, std::int64_t count) {
    for (; count > 0; --count, ++i, ++j)
      if (shape(a)[i] > 1 && shape(a)[i] == shape(b)[j])
        all_.links.emplace_back(DimRange{a, i, i + 1}, DimRange{b, j, j + 1});
  }
  void link_all(Id a, Id b) { link(a, 0, b, 0, rank(a)); }
  // All but one dim of a, which is indexed, and in whose place b has `replacements`.
  void link_around(Id a, std::int64_t dim, Id b, std::int64_t replacements) {
    link(a, 0, b, 0, dim);
    link(a, dim + 1, b, dim + replacements, rank(a) - dim - 1);
    mark_indexed(a, dim);
  }
  // For an op that works along one dim, which it may drop.
  void link_lines(std::int64_t dim) {
    const bool is_kept = rank(out_) == rank(in_.back());
    for (const Id input : in_) link_around(input, dim, out_, is_kept ? 1 : 0);
    if (is_kept) link(out_, dim, in_.back(), dim, 1);
    loop_over(in_.back());
  }
  void link_gathered(Id table, Id gathered, std::int64_t axis, std::int64_t batch_rank) {
    const Id index = in_[1];
    link_around(table, axis, gathered, rank(index) - batch_rank);
    link(gathered, 0, index, 0, batch_rank);
    link(gathered, axis, index, batch_rank, rank(index) - batch_rank);
    loop_over(gathered);
  }
  void link_carries(std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) link_all(body_input(0, i), body_output(0, i));
  }

  DimLinks& all_;
  std::vector<Id> in_;
  Id out_, results_;
  std::vector<const Graph*> graphs_;
  std::vector<Id> bases_;
};

Id add_graph(DimLinks& all, const Graph& graph, Forms& forms) {
  const auto base = static_cast<Id>(all.tensors.size());
  forms.variables.resize(graph.variables.size());
  for (std::size_t i = 0; i < graph.variables.size(); ++i) {
    const Variable& variable = graph.variables[i];
    all.tensors.push_back(
        {&variable.type.shape, variable.constant.defined() ? &variable.constant : nullptr, &forms.variables[i]});
  }
  for (const Node& node : graph.nodes) std::visit(NodeLinker(all, node, base, forms), node.primitive);
  return base;
}

}  // namespace

DimLinks::DimLinks(const Graph& graph, Forms& forms) {
  add_graph(*this, graph, forms);
  for (const Var input : graph.inputs) tensors[input].has_fixed_layout = true;
  for (const Var output : graph.outputs) tensors[output].has_fixed_layout = true;
}

}  // namespace lamina::detail::compiler
