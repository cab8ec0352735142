// Runs a function once for each way through its C++ branches, and merges the runs into a tree of conds.
#include "lamina/transforms/branches.hpp"

#include <algorithm>
#include <exception>
#include <range/v3/view/zip.hpp>

#include "lamina/creation.hpp"
#include "lamina/detail/flat_control.hpp"
#include "src/core/nesting.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/graph/identity.hpp"
#include "src/ops/validation.hpp"
#include "transforms/arguments.hpp"
#include "transforms/scalar/branches.hpp"

namespace lamina::detail {
namespace {

constexpr const char* name = "branches";

// A loop whose condition never changes opens no new path, and is stopped by this.
constexpr std::int64_t max_decisions_on_a_path = 1'000'000;
// Each fork becomes a cond inside the last. The other levels are left to the transforms around them.
constexpr std::size_t max_forks_on_a_path = max_nesting / 2;

// What runs from one branch to the next, or to the end. Stretches form a tree, listed depth first with the true side
// first, which is also the order of their nodes.
struct Stretch {
  std::size_t first_node = 0, end_node = 0;
  TensorList outputs{};  // The condition of the branch that ends it, or the function's results.
  std::size_t first_output = 0;
  bool forks = false;
  std::size_t if_false = 0;  // The true side is the next stretch.
  bool throws = false;
  bool is_on_current_path = true;

  bool returns() const { return !forks && !throws; }
};

std::size_t hash_call(const Primitive& primitive, const Inputs& operands) {
  std::size_t hash = hash_primitive(primitive);
  for (const Tensor& x : operands)
    hash = mix_hash(hash, is_concrete(x) ? hash_constant(x) : reinterpret_cast<std::uintptr_t>(&TensorAccess::impl(x)));
  return hash;
}

// The check that stands for what a path threw. An error that does not depend on values is thrown again.
Check check_for(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const IndexError& error) {
    return {ErrorKind::Index, error.what()};
  } catch (const LinalgError& error) {
    return {ErrorKind::Linalg, error.what()};
  } catch (const ValueError& error) {
    return {ErrorKind::Value, error.what()};
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    return {ErrorKind::Value, error.what()};
  }
}

// Records all the paths on one tape. A primitive that the current path has already applied to the same operands gives
// the same tracers again. So paths share their beginnings, and a condition that is tested twice forks once.
class PathRecorder final : public Recorder {
 public:
  explicit PathRecorder(std::int64_t max_paths)
      : Recorder(name, RecordingKind::Tape), capturing_(tracing.capturing_layer, this), max_paths_(max_paths) {}

  std::vector<Stretch> explore(FunctionRef<TensorList()> f) {
    do run_path(f);
    while (turn_to_next_path());
    if (std::ranges::none_of(stretches_, &Stretch::returns)) std::rethrow_exception(first_thrown_);
    return std::move(stretches_);
  }

  bool decide(const Tensor& condition) {
    if (++decisions_ > max_decisions_on_a_path) paths_ = max_paths_ + 1;
    require_few_paths();
    for (const Turn& turn : std::span(turns_).first(turns_taken_))
      if (same_tensor(turn.condition, condition)) return turn.side;

    if (turns_taken_ == turns_.size()) {
      ++paths_;
      require_few_paths();
      require_few_forks();
      turns_.push_back({stretches_.size() - 1, {}, true});
      stretches_.back().forks = true;
      stretches_.back().outputs = {condition};
      start_stretch();
    }
    turns_[turns_taken_].condition = condition;
    return turns_[turns_taken_++].side;
  }

  TensorList process(const Primitive& primitive, const Inputs& inputs) override {
    if (std::optional<TensorList> results = process_frozen(primitive, inputs)) return *std::move(results);
    const std::size_t hash = hash_call(primitive, inputs);
    for (auto [match, end] = calls_.equal_range(hash); match != end; ++match) {
      const Call& call = match->second;
      if (stretches_[call.stretch].is_on_current_path && same_primitive(call.primitive, primitive) &&
          std::ranges::equal(call.operands, inputs, same_tensor))
        return call.results;
    }
    ++stretches_.back().end_node;
    const Call call{primitive, copies_of(inputs), append(primitive, inputs), stretches_.size() - 1};
    return calls_.emplace(hash, call)->second.results;
  }

 private:
  struct Turn {
    std::size_t stretch;
    Tensor condition;  // As the current run computed it.
    bool side;
  };

  struct Call {
    Primitive primitive;
    TensorList operands, results;
    std::size_t stretch;
  };

  void start_stretch() {
    const std::size_t nodes = stretches_.empty() ? 0 : stretches_.back().end_node;
    stretches_.push_back({nodes, nodes});
  }

  // Takes the turns that are set, and from there the true side of each branch.
  void run_path(FunctionRef<TensorList()> f) {
    start_stretch();
    turns_taken_ = 0;
    decisions_ = 0;
    try {
      const TensorList results = call_user(name, [&](const TensorList&) { return f(); }, TensorList());
      stretches_.back().outputs = results;
    } catch (const std::exception&) {
      if (turns_.empty()) throw;
      process(check_for(std::current_exception()), TensorList{tensor(false)});
      stretches_.back().throws = true;
      if (!first_thrown_) first_thrown_ = std::current_exception();
    }
    require_few_paths();  // The function may have caught it.
    if (turns_taken_ < turns_.size())
      fail<TransformError>("the function met fewer branches when it ran again; it must be pure");
  }

  bool turn_to_next_path() {
    while (!turns_.empty() && !turns_.back().side) turns_.pop_back();
    if (turns_.empty()) return false;
    Turn& last = turns_.back();
    last.side = false;
    stretches_[last.stretch].if_false = stretches_.size();
    for (Stretch& stretch : std::span(stretches_).subspan(last.stretch + 1)) stretch.is_on_current_path = false;
    return true;
  }

  void require_few_paths() const {
    if (paths_ <= max_paths_) return;
    const ErrorContext context(name);
    fail<TransformError>(
        "there are more than {} paths through the function; choose between values with lm::where, loop with "
        "lm::while_loop, wrap smaller parts in lm::branches, or raise max_paths",
        max_paths_);
  }

  void require_few_forks() const {
    if (turns_.size() < max_forks_on_a_path) return;
    const ErrorContext context(name);
    fail<TransformError>("one path through the function forks more than {} times; loop with lm::while_loop",
                         max_forks_on_a_path);
  }

  ScopedValue<Layer*> capturing_;
  std::int64_t max_paths_, paths_ = 1, decisions_ = 0;
  std::vector<Stretch> stretches_;
  std::vector<Turn> turns_;
  std::size_t turns_taken_ = 0;
  std::unordered_multimap<std::size_t, Call> calls_;
  std::exception_ptr first_thrown_;
};

// Gives every path results of the same types. One that is constant on a path takes the dtype and the device that it has
// on the others, as a constant Real would; a path that throws gives zeros.
void align_results(std::vector<Stretch>& stretches) {
  TensorList models = std::ranges::find_if(stretches, &Stretch::returns)->outputs;
  for (const Stretch& stretch : stretches)
    for (std::size_t i = 0; stretch.returns() && i < models.size(); ++i)
      if (is_concrete(models[i])) models[i] = stretch.outputs[i];

  for (Stretch& stretch : stretches) {
    for (std::size_t i = 0; !stretch.forks && i < models.size(); ++i) {
      const TensorType& type = type_of(models[i]);
      Tensor& result = stretch.throws ? stretch.outputs.emplace_back(filled(type, 0)) : stretch.outputs[i];
      if (is_concrete(result) && is_floating(result.dtype()) && is_floating(type.dtype))
        result = result.to(type.dtype).to(type.device);
      if (type_of(result) != type)
        fail<TransformError>("result {} is {} on one path and {} on another; make them agree", i, type,
                             type_of(result));
    }
  }
}

// Binds the nodes of a tape, with a cond at each fork.
class Replay {
 public:
  Replay(const Closure& tape, const std::vector<Stretch>& stretches)
      : graph_(*tape.graph), stretches_(stretches), values_(graph_.variables.size()) {
    for (const auto& [input, capture] : ranges::views::zip(graph_.inputs, tape.captures)) values_[input] = capture;
  }

  TensorList from(std::size_t position) {
    const Stretch& stretch = stretches_[position];
    for (const Node& node : std::span(graph_.nodes).first(stretch.end_node).subspan(stretch.first_node)) {
      Inputs operands;
      for (const Var input : node.inputs) operands.push_back(values_[input]);
      std::ranges::copy(bind_all(node.primitive, operands), values_.begin() + node.first_output);
    }
    TensorList outputs;
    for (const Var output : std::span(graph_.outputs).subspan(stretch.first_output, stretch.outputs.size()))
      outputs.push_back(values_[output]);
    if (!stretch.forks) return outputs;
    return flat_cond(outputs[0], [&](bool side) { return from(side ? position + 1 : stretch.if_false); });
  }

 private:
  const Graph& graph_;
  const std::vector<Stretch>& stretches_;
  std::vector<Tensor> values_;
};

// Under derivatives alone, each condition has a value.
bool may_hide_values() {
  for (const Layer* layer = tracing.innermost_layer; layer != nullptr; layer = layer->outer())
    if (layer->hides_values()) return true;
  return false;
}

}  // namespace

TensorList flat_branches(FunctionRef<TensorList()> f, const BranchOptions& options) {
  const ErrorContext context(name);
  if (options.max_paths < 1) fail<ValueError>("max_paths must be at least 1, got {}", options.max_paths);
  if (!may_hide_values()) return call_user(name, [&](const TensorList&) { return f(); }, TensorList());

  std::vector<Stretch> stretches;
  const Closure tape = [&] {
    PathRecorder recorder(std::min(options.max_paths, INT64_MAX - 1));
    stretches = recorder.explore(f);
    align_results(stretches);
    Inputs outputs;
    for (Stretch& stretch : stretches) {
      stretch.first_output = outputs.size();
      outputs.append(stretch.outputs);
    }
    return recorder.finish(outputs);
  }();
  const Closure merged = record(name, {}, [&](const TensorList&) { return Replay(tape, stretches).from(0); });
  return run(*merged.graph, merged.captures);
}

void fail_different_paths() {
  const ErrorContext context(name);
  fail<TransformError>(
      "the results of two paths differ in structure, or in a value that is not a tensor; make them agree, or return "
      "that value as a tensor");
}

bool decide_branch(const Tensor& condition) {
  const ErrorContext context("Bool");
  if (auto* recorder = dynamic_cast<PathRecorder*>(tracing.capturing_layer)) {
    // A derivative inside the function only wraps the value that the recorder knows.
    const Tensor* value = &condition;
    require_usable(condition);
    while (!is_concrete(*value) && as_tracer(*value)->readable() != nullptr) value = as_tracer(*value)->readable();
    if (!is_concrete(*value) && as_tracer(*value)->layer_id <= recorder->id()) return recorder->decide(*value);
  }
  return read_value(condition, "a C++ branch needs the value of its condition",
                    "wrap the function that is given to it in lm::branches, or use lm::where")
      .item<bool>();
}

}  // namespace lamina::detail
