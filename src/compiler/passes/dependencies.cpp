#include "src/compiler/passes/dependencies.hpp"

#include <cmath>

#include "src/compiler/passes/passes.hpp"

namespace lamina::detail::compiler {
namespace {

// The work of this many axes is looked into, and that of the others guessed.
constexpr std::size_t max_studied_axes = 8;

double work_of(const Flow& flow, const Item& item) {
  return static_cast<double>(flow.program.size_of(item.axes)) *
         (item.compound != no_id ? product_cost : cost_of(item.instruction));
}

// A result that mixes the tiles of an axis ends a pass. Gives the work of the largest pass, less a little for each
// other pass and for each sum across tiles.
double best_pass(const Flow& flow, const Dependencies& dependencies, Id scope, Axis axis) {
  std::unordered_map<Id, std::size_t> passes;
  std::vector<double> work;
  for (const Id id : dependencies.members[scope]) {
    const std::size_t pass = passes[id];
    const auto raise = [&](Id later, std::size_t to) { passes[later] = std::max(passes[later], to); };
    const bool has_axis = contains(flow.items[id].axes, axis);
    double share = 1;
    for (const Id user : dependencies.users[id]) raise(user, pass);
    for (const Id buffer : dependencies.written[id]) {
      const Dependencies::BufferUse& last = dependencies.writers[buffer].back();
      if (last.item != id) {
        raise(last.item, pass);
        continue;
      }
      if (has_axis && !dim_along(flow.program.addresses[last.address], axis)) share = 0.95;
      for (const Dependencies::BufferUse& reader : dependencies.readers[buffer])
        raise(reader.item, has_axis && !dependencies.reads_same_tile(flow, buffer, reader, axis) ? pass + 1 : pass);
    }
    if (!has_axis) continue;
    work.resize(std::max(work.size(), pass + 1));
    work[pass] += share * work_of(flow, flow.items[id]);
  }
  return std::ranges::max(work) * (work.size() > 1 ? 0.8 : 1);
}

}  // namespace

Dependencies::Dependencies(const Flow& flow, const std::vector<bool>& live)
    : members(flow.scopes.size()),
      users(flow.items.size()),
      followers(flow.items.size()),
      written(flow.items.size()),
      predecessors(flow.items.size()),
      writers(flow.buffers.size()),
      readers(flow.buffers.size()) {
  const auto seen_from = [&](Id scope, Id item) {
    while (flow.items[item].scope != scope) item = flow.scopes[flow.items[item].scope].owner;
    return item;
  };
  const auto use_of = [&](Id item, std::uint64_t address) {
    const Id outer = seen_from(flow.buffers[flow.program.addresses[address].buffer].scope, item);
    return BufferUse{outer, outer == item ? static_cast<Id>(address) : no_id};
  };
  const auto read = [&](Id item, std::uint64_t address) {
    readers[flow.program.addresses[address].buffer].push_back(use_of(item, address));
  };
  const auto write = [&](Id item, std::uint64_t address) {
    const Id buffer = flow.program.addresses[address].buffer;
    const Id writer = writers[buffer].emplace_back(use_of(item, address)).item;
    written[writer].push_back(buffer);
    if (const Id place = flow.buffers[buffer].place; place != buffer) readers[place].push_back({writer, no_id});
  };

  for (Id id = 0; id < flow.items.size(); ++id) {
    const Item& item = flow.items[id];
    if (!live[id] || item.is_leaf()) continue;
    members[item.scope].push_back(id);
    if (item.compound != no_id) {
      for (const Id address : flow.compounds[item.compound].reads) read(id, address);
      for (const Id address : flow.compounds[item.compound].writes) write(id, address);
    } else if (item.instruction.has_address()) {
      if (item.instruction.writes()) write(id, item.instruction.payload);
      else read(id, item.instruction.payload);
    }
    for (const Id operand : item.instruction.operands) {
      if (operand == no_id) continue;
      const Item& source = flow.items[operand];
      if (!source.is_leaf()) ++predecessors[users[operand].emplace_back(seen_from(source.scope, id))];
      else if (source.instruction.opcode == Opcode::Load) read(id, source.instruction.payload);
    }
  }
  for (const auto& [first, second] : flow.orders)
    if (live[first] && live[second]) ++predecessors[followers[first].emplace_back(second)];
  for (Id buffer = 0; buffer < readers.size(); ++buffer)
    for (const BufferUse& reader : readers[buffer]) predecessors[reader.item] += writers[buffer].empty() ? 0 : 1;
}

bool Dependencies::reads_same_tile(const Flow& flow, Id buffer, const BufferUse& reader, Axis axis) const {
  const auto dim_of = [&](const BufferUse& use) {
    return use.address == no_id ? none : dim_along(flow.program.addresses[use.address], axis);
  };
  const std::optional<std::int64_t> dim = dim_of(reader);
  return dim && std::ranges::all_of(writers[buffer], [&](const BufferUse& writer) { return dim_of(writer) == dim; });
}

std::unordered_map<Axis, double> tiling_scores(const Flow& flow, const Dependencies& dependencies, Id scope) {
  std::unordered_map<Axis, double> scores;
  for (const Id id : dependencies.members[scope])
    for (const Axis axis : flow.items[id].axes) scores[axis] += work_of(flow, flow.items[id]);
  std::vector<std::pair<double, Axis>> ranking;
  ranking.reserve(scores.size());
  for (const auto& [axis, work] : scores) ranking.emplace_back(-work, axis);
  std::ranges::sort(ranking);

  for (std::size_t rank = 0; rank < ranking.size(); ++rank) {
    const Axis axis = ranking[rank].second;
    double& score = scores[axis];
    score = rank < max_studied_axes ? best_pass(flow, dependencies, scope, axis) : score / 2;
    // A short axis gives few tiles. Among equals, the outermost in memory is best.
    score *= std::min(static_cast<double>(flow.extent(axis)) / 32, 1.0) * (1 + flow.axes[axis].depth / 1024);
  }
  return scores;
}

}  // namespace lamina::detail::compiler
