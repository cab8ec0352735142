#include "src/compiler/passes/schedule.hpp"

#include <map>
#include <queue>
#include <unordered_map>

#include "src/compiler/passes/tiling_scores.hpp"

namespace lamina::detail::compiler {
namespace {

// Less work than this stays in cache, and is not worth a thread.
constexpr double min_tiled_work = 30000;

// A processor cannot overlap the turns of a longer loop than this, and would wait out each maths function in it. Such
// calls get short loops of their own.
constexpr std::size_t min_staged_items = 150;

// The small goes first, so that by the time the large runs, most of it is ready and shares one nest.
class Scheduler {
 public:
  Scheduler(const Flow& flow, Dependencies& dependencies, Id scope)
      : flow_(flow), dependencies_(dependencies), scores_(tiling_scores(flow, dependencies, scope)) {
    for (const Id id : dependencies.members[scope]) ++sizes_[flow.items[id].axes];
    for (const Id id : dependencies.members[scope])
      if (dependencies.predecessors[id] == 0) make_ready(id);
  }

  std::vector<Group> run() && {
    while (!ready_.empty() || !after_pass_.empty()) {
      auto next = ready_.begin();
      if (tiled_) {
        next = ready_.end();
        for (auto each = ready_.begin(); each != ready_.end(); ++each)
          if (each->first.best_axis == tiled_ &&
              (next == ready_.end() || each->first.urgency() < next->first.urgency()))
            next = each;
        if (next == ready_.end()) {
          end_pass();
          continue;
        }
      } else if (next->first.best_axis) {
        tiled_ = next->first.best_axis;
        ++passes_;
        continue;
      }
      take_group(next);
    }
    return std::move(groups_);
  }

 private:
  // Items of one kind can share a group.
  struct Kind {
    double score;  // Of the best axis to tile, or 0 if none is worth it.
    bool is_nest;
    std::int64_t size;
    std::optional<Axis> best_axis;
    Axes axes;
    bool is_call = false;

    // Compounds go before all loops, whose items they may make ready.
    std::tuple<bool, std::int64_t, bool> urgency() const { return {is_nest, size, is_call}; }
    bool operator<(const Kind& other) const {
      const auto order = [](const Kind& kind) {
        return std::tuple(kind.score, !kind.axes.empty() && kind.is_nest, !kind.is_nest, kind.size, kind.is_call);
      };
      if (order(*this) != order(other)) return order(*this) < order(other);
      return std::ranges::lexicographical_compare(axes, other.axes);
    }
  };
  using Ready = std::map<Kind, std::priority_queue<Id, std::vector<Id>, std::greater<>>>;

  void make_ready(Id id) {
    const Item& item = flow_.items[id];
    Kind kind{0, item.compound == no_id, flow_.program.size_of(item.axes), none, item.axes};
    for (const Axis axis : item.axes)
      if (const double score = scores_.at(axis); flow_.may_tile && score > std::max(kind.score, min_tiled_work))
        kind.score = score, kind.best_axis = axis;
    kind.is_call = kind.best_axis && is_library_function(item.instruction) && sizes_[item.axes] >= min_staged_items;
    ready_[kind].push(id);
  }
  void release(Id id) {
    if (--dependencies_.predecessors[id] == 0) make_ready(id);
  }

  void take_group(Ready::iterator kind) {
    Group& group = groups_.emplace_back();
    group.holds_calls = kind->first.is_call;
    if (tiled_) group.pass = passes_, group.tiled = *tiled_;
    auto& queue = kind->second;
    while (!queue.empty() && group.items.size() < (kind->first.is_nest ? max_group_items : 1)) {
      const Id id = group.items.emplace_back(queue.top());
      queue.pop();
      for (const Id user : dependencies_.users[id]) release(user);
    }
    if (queue.empty()) ready_.erase(kind);

    for (const Id id : group.items) {
      for (const Id follower : dependencies_.followers[id]) release(follower);
      for (const Id buffer : dependencies_.written[id]) {
        if (++writes_done_[buffer] < dependencies_.writers[buffer].size()) continue;
        for (const Dependencies::BufferUse& reader : dependencies_.readers[buffer]) {
          if (tiled_ && !dependencies_.reads_same_tile(flow_, buffer, reader, *tiled_))
            after_pass_.push_back(reader.item);
          else release(reader.item);
        }
      }
    }
  }

  void end_pass() {
    tiled_ = none;
    for (const Id id : std::exchange(after_pass_, {})) release(id);
  }

  const Flow& flow_;
  Dependencies& dependencies_;
  std::unordered_map<Axis, double> scores_;
  std::unordered_map<Id, std::size_t> writes_done_;
  std::map<std::vector<Axis>, std::size_t> sizes_;  // How many items have each set of axes.
  Ready ready_;
  std::optional<Axis> tiled_;
  Id passes_ = 0;
  std::vector<Id> after_pass_;  // Readers that need all the tiles.
  std::vector<Group> groups_;
};

}  // namespace

std::vector<Group> schedule(const Flow& flow, Dependencies& dependencies, Id scope) {
  return Scheduler(flow, dependencies, scope).run();
}

}  // namespace lamina::detail::compiler
