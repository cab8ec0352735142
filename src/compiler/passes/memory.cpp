#include <map>
#include <set>

#include "src/compiler/passes/costs.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/rounding.hpp"

namespace lamina::detail::compiler {
namespace {

// Hands out parts of one workspace, taking the smallest gap that is large enough.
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

// The first and the last step that needs each buffer, counting steps in the order they are written.
class Lifetimes {
 public:
  explicit Lifetimes(const Flow& flow) : flow_(flow) {
    visit(flow.program.steps);
    if (flow.program.status) spans[flow.program.status->buffer] = {0, now_};
  }

  std::map<Id, std::pair<std::size_t, std::size_t>> spans;

 private:
  // A buffer from outside a loop is needed throughout it, even if the loop is the first to write it. So is what the
  // workers share, since they are at different steps of their tiles.
  void visit(const Block& block) {
    for (const Step& step : block) {
      const std::size_t start = ++now_;
      std::set<Id> outer = std::exchange(touched_, {});
      for_each_own_access(flow_.program, step, [&](const Address& address, Use) {
        const Id place = flow_.buffers[address.buffer].place;
        spans.try_emplace(place, start, start).first->second.second = start;
        touched_.insert(place);
      });
      for (const Block* inner : blocks_of(step)) visit(*inner);
      const bool is_tiled = std::holds_alternative<Tiles>(step.what);
      const auto* loop = std::get_if<Loop>(&step.what);
      for (const Id place : touched_) {
        auto& [first, last] = spans[place];
        const BufferFacts& facts = flow_.buffers[place];
        if ((is_tiled && !facts.window) || (loop != nullptr && facts.scope < flow_.axes[loop->step].binder))
          first = std::min(first, start);
        if (first <= start) last = now_;
      }
      outer.merge(touched_);
      touched_ = std::move(outer);
    }
  }

  const Flow& flow_;
  std::size_t now_ = 0;
  std::set<Id> touched_;
};

// Whole words. All but the smallest buffers take whole cache lines, and one more if their size would crowd the cache.
std::int64_t bytes_of(const Flow& flow, const Buffer& buffer) {
  std::int64_t elements = 1;
  for (std::size_t dim = 0; dim < buffer.axes.size(); ++dim)
    elements = std::max(elements, buffer.strides[dim] * flow.extent(buffer.axes[dim]));
  const std::int64_t bytes = round_up(elements * element_bytes(buffer.dtype), 8);
  if (bytes <= line_bytes / 4) return bytes;
  return round_up(bytes, line_bytes) + (bytes % crowding_bytes == 0 ? line_bytes : 0);
}

}  // namespace

void plan_memory(Flow& flow) {
  std::vector<Buffer>& buffers = flow.program.buffers;
  const Lifetimes lifetimes(flow);
  for (const Storage storage : {Storage::Shared, Storage::Local}) {
    std::int64_t used = 0;
    for (const bool takes_small : {true, false}) {  // Apart, so that the large ones stay aligned.
      std::vector<std::tuple<std::size_t, bool, Id>> events;
      for (const auto& [id, span] : lifetimes.spans) {
        if (buffers[id].storage != storage || (bytes_of(flow, buffers[id]) < line_bytes) != takes_small) continue;
        events.emplace_back(span.first, false, id);
        events.emplace_back(span.second, true, id);
      }
      std::ranges::sort(events);
      Arena arena;
      for (const auto& [time, ends, id] : events) {
        Buffer& buffer = buffers[id];
        if (ends) arena.release(buffer.start.constant * element_bytes(buffer.dtype) - used, bytes_of(flow, buffer));
        else buffer.start.constant = (used + arena.allocate(bytes_of(flow, buffer))) / element_bytes(buffer.dtype);
      }
      used += arena.size();
    }
    (storage == Storage::Shared ? flow.program.shared_bytes : flow.program.local_bytes) = used;
  }
  for (Id id = 0; id < buffers.size(); ++id) buffers[id].start = buffers[flow.buffers[id].place].start;
}

}  // namespace lamina::detail::compiler
