#pragma once

#include <ceres/sized_cost_function.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "lamina/detail/ceres/kernels.hpp"
#include "lamina/detail/small_vector.hpp"

namespace lamina::detail {

// The residual blocks of a CeresBatch.
//
// Ceres tells no one that a block is removed, nor which blocks it is about to evaluate. So a parameter block is read
// only in the call that passes it, and copied to a log. The log becomes a batch when Ceres wants Jacobians at those
// points: a solver does at its start, and after each step that it accepts. A block takes its result from the batch
// only if its row there is still the same, bit for bit, and is otherwise computed alone.
template <int Residuals, int... Sizes>
class CeresBlocks : public std::enable_shared_from_this<CeresBlocks<Residuals, Sizes...>> {
 public:
  using Parameters = std::array<const double*, sizeof...(Sizes)>;

  explicit CeresBlocks(CeresResidual residual) : residual_(std::move(residual)) {}

  ceres::CostFunction* add(const Parameters& parameters, std::span<const double> observation,
                           const std::optional<Shape>& shape) {
    if (std::ranges::count(parameters, nullptr) > 0)
      throw ValueError("CeresBatch::add: needs " + std::to_string(parameters.size()) +
                       " parameter blocks, and none may be null");
    if (shape.has_value() != residual_.takes_observation)
      throw ValueError(shape ? "CeresBatch::add: got an observation, but the function takes none"
                             : "CeresBatch::add: the function takes an observation, but got none");
    auto cost = std::make_unique<Cost>(this->shared_from_this(), observation);
    const std::scoped_lock lock(lanes_[lane_of_added].mutex);
    if (!kernels_) {
      kernels_ = compile_ceres_kernels<Residuals, Sizes...>(residual_, shape);
      observation_shape_ = shape;
      width_ = (Sizes + ...) + observation.size();
    }
    if (shape != observation_shape_)
      throw ShapeError("CeresBatch::add: the observation has shape " + to_string(*shape) + ", but the first had " +
                       to_string(*observation_shape_));
    load(lanes_[lane_of_added], *cost, parameters.data());
    log(lane_of_added, *cost);
    return cost.release();
  }

  // Each logged row is computed at most once, so however often this is called, the work follows the evaluations.
  void prepare(bool with_jacobians, bool is_new_point) {
    if (!with_jacobians && !is_new_point) return;
    std::array<std::unique_lock<std::mutex>, lane_count> locks;
    std::ranges::transform(lanes_, locks.begin(), [](Lane& lane) { return std::unique_lock(lane.mutex); });
    ++pass_;
    if (is_new_point) {
      batch_.has_results = false;
      for (Lane& lane : std::span(lanes_).first(with_jacobians ? lane_of_added : lane_count)) lane.log.clear();
    }
    if (std::ranges::any_of(lanes_, [](const Lane& lane) { return !lane.log.costs.empty(); })) run_batch();
  }

 private:
  // Each thread has a lane to itself, unless there are very many. The last is for blocks that have just been added.
  static constexpr std::size_t lane_count = 32;
  static constexpr std::size_t lane_of_added = lane_count - 1;

  struct Cost final : ceres::SizedCostFunction<Residuals, Sizes...> {
    Cost(std::shared_ptr<CeresBlocks> its_blocks, std::span<const double> its_observation)
        : blocks(std::move(its_blocks)), observation(its_observation.begin(), its_observation.end()) {}
    ~Cost() override { blocks->withdraw(*this); }

    bool Evaluate(const double* const* parameters, double* residuals, double** jacobians) const override {
      return blocks->evaluate(*this, parameters, residuals, jacobians);
    }

    std::shared_ptr<CeresBlocks> blocks;
    // When it was last logged, and at which row * lane_count + lane. Several residual blocks may share one cost.
    mutable std::atomic<std::size_t> pass = 0, place = 0;
    SmallVector<double, 4> observation;
  };

  struct Log {
    void clear() {
      rows.clear();
      costs.clear();
    }

    std::vector<double> rows;
    std::vector<const Cost*> costs;
  };

  struct alignas(64) Lane {
    std::mutex mutex;
    Log log;
    std::vector<double> row;
    std::optional<Workspace> for_value, for_jacobian;
    CeresResults<Residuals, Sizes...> results;
  };

  // The logs of the lanes, one after another. Its costs may be gone.
  struct Batch : Log {
    std::array<std::size_t, lane_count> first_row{};
    std::optional<Workspace> work;
    CeresResults<Residuals, Sizes...> results;
    bool has_results = false;
  };

  bool evaluate(const Cost& cost, const double* const* parameters, double* residuals, double** jacobians) {
    static std::atomic<std::size_t> threads = 0;
    thread_local const std::size_t own = threads++ % lane_of_added;
    Lane& lane = lanes_[own];
    const std::scoped_lock lock(lane.mutex);
    const std::size_t place = cost.place.load(std::memory_order_relaxed);
    const std::size_t row = batch_.first_row[place % lane_count] + place / lane_count;
    prefetch_after(row);
    load(lane, cost, parameters);
    if (batch_.has_results && row < batch_.costs.size() &&
        std::memcmp(&batch_.rows[row * width_], lane.row.data(), width_ * sizeof(double)) == 0)
      return batch_.results.copy_row(row, residuals, jacobians);

    if (jacobians == nullptr) log(own, cost);
    return compute_alone(lane, jacobians != nullptr) && lane.results.copy_row(0, residuals, jacobians);
  }

  void load(Lane& lane, const Cost& cost, const double* const* parameters) const {
    lane.row.resize(width_);
    double* next = lane.row.data();
    (std::memcpy(std::exchange(next, next + Sizes), *parameters++, Sizes * sizeof(double)), ...);
    std::ranges::copy(cost.observation, next);
  }

  // Only once in a pass, which bounds the log even if there is no callback to empty it.
  void log(std::size_t number, const Cost& cost) {
    Lane& lane = lanes_[number];
    const std::size_t row = lane.log.costs.size();
    if (cost.pass.exchange(pass_, std::memory_order_relaxed) == pass_) return;
    cost.place.store(row * lane_count + number, std::memory_order_relaxed);
    lane.log.rows.resize(row * width_);
    lane.log.rows.insert(lane.log.rows.end(), lane.row.begin(), lane.row.end());
    lane.log.costs.push_back(&cost);
  }

  // The last row of its log takes its place.
  void withdraw(const Cost& cost) {
    Lane& lane = lanes_[cost.place % lane_count];
    const std::scoped_lock lock(lane.mutex);
    auto& [rows, costs] = lane.log;
    const std::size_t row = cost.place / lane_count;
    if (row >= costs.size() || costs[row] != &cost) return;
    std::memmove(&rows[row * width_], &rows[(costs.size() - 1) * width_], width_ * sizeof(double));
    costs[row] = costs.back();
    costs[row]->place = cost.place.load();
    costs.pop_back();
    rows.resize(costs.size() * width_);
  }

  bool compute_alone(Lane& lane, bool with_jacobians) const {
    const Kernel& kernel = with_jacobians ? kernels_->jacobian : kernels_->value;
    std::optional<Workspace>& work = with_jacobians ? lane.for_jacobian : lane.for_value;
    if (!work) work = kernel.workspace({.threads = 1});
    return with_jacobians ? lane.results.compute_jacobians(kernel, lane.row, 1, *work)
                          : lane.results.compute_values(kernel, lane.row, 1, *work);
  }

  // If a check fails in any row, there are no results, and each block finds out for itself.
  void run_batch() {
    batch_.has_results = false;
    batch_.clear();
    for (std::size_t number = 0; number < lane_count; ++number) {
      Log& log = lanes_[number].log;
      batch_.first_row[number] = batch_.costs.size();
      batch_.rows.insert(batch_.rows.end(), log.rows.begin(), log.rows.end());
      batch_.costs.insert(batch_.costs.end(), log.costs.begin(), log.costs.end());
      log.clear();
    }
    const Kernel& kernel = kernels_->jacobians;
    if (!batch_.work) batch_.work = kernel.workspace();
    batch_.has_results = batch_.results.compute_jacobians(kernel, batch_.rows, batch_.costs.size(), *batch_.work);
  }

  // Ceres visits blocks in an order of its own, so much of their time goes into waiting for memory. But the order is
  // the same in each pass, and Ceres's records of a block are allocated just after its cost function.
  [[gnu::always_inline]] void prefetch_after(std::size_t row) const {
    constexpr std::size_t lead = 3;
    if (row + lead >= batch_.costs.size()) return;
    const auto start = reinterpret_cast<std::uintptr_t>(batch_.costs[row + lead]);
    for (std::uintptr_t line = start; line < start + sizeof(Cost) + 192; line += 64)
      __builtin_prefetch(reinterpret_cast<const void*>(line));  // NOLINT(performance-no-int-to-ptr)
  }

  std::array<Lane, lane_count> lanes_;
  CeresResidual residual_;
  std::optional<CeresKernels> kernels_;
  std::optional<Shape> observation_shape_;
  std::size_t width_ = 0;
  // These change only while all the lanes are locked.
  Batch batch_;
  std::size_t pass_ = 1;
};

}  // namespace lamina::detail
