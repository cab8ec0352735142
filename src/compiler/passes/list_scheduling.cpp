#include "src/compiler/passes/list_scheduling.hpp"

#include <map>
#include <queue>
#include <unordered_map>

#include "src/compiler/passes/tiling_scores.hpp"

namespace lamina::detail::compiler {
namespace {

// Less work than this stays in cache, and is not worth a thread.
constexpr double min_tiled_work = 30000;

// More items than this with one set of axes go in short pieces, which compile faster. What passes between them would
// have been spilled.
constexpr std::size_t max_uncut_items = 2 * max_group_items;
constexpr std::size_t max_scalar_piece_items = 400, max_looped_piece_items = 800;

// Loop fission. Out-of-order execution cannot overlap the trips of a longer body than this, and would wait out each
// maths function in it, so such calls get short loops of their own.
constexpr std::size_t min_fissioned_items = 150;

// Numbers the items depth first from each write, check and compound. Work that shares values then lies together,
// whereas in a gradient's own order every value of the forward pass lives until the backward one.
std::unordered_map<Id, Id> depth_first_ranks(const Flow& flow, const std::vector<Id>& members) {
  std::unordered_map<Id, Id> ranks;
  for (const Id root : members) {
    if (flow.items[root].is_value()) continue;
    for (std::vector<Id> path{root}; !path.empty();) {
      const auto& operands = flow.items[path.back()].instruction.operands;
      const auto* next = std::ranges::find_if(operands, [&](Id id) { return id != no_id && !ranks.contains(id); });
      if (next != operands.end()) {
        path.push_back(*next);
      } else {
        ranks.emplace(path.back(), static_cast<Id>(ranks.size()));
        path.pop_back();
      }
    }
  }
  return ranks;
}

std::size_t piece_items(const Axes& axes) { return axes.empty() ? max_scalar_piece_items : max_looped_piece_items; }

// How many loads it takes to bring their operands to the pieces, if the items are cut up in this order.
std::size_t loads_into_pieces(const Flow& flow, const std::vector<Id>& order) {
  std::unordered_map<Id, std::size_t> last_piece;
  std::size_t loads = 0;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const Item& item = flow.items[order[i]];
    const std::size_t piece = 1 + i / piece_items(item.axes);
    for (const Id operand : item.instruction.operands)
      loads += operand != no_id && std::exchange(last_piece[operand], piece) != piece ? 1 : 0;
    last_piece[order[i]] = piece;
  }
  return loads;
}

// List scheduling: smallest iteration space first, so that more large instructions are ready together and fuse.
class ListScheduler {
 public:
  ListScheduler(const Flow& flow, DependenceGraph& dependences, Id scope, const Target& target)
      : flow_(flow),
        dependences_(dependences),
        may_tile_(!target.is_gpu()),
        scores_(tiling_scores(flow, dependences, scope)) {
    for (const Id id : dependences.members[scope]) ++sizes_[flow.items[id].axes];
    if (std::ranges::any_of(sizes_, [](const auto& each) { return each.second > max_uncut_items; }))
      rank_cut_items(dependences.members[scope]);
    for (const Id id : dependences.members[scope])
      if (dependences.predecessors[id] == 0) make_ready(id);
  }

  std::vector<Group> run() && {
    while (!ready_.empty() || !after_tiles_.empty()) {
      auto next = ready_.begin();
      if (tiled_) {
        next = ready_.end();
        for (auto each = ready_.begin(); each != ready_.end(); ++each)
          if (each->first.best_axis == tiled_ &&
              (next == ready_.end() || each->first.urgency() < next->first.urgency()))
            next = each;
        if (next == ready_.end()) {
          end_tile_loop();
          continue;
        }
      } else if (next->first.best_axis) {
        tiled_ = next->first.best_axis;
        ++tile_loops_;
        continue;
      }
      take_group(next);
    }
    return std::move(groups_);
  }

 private:
  // Ready items with the same key can share a group.
  struct ReadyKey {
    double score;  // Of the best axis to tile, or 0 if none is worth it.
    bool is_nest;
    std::int64_t size;
    std::optional<Axis> best_axis;
    Axes axes;
    bool is_call = false;

    // Compounds go before all loops, whose items they may make ready.
    std::tuple<bool, std::int64_t, bool> urgency() const { return {is_nest, size, is_call}; }
    bool operator<(const ReadyKey& other) const {
      const auto order = [](const ReadyKey& key) {
        return std::tuple(key.score, !key.axes.empty() && key.is_nest, !key.is_nest, key.size, key.is_call);
      };
      if (order(*this) != order(other)) return order(*this) < order(other);
      return std::ranges::lexicographical_compare(axes, other.axes);
    }
  };
  using RankedItem = std::pair<Id, Id>;
  using Ready = std::map<ReadyKey, std::priority_queue<RankedItem, std::vector<RankedItem>, std::greater<>>>;

  bool is_cut(const Axes& axes) { return sizes_[axes] > max_uncut_items; }

  // The items with one set of axes go depth first, unless their own order keeps more values within a piece.
  void rank_cut_items(const std::vector<Id>& members) {
    const std::unordered_map<Id, Id> all = depth_first_ranks(flow_, members);
    std::map<std::vector<Axis>, std::vector<Id>> orders;
    for (const Id id : members)
      if (is_cut(flow_.items[id].axes) && all.contains(id)) orders[flow_.items[id].axes].push_back(id);
    for (auto& [axes, order] : orders) {
      const std::size_t as_it_is = loads_into_pieces(flow_, order);
      std::ranges::sort(order, {}, [&](Id id) { return all.at(id); });
      if (loads_into_pieces(flow_, order) > as_it_is) continue;
      for (const Id id : order) ranks_[id] = all.at(id);
    }
  }

  void make_ready(Id id) {
    const Item& item = flow_.items[id];
    ReadyKey key{0, item.compound == no_id, flow_.size_of(item.axes), none, item.axes};
    for (const Axis axis : item.axes)
      if (const double score = scores_.at(axis); may_tile_ && score > std::max(key.score, min_tiled_work))
        key.score = score, key.best_axis = axis;
    key.is_call = key.best_axis && is_library_function(item.instruction) && sizes_[item.axes] >= min_fissioned_items;
    ready_[key].emplace(ranks_.contains(id) ? ranks_[id] : id, id);
  }
  void release(Id id) {
    if (--dependences_.predecessors[id] == 0) make_ready(id);
  }

  void take_group(Ready::iterator key) {
    Group& group = groups_.emplace_back();
    group.holds_calls = key->first.is_call;
    if (tiled_) group.tile_loop = tile_loops_, group.tiled = *tiled_;
    auto& queue = key->second;
    if (is_cut(key->first.axes)) group.max_items = piece_items(key->first.axes);
    while (!queue.empty() && group.items.size() < (key->first.is_nest ? group.max_items : 1)) {
      const Id id = group.items.emplace_back(queue.top().second);
      queue.pop();
      for (const Id user : dependences_.users[id]) release(user);
    }
    if (queue.empty()) ready_.erase(key);

    for (const Id id : group.items) {
      for (const Id follower : dependences_.followers[id]) {
        if (tiled_ && flow_.items[follower].instruction.opcode != Opcode::Check) after_tiles_.push_back(follower);
        else release(follower);
      }
      for (const Id buffer : dependences_.written[id]) {
        if (++writes_done_[buffer] < dependences_.writers[buffer].size()) continue;
        for (const DependenceGraph::BufferUse& reader : dependences_.readers[buffer]) {
          if (tiled_ && !dependences_.reads_same_tile(flow_, buffer, reader, *tiled_))
            after_tiles_.push_back(reader.item);
          else release(reader.item);
        }
      }
    }
  }

  void end_tile_loop() {
    tiled_ = none;
    for (const Id id : std::exchange(after_tiles_, {})) release(id);
  }

  const Flow& flow_;
  DependenceGraph& dependences_;
  bool may_tile_;
  std::unordered_map<Axis, double> scores_;
  std::unordered_map<Id, std::size_t> writes_done_;
  std::map<std::vector<Axis>, std::size_t> sizes_;  // How many items have each set of axes.
  std::unordered_map<Id, Id> ranks_;                // The other items go in their own order.
  Ready ready_;
  std::optional<Axis> tiled_;
  Id tile_loops_ = 0;
  std::vector<Id> after_tiles_;  // Readers that need all the tiles, and steps or writes that are ordered after them.
  std::vector<Group> groups_;
};

}  // namespace

std::vector<Group> list_schedule(const Flow& flow, DependenceGraph& dependences, Id scope, const Target& target) {
  return ListScheduler(flow, dependences, scope, target).run();
}

}  // namespace lamina::detail::compiler
