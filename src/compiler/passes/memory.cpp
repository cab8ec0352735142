#include <map>
#include <set>

#include "src/compiler/passes/costs.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/rounding.hpp"

namespace lamina::detail::compiler {
namespace {

// A best-fit allocator for one workspace, which coalesces its gaps.
class Arena {
 public:
  std::int64_t allocate(std::int64_t bytes) {
    if (const auto gap = by_size_.lower_bound({bytes, 0}); gap != by_size_.end()) {
      const auto [size, start] = *gap;
      remove(start);
      if (size > bytes) add(start + bytes, size - bytes);
      return start;
    }
    std::int64_t start = end_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == end_) remove(start = gaps_.rbegin()->first);
    end_ = start + bytes;
    return start;
  }
  void release(std::int64_t start, std::int64_t bytes) {
    if (gaps_.contains(start + bytes)) bytes += remove(start + bytes);
    if (const auto next = gaps_.lower_bound(start); next != gaps_.begin()) {
      const auto [before, size] = *std::prev(next);
      if (before + size == start) bytes += remove(start = before);
    }
    add(start, bytes);
  }
  std::int64_t size() const { return round_up(end_, line_bytes); }

 private:
  void add(std::int64_t start, std::int64_t bytes) {
    gaps_[start] = bytes;
    by_size_.emplace(bytes, start);
  }
  std::int64_t remove(std::int64_t start) {
    const std::int64_t bytes = gaps_.extract(start).mapped();
    by_size_.erase({bytes, start});
    return bytes;
  }

  std::map<std::int64_t, std::int64_t> gaps_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
  std::int64_t end_ = 0;
};

// The first and the last step that needs each allocation, counting steps in the order they are written.
class LiveRanges {
 public:
  explicit LiveRanges(const Schedule& schedule) : schedule_(schedule) { visit(schedule.steps); }

  std::map<Id, std::pair<std::size_t, std::size_t>> spans;

 private:
  // A buffer from outside a loop is needed throughout it, even if the loop is the first to write it. So is what the
  // workers share, since they are at different steps of their tiles.
  void visit(const Block& block) {
    for (const Step& step : block) {
      const std::size_t start = ++now_;
      std::set<Id> outer = std::exchange(touched_, {});
      for_each_own_access(schedule_, step, [&](const Address& address, Use) {
        const Id allocation = schedule_.buffers[address.buffer].allocation;
        spans.try_emplace(allocation, start, start).first->second.second = start;
        touched_.insert(allocation);
      });
      for (const Block* inner : blocks_of(step)) visit(*inner);
      const bool is_tiled = std::holds_alternative<Tiles>(step.what);
      const auto* loop = std::get_if<Loop>(&step.what);
      for (const Id allocation : touched_) {
        auto& [first, last] = spans[allocation];
        if ((is_tiled && !schedule_.buffers[allocation].window) ||
            (loop != nullptr && schedule_.buffer_facts[allocation].scope < schedule_.axis_facts[loop->step].binder))
          first = std::min(first, start);
        if (first <= start) last = now_;
      }
      outer.merge(touched_);
      touched_ = std::move(outer);
    }
  }

  const Schedule& schedule_;
  std::size_t now_ = 0;
  std::set<Id> touched_;
};

// Up to this size, a whole cache line for each buffer would waste most of the line.
constexpr std::int64_t max_packed_bytes = line_bytes / 4;

// Whole words, so that any dtype is aligned. Larger buffers take whole lines, and one more against conflict misses.
std::int64_t bytes_of(const Schedule& schedule, const Buffer& buffer) {
  std::int64_t elements = 1;
  for (std::size_t dim = 0; dim < buffer.axes.size(); ++dim)
    elements = std::max(elements, buffer.strides[dim] * schedule.extent(buffer.axes[dim]));
  const std::int64_t bytes = round_up(elements * element_bytes(buffer.dtype), sizeof(double));
  if (bytes <= max_packed_bytes) return bytes;
  return round_up(bytes, line_bytes) + (bytes % conflict_bytes == 0 ? line_bytes : 0);
}

}  // namespace

// Linear scan allocation.
Program plan_memory(Schedule schedule) {
  std::vector<Buffer>& buffers = schedule.buffers;
  const LiveRanges live_ranges(schedule);
  std::map<Storage, std::size_t> sizes;
  for (const Storage storage : {Storage::Shared, Storage::Local}) {
    std::int64_t used = 0;
    for (const bool takes_small : {true, false}) {  // Apart, so that the large ones stay aligned.
      std::vector<std::tuple<std::size_t, bool, Id>> events;
      for (const auto& [id, span] : live_ranges.spans) {
        if (buffers[id].storage != storage || (bytes_of(schedule, buffers[id]) < line_bytes) != takes_small) continue;
        events.emplace_back(span.first, false, id);
        events.emplace_back(span.second, true, id);
      }
      std::ranges::sort(events);
      Arena arena;
      for (const auto& [time, ends, id] : events) {
        Buffer& buffer = buffers[id];
        if (ends) arena.release(buffer.start.constant * element_bytes(buffer.dtype) - used, bytes_of(schedule, buffer));
        else buffer.start.constant = (used + arena.allocate(bytes_of(schedule, buffer))) / element_bytes(buffer.dtype);
      }
      used += arena.size();
    }
    sizes[storage] = used;
  }
  for (Buffer& buffer : buffers) buffer.start = buffers[buffer.allocation].start;
  return {std::move(static_cast<Declarations&>(schedule)), std::move(schedule.steps), std::move(schedule.constants),
          sizes[Storage::Shared], sizes[Storage::Local]};
}

}  // namespace lamina::detail::compiler
