#include "transforms/scalar/path_recorder.hpp"

#include <algorithm>

#include "lamina/creation.hpp"
#include "src/dispatch/frozen_rule.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/dispatch/seed.hpp"
#include "src/graph/identity.hpp"
#include "src/ops/validation.hpp"
#include "transforms/arguments.hpp"

namespace lamina::detail {
namespace {

constexpr const char* branches_name = "branches";

// So many paths are walked whatever their length.
constexpr std::int64_t paths_of_any_length = 64;
// What an op on tensors costs, in scalar steps.
constexpr std::int64_t call_cost = 6;
// These stop a loop with no bound.
constexpr std::size_t max_forks_on_a_path = 4096;
constexpr std::int64_t max_decisions_on_a_path = 1'000'000;

struct PathTracer final : TracerOf<PathTracer> {
  PathTracer(const Layer& layer, const TensorType& its_type, std::uint64_t its_serial, Tensor its_value, bool is_fixed)
      : TracerOf(layer, its_type.shape, its_type.dtype, its_type.device),
        serial(its_serial),
        value(std::move(its_value)),
        is_constant(is_fixed) {}

  const Tensor* readable() const override { return value.defined() ? &value : nullptr; }

  std::uint64_t serial;
  Tensor value;  // On this path, if it follows from known ones.
  bool is_constant;
};

bool is_constant_on(const PathRecorder& recorder, const Tensor& x) {
  const auto* tracer = recorder.own<PathTracer>(x);
  return tracer != nullptr ? tracer->is_constant : is_concrete(x);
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

// Two rounds, so that each bit of the value reaches each of the hash.
std::uint64_t mix_well(std::uint64_t hash, std::uint64_t value) { return mix_hash(mix_hash(hash, value), hash >> 7); }

[[noreturn]] void fail_impure() {
  const ErrorContext context(branches_name);
  fail<TransformError>("the function did other things when it ran again along the same path; it must be pure");
}

PathRecorder* innermost_path_recorder() {
  Layer* const layer = tracing.capturing_layer;
  return layer != nullptr && layer->transform() == branches_name ? static_cast<PathRecorder*>(layer) : nullptr;
}

}  // namespace

void Path::turn_at(Ref branch) {
  steps.truncate(branch + 1);
  steps[branch].detail ^= 1U;
  branches.erase(std::ranges::upper_bound(branches, branch), branches.end());
  if (has_hashes) hashes.resize(branch + 1);
}

// For a sample to be checked, calls that differ only in the closures that they hold count as the same.
std::uint64_t PathRecorder::hash_of(const Step& step, std::span<const Ref> operands,
                                    std::span<const std::uint64_t> hashes) const {
  const auto hash_at = [&](Ref ref) { return ref < 0 ? mix_well(1, static_cast<std::uint64_t>(ref)) : hashes[ref]; };
  if (step.kind == StepKind::Copy || step.kind == StepKind::Assign || step.kind == StepKind::Branch)
    return hash_at(operands.back());
  const bool is_call = step.kind == StepKind::Call;
  std::uint64_t hash =
      is_call && options_.independent ? hash_primitive(vocabulary_.call(step.detail).primitive) : step.detail;
  hash = mix_hash(hash, std::uint64_t{step.type} << 8 | static_cast<std::uint64_t>(step.kind));
  for (const Ref operand : operands.first(operands.size() - (is_call ? 1 : 0))) hash = mix_well(hash, hash_at(operand));
  return hash;
}

// Whether the path already has the step.
[[gnu::always_inline]] inline bool PathRecorder::replays(const Step& step) {
  if (!is_replaying()) return false;
  const Step& expected = path_->steps[position_];
  const bool has_own_detail = step.kind == StepKind::Branch;
  if (has_own_detail ? expected.kind == step.kind : expected.does_the_same_as(step)) return true;
  diverge(step.is_constant || expected.is_constant);
  return false;
}

// Gives up the rest of the path.
void PathRecorder::diverge(bool in_constants) {
  divergence_ = in_constants ? Divergence::InConstants : Divergence::InVariables;
  path_->steps.truncate(position_);
  path_->branches.resize(branches_passed_);
  if (path_->has_hashes) path_->hashes.resize(position_);
}

Ref PathRecorder::add(const Step& step, std::span<const Ref> operands) {
  if (replays(step)) return position_++;
  if (position_ == TapeInstruction::max_count) fail_too_many_instructions();
  if (path_->has_hashes) {
    path_->hashes.push_back(hash_of(step, operands, path_->hashes));
    if (step.kind == StepKind::Assign) path_->hashes[operands[0]] = path_->hashes.back();
  }
  path_->steps.push(step, operands);
  return position_++;
}

[[gnu::always_inline]] inline Ref PathRecorder::add(const Step& step, ScalarValues operands) {
  if (replays(step)) return position_++;
  return add(step, list_of<SmallVector<Ref, 4>>(operands, [&](const ScalarValue& x) { return ref_of(x); }));
}

class PathRecorder::Record final : public ScalarRecord {
 public:
  explicit Record(PathRecorder& recorder) : ScalarRecord(recorder), recorder_(recorder) {}

  std::uint64_t append(ScalarOp op, ScalarValues operands, const ScalarValue& y) override {
    const Step step{StepKind::Scalar, op.code(), static_cast<TypeId>(op.result_dtype()), !y.is_variable};
    return recorder_.serial_of(recorder_.add(step, operands));
  }

  std::uint64_t append_elements(const Tensor& tracer, bool /*is_readable*/) override {
    const Ref source = recorder_.ref_of(tracer);
    const Ref first = recorder_.position_;
    const auto* own = recorder_.own<PathTracer>(tracer);
    Step step{StepKind::Element, 0, static_cast<TypeId>(tracer.dtype()), own != nullptr && own->is_constant};
    for (const std::int64_t count = tracer.numel(); step.detail < count; ++step.detail)
      recorder_.add(step, {&source, 1});
    return recorder_.serial_of(first);
  }

  Tensor close(ScalarValues numbers, const TensorType& type) override {
    const bool is_constant = std::ranges::none_of(numbers, [](const ScalarValue& x) { return x.is_variable; });
    const auto is_hidden = [](const ScalarValue& x) { return x.is_variable && std::isnan(x.value); };
    Tensor value = std::ranges::any_of(numbers, is_hidden) ? Tensor() : values_as_tensor(numbers, type);
    recorder_.walked_ += call_cost;
    const Ref position = recorder_.add({StepKind::Pack, 0, recorder_.vocabulary_.id_of({type}), is_constant}, numbers);
    return PathTracer::make(recorder_, type, recorder_.serial_of(position), std::move(value), is_constant);
  }

  bool follows_constants() const override { return recorder_.options_.independent || recorder_.branches_passed_ > 0; }

 private:
  PathRecorder& recorder_;
};

PathRecorder::PathRecorder(FunctionRef<TensorList()> f, const BranchOptions& options, Vocabulary& vocabulary)
    : Layer(branches_name),
      f_(f),
      options_(options),
      vocabulary_(vocabulary),
      capturing_(tracing.capturing_layer, this),
      copies_out_of_line_(least_plain_word, options.independent ? INTPTR_MAX : least_plain_word),
      serials_(static_cast<Record&>(*(scalars = std::make_unique<Record>(*this))).serials) {}

Ref PathRecorder::ref_of(const ScalarValue& number) {
  if (serials_.contains(number.serial)) return static_cast<Ref>(number.serial - serials_.first());
  return vocabulary_.leaf_for(number);
}

Ref PathRecorder::ref_of(const Tensor& tensor) {
  const auto* tracer = own<PathTracer>(tensor);
  if (tracer == nullptr) return is_replaying() ? false_leaf : vocabulary_.leaf_for(tensor);
  if (!serials_.contains(tracer->serial)) fail_impure();
  return static_cast<Ref>(tracer->serial - serials_.first());
}

std::uint64_t PathRecorder::copy(const ScalarValue& source) {
  return serial_of(add({.kind = StepKind::Copy, .is_constant = !source.is_variable}, {&source, 1}));
}

std::uint64_t PathRecorder::assign(std::uint64_t object, const ScalarValue& source) {
  if (!serials_.contains(object)) return copy(source);
  add({.kind = StepKind::Assign, .is_constant = !source.is_variable},
      std::array{ScalarValue{.serial = object}, source});
  return object;
}

TensorList PathRecorder::process(const Primitive& primitive, const Inputs& inputs) {
  if (const std::optional<FrozenCall> frozen = frozen_for(*this, primitive, inputs))
    return record_call(frozen->call, frozen->operands);
  return record_call(primitive, inputs);
}

TensorList PathRecorder::record_call(const Primitive& primitive, const Inputs& inputs) {
  walked_ += call_cost;
  const bool is_expected = is_replaying() && path_->steps[position_].kind == StepKind::Call &&
                           vocabulary_.call(path_->steps[position_].detail).primitive.index() == primitive.index();
  const std::uint32_t id = is_expected ? path_->steps[position_].detail : vocabulary_.id_of(primitive, inputs);
  const Vocabulary::Call& call = vocabulary_.call(id);
  if (!vocabulary_.takes(call, inputs)) fail_impure();
  const bool is_constant = std::ranges::all_of(inputs, [&](const Tensor& x) { return is_constant_on(*this, x); });
  auto operands = list_of<SmallVector<Ref, 4>>(inputs, [&](const Tensor& x) { return ref_of(x); });
  operands.push_back(true_leaf);
  const Ref position = add({StepKind::Call, id, call.results, is_constant, effects_of(primitive).any()}, operands);

  const TypeList& types = vocabulary_.tensors_in(call.results);
  const auto is_known = [](const Tensor& x) { return !is_lazy(x) && try_read(x) != nullptr; };
  TensorList values(types.size());
  if (!call.is_guarded && std::ranges::all_of(inputs, is_known)) {
    const ScopedValue<Layer*> at_once(tracing.capturing_layer, nullptr);
    values = bind_all(primitive, list_of<TensorList>(inputs, [](const Tensor& x) { return *try_read(x); }));
  }
  TensorList results;
  for (std::uint32_t i = 0; i < types.size(); ++i) {
    const Ref result = types.size() == 1
                           ? position
                           : add({StepKind::Result, i, vocabulary_.id_of({types[i]}), is_constant}, {&position, 1});
    results.push_back(PathTracer::make(*this, types[i], serial_of(result), values[i], is_constant));
  }
  return results;
}

bool PathRecorder::decide(const ScalarValue& condition) {
  if (!condition.is_variable && !options_.independent) return condition.value != 0;
  if (++decisions_ > max_decisions_on_a_path) require_within_limits();
  Ref tested = ref_of(condition);
  bool is_negated = false;
  const auto is_negation = [&](Ref ref) {
    return ref >= 0 && path_->steps[ref].kind == StepKind::Scalar &&
           ScalarOp::of_code(path_->steps[ref].detail).is(UnaryFn::Not);
  };
  for (; !options_.independent && is_negation(tested); is_negated = !is_negated)
    tested = path_->steps.operands_of(tested)[0];

  Step branch{.kind = StepKind::Branch, .is_constant = !condition.is_variable};
  branch.value = branch.is_constant && condition.value != 0;
  if (!options_.independent) {  // Then the path has hashes, and the condition is a variable.
    const std::uint64_t hash = hash_of(branch, {&tested, 1}, path_->hashes);
    for (const Ref earlier : std::span(path_->branches).first(branches_passed_))
      if (path_->hashes[earlier] == hash) return (path_->steps[earlier].detail != 0) != is_negated;
  }
  const Ref position = position_;
  if (replays(branch)) {
    ++position_;
  } else {
    path_->branches.push_back(add(branch, {&tested, 1}));
    path_->steps[position].detail = (*steering_)(branch, position) ? 1 : 0;
    ++paths_;
  }
  ++branches_passed_;
  require_within_limits();
  return (path_->steps[position].detail != 0) != is_negated;
}

void PathRecorder::require_within_limits() const {
  const auto refuse = [](const std::string& problem) {
    const ErrorContext context(branches_name);
    fail<TransformError>(
        "{}; choose between values with lm::where, loop with lm::while_loop, wrap smaller parts in "
        "lm::branches, or if the branches affect each other only through Reals, set independent",
        problem);
  };
  if (decisions_ > max_decisions_on_a_path)
    refuse(text("one path through the function branches more than {} times", max_decisions_on_a_path));
  if (options_.independent) return;
  if (options_.max_paths && paths_ > *options_.max_paths)
    refuse(text("there are more than {} paths through the function, which is max_paths", *options_.max_paths));
  if (branches_passed_ > max_forks_on_a_path)
    refuse(text("one path through the function forks more than {} times", max_forks_on_a_path));
  if (!options_.max_paths && paths_ > paths_of_any_length && walked_ + position_ > max_walked_steps)
    refuse(text("there are more than {} paths through the function, too many to walk unless max_paths says so",
                paths_ - 1));
}

void PathRecorder::record_return(const TensorList& results) {
  TypeList& types = vocabulary_.output_types;
  if (types.empty()) types = types_of(results), is_output_settled_.resize(results.size());
  SmallVector<Ref, 4> outputs;
  for (std::uint32_t i = 0; i < results.size(); ++i) {
    const TensorType& type = type_of(results[i]);
    const bool is_constant = is_constant_on(*this, results[i]);
    const bool adapts = (is_constant || !is_output_settled_[i]) && type.shape == types[i].shape &&
                        is_floating(type.dtype) && is_floating(types[i].dtype);
    if (type != types[i] && !adapts) {
      const ErrorContext context(branches_name);
      fail<TransformError>("result {} is {} on one path and {} on another; make them agree", i, types[i], type);
    }
    if (!is_constant) types[i] = type, is_output_settled_[i] = true;
    const Ref source = ref_of(results[i]);
    outputs.push_back(add({StepKind::Output, i, vocabulary_.id_of(TypeList())}, {&source, 1}));
  }
  add({StepKind::Return}, outputs);
}

void PathRecorder::run(Path& path, Steering steering) {
  serials_.advance(position_);
  position_ = 0, branches_passed_ = 0, decisions_ = 0;
  steering_ = &steering;
  const ScopedValue running(path_, &path);
  try {
    record_return(call_user(branches_name, [&](const TensorList&) { return f_(); }, TensorList()));
  } catch (const std::exception&) {
    if (path.branches.empty()) throw;
    record_call(check_for(std::current_exception()), TensorList{tensor(false)});
    if (!first_thrown_) first_thrown_ = std::current_exception();
  }
  require_within_limits();  // The function may have caught it.
  walked_ += position_;
  if (divergence_ == Divergence::InConstants) throw ConstantsChanged();
  if (divergence_ == Divergence::InVariables || is_replaying()) fail_impure();
}

PathRecorder* follower_of_copies(const ScalarValue& number) {
  PathRecorder* const recorder = innermost_path_recorder();
  if (recorder == nullptr || !recorder->follows_copies()) return nullptr;
  const ScalarRecord* owner = number.is_variable ? find_record(number.serial) : nullptr;
  return !number.is_variable || (owner != nullptr && owner->layer().id() <= recorder->id()) ? recorder : nullptr;
}

bool decide_branch(const ScalarValue& condition) {
  PathRecorder* const recorder = innermost_path_recorder();
  if (!condition.is_variable) return recorder != nullptr ? recorder->decide(condition) : condition.value != 0;
  const ErrorContext context("Bool");
  if (recorder != nullptr && record_of(condition).layer().id() <= recorder->id()) return recorder->decide(condition);

  // A derivative inside the function only wraps the value that the recorder knows.
  const Tensor tensor = to_tensor(condition, boolean);
  if (recorder != nullptr && try_read(tensor) == nullptr) {
    const Tensor* value = &tensor;
    while (as_tracer(*value)->readable() != nullptr) value = as_tracer(*value)->readable();
    if (as_tracer(*value)->layer_id <= recorder->id()) return recorder->decide(elements_of(*value)[0]);
  }
  return read_value(tensor, "a C++ branch needs the value of its condition",
                    "wrap the function that is given to it in lm::branches, or use lm::where")
      .item<bool>();
}

}  // namespace lamina::detail
