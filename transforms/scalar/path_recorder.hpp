#pragma once

#include <exception>

#include "lamina/transforms/branches.hpp"
#include "src/core/fail.hpp"
#include "transforms/scalar/steps.hpp"

namespace lamina::detail {

// One run of the function, or its beginning.
struct Path {
  // Leaves the steps before a branch, and that branch with its other side.
  void turn_at(Ref branch);
  bool returns() const { return steps.size() > 0 && steps[steps.size() - 1].kind == StepKind::Return; }

  Steps steps;
  std::vector<Ref> branches;  // The positions of those steps.
  // Of the expression that each step's value is, in the leaves, if the path is to have them. So a condition that is
  // computed twice is known as one, with a chance of 2^-64 that two others are.
  std::vector<std::uint64_t> hashes;
  bool has_hashes = true;
};

// Which side a run takes at a new branch, given its step and its position.
using Steering = FunctionRef<bool(const Step& branch, Ref position)>;

// Thrown where a run differs from the one before in its constants alone, as it does after a static variable has been
// initialised.
struct ConstantsChanged {};

// The layer of `branches`. It runs the function along a path, and takes all that the function does.
class PathRecorder final : public Layer {
 public:
  PathRecorder(FunctionRef<TensorList()> f, const BranchOptions& options, Vocabulary& vocabulary);

  // Runs the function along the steps that the path has, and from there appends to it.
  void run(Path& path, Steering steering);

  std::uint64_t hash_of(const Step& step, std::span<const Ref> operands, std::span<const std::uint64_t> hashes) const;
  // The work so far, in scalar steps.
  std::int64_t walked() const { return walked_; }
  const std::exception_ptr& first_thrown() const { return first_thrown_; }

  TensorList process(const Primitive& primitive, const Inputs& inputs) override;
  bool decide(const ScalarValue& condition);
  // With `independent`, each C++ object has a step of its own. These give the serials of a new one and of one that is
  // assigned to.
  std::uint64_t copy(const ScalarValue& source);
  std::uint64_t assign(std::uint64_t object, const ScalarValue& source);
  bool follows_copies() const { return options_.independent && path_ != nullptr; }

 private:
  class Record;
  enum class Divergence : std::uint8_t { None, InConstants, InVariables };

  bool is_replaying() const { return position_ < path_->steps.size(); }
  bool replays(const Step& step);
  void diverge(bool in_constants);
  Ref add(const Step& step, std::span<const Ref> operands);
  Ref add(const Step& step, ScalarValues operands);
  std::uint64_t serial_of(Ref position) const { return serials_.first() + position; }
  Ref ref_of(const ScalarValue& number);
  Ref ref_of(const Tensor& tensor);
  TensorList record_call(const Primitive& primitive, const Inputs& inputs);
  void record_return(const TensorList& results);
  void require_within_limits() const;

  FunctionRef<TensorList()> f_;
  BranchOptions options_;
  Vocabulary& vocabulary_;
  ScopedValue<Layer*> capturing_;
  ScopedValue<std::intptr_t> copies_out_of_line_;
  SerialRange& serials_;
  Flags is_output_settled_;
  std::exception_ptr first_thrown_;
  std::int64_t paths_ = 1, walked_ = 0;

  // Of the current run.
  Path* path_ = nullptr;
  const Steering* steering_ = nullptr;
  Ref position_ = 0;
  std::size_t branches_passed_ = 0;
  std::int64_t decisions_ = 0;
  Divergence divergence_ = Divergence::None;
};

// Walking this many scalar steps takes a second or two.
inline constexpr std::int64_t max_walked_steps = std::int64_t{1} << 26;

// The recorder that must see where this number is copied, or null.
PathRecorder* follower_of_copies(const ScalarValue& number);

// The way that C++ goes on a Bool: its value if it has one, and otherwise what the path that `branches` is following
// assumes.
bool decide_branch(const ScalarValue& condition);

}  // namespace lamina::detail
