#include "src/compiler/ir/verify.hpp"

#include <map>
#include <stdexcept>

#include "src/compiler/ir/summation.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail::compiler {
namespace {

template <class... Args>
void ensure(bool holds, FormatString<Args...> problem, const Args&... args) {
  if (!holds) throw std::logic_error(text<Args...>(problem, args...));
}

using InScope = FunctionRef<bool(Axis)>;

void verify_axis(const Declarations& stage, Axis axis) {
  ensure(axis >= 0 && axis < std::ssize(stage.extents), "i{} is not declared", axis);
}

// From the first element to just past the last. Each stride must clear the dims inside it.
std::int64_t verified_span(const Declarations& stage, Id id) {
  const Buffer& buffer = stage.buffers[id];
  if (stage.size_of(buffer.axes) == 0) return 0;
  Axes order = axis_range(0, rank_of(buffer.strides));
  std::ranges::sort(order, {}, [&](std::int64_t dim) { return buffer.strides[dim]; });
  std::int64_t span = 1;
  for (const std::int64_t dim : order) {
    const std::int64_t last = stage.extent(buffer.axes[dim]) - 1;
    ensure(last == 0 || buffer.strides[dim] >= span, "the elements of b{} overlap", id);
    span += last * buffer.strides[dim];
  }
  return span;
}

void verify_buffers(const Declarations& stage) {
  for (Id id = 0; id < stage.buffers.size(); ++id) {
    const Buffer& buffer = stage.buffers[id];
    for (const Axis axis : buffer.axes) verify_axis(stage, axis);
    ensure(buffer.allocation <= id && stage.buffers[buffer.allocation].dtype == buffer.dtype,
           "b{} aliases no earlier buffer of its dtype", id);
    ensure(buffer.strides.empty() || buffer.is_laid_out(), "b{} lacks a stride for each dim", id);
    verified_span(stage, id);
  }
}

// Which buffers have contents before they are written.
std::vector<bool> given_buffers(const Declarations& stage) {
  std::vector<bool> is_given;
  is_given.reserve(stage.buffers.size());
  for (const Buffer& buffer : stage.buffers)
    is_given.push_back(buffer.storage == Storage::Input || buffer.storage == Storage::Constant || buffer.is_version ||
                       stage.size_of(buffer.axes) == 0);
  return is_given;
}

std::vector<bool> given_or_initial_buffers(const AnnotatedDeclarations& stage) {
  ensure(stage.axis_facts.size() == stage.extents.size() && stage.buffer_facts.size() == stage.buffers.size(),
         "an axis or a buffer has no facts");
  std::vector<bool> is_given = given_buffers(stage);
  for (Id id = 0; id < is_given.size(); ++id) is_given[id] = is_given[id] || stage.buffer_facts[id].initial;
  return is_given;
}

// Interval analysis: the least and the greatest value.
std::pair<std::int64_t, std::int64_t> verified_bounds(const Declarations& stage, const Affine& index,
                                                      InScope in_scope) {
  std::pair bounds(index.constant, index.constant);
  for (const auto [axis, factor] : index.terms) {
    verify_axis(stage, axis);
    ensure(in_scope(axis), "i{} is not in scope", axis);
    (factor < 0 ? bounds.first : bounds.second) += factor * (stage.extent(axis) - 1);
  }
  return bounds;
}

// With the dynamic terms at 0. The access takes `count` elements in a row.
void verify_address(const Declarations& stage, const Address& address, InScope in_scope, std::int64_t count = 1) {
  ensure(address.buffer < stage.buffers.size(), "b{} is not declared", address.buffer);
  const Buffer& buffer = stage.buffers[address.buffer];
  ensure(address.index.size() == buffer.axes.size(), "b{} is indexed with the wrong rank", address.buffer);
  for (std::int64_t dim = 0; dim < rank_of(buffer.axes); ++dim) {
    const auto [low, high] = verified_bounds(stage, address.index[dim], in_scope);
    const bool is_window = buffer.window && buffer.window->dim == dim;
    ensure(count == 0 || is_window || (low >= 0 && high + count <= stage.extent(buffer.axes[dim])),
           "dim {} of b{} is indexed out of bounds, from {} to {}", dim, address.buffer, low, high + count - 1);
  }
}

const TypedCheck& verified_check(const Declarations& stage, Id id, std::size_t site, InScope in_scope) {
  ensure(site < stage.check_sites.size() && std::cmp_less(stage.check_sites[site].check, stage.checks.size()),
         "%{} belongs to no check", id);
  const TypedCheck& check = stage.checks[stage.check_sites[site].check];
  const auto [low, high] = verified_bounds(stage, stage.check_sites[site].element, in_scope);
  ensure(low >= 0 && high < numel_of(check.shape), "%{} names an element that its check lacks", id);
  return check;
}

// `earlier` gives the instructions before this one.
void verify_instruction(const Declarations& stage, Id id, const Instruction& instruction,
                        FunctionRef<const Instruction*(Id)> earlier, InScope in_scope) {
  std::array<std::optional<DType>, 4> given;
  for (std::size_t k = 0; k < given.size(); ++k) {
    const Id operand = instruction.operands[k];
    if (operand == no_id) continue;
    ensure(operand < id && !earlier(operand)->has_effect(), "%{} uses %{}, which is not an earlier value", id, operand);
    given[k] = earlier(operand)->dtype;
  }
  const DType own = instruction.dtype;
  const DType source = given[0].value_or(own);
  DType result = own;
  std::array<std::optional<DType>, 4> wanted;
  switch (instruction.opcode) {
    case Opcode::Constant: break;
    case Opcode::Position:
      verified_bounds(stage, Affine::of(static_cast<Axis>(instruction.payload)), in_scope);
      result = int64;
      break;
    case Opcode::Accumulate: wanted[3] = given[3] ? std::optional(own) : none; [[fallthrough]];
    case Opcode::Store: wanted[2] = own; [[fallthrough]];
    case Opcode::Load:
      ensure(instruction.payload < stage.addresses.size(), "%{} has no address", id);
      verify_address(stage, stage.address_of(instruction), in_scope);
      for (const std::size_t k : {0, 1})
        if (stage.address_of(instruction).dynamic[k].factor != 0) wanted[k] = int64;
      result = stage.buffers[stage.address_of(instruction).buffer].dtype;
      break;
    case Opcode::Carry:
    case Opcode::Unary: wanted = {own}; break;
    case Opcode::Binary: wanted = {own, own}; break;
    case Opcode::Compare: wanted = {source, source}, result = boolean; break;
    case Opcode::Select: wanted = {boolean, own, own}; break;
    case Opcode::Convert: wanted = {source}; break;
    case Opcode::Reinterpret:
      result = source == int64 ? float64 : int64;
      wanted = {source == int64 ? int64 : float64};
      break;
    case Opcode::MultiplyAdd: wanted = {own, own, own}; break;
    case Opcode::Check: {
      const TypedCheck& check = verified_check(stage, id, instruction.payload, in_scope);
      wanted = {boolean};
      for (std::size_t k = 0; k < check.dtypes.size(); ++k) wanted.at(k + 1) = check.dtypes[k];
    }
  }
  ensure(given == wanted && own == result, "%{} has the wrong dtype or operands", id);
}

void verify_inner_loop(const Declarations& stage, const Nest& nest) {
  const std::vector<Id> carries = carries_in(nest.code);
  if (!nest.inner) return ensure(carries.empty(), "a nest has a carry but no inner loop");
  const auto [step, first, last, condition, guarding_checks] = *nest.inner;
  verify_axis(stage, step);
  ensure(first < last && last <= nest.code.size() && guarding_checks <= stage.checks.size(),
         "an inner loop is out of range");
  const auto is_carry = [&](Id id) { return std::ranges::binary_search(carries, id); };
  for (const Id id : carries) {
    const Instruction& carry = nest.code[id];
    ensure(nest.repeats(id) && id < first + carries.size() && carry.operands[0] < first,
           "the carry %{} does not start its loop", id);
    ensure(
        carry.payload < last && !nest.code[carry.payload].has_effect() && nest.code[carry.payload].dtype == carry.dtype,
        "the carry %{} has no next value of its dtype", id);
  }
  ensure(condition == no_id || (is_carry(condition) && nest.code[condition].dtype == boolean),
         "the condition of an inner loop is not a bool carry");
  const bool has_mask = condition != no_id && !axes_of_each(stage, nest)[condition].empty();
  for (Id id = 0; id < nest.code.size(); ++id) {
    const Instruction& instruction = nest.code[id];
    const bool stores = instruction.opcode == Opcode::Store;
    if (id >= last) ensure(stores && is_carry(instruction.operands[2]), "%{} follows a loop, and stores no carry", id);
    else if (instruction.has_effect())
      ensure(id >= first && !has_mask && (stores || (instruction.opcode == Opcode::Check && nest.loops.empty())),
             "%{} has an effect that its loop does not allow", id);
  }
}

void verify_write(const Declarations& stage, Id buffer) {
  const Storage storage = stage.buffers[buffer].storage;
  ensure(storage != Storage::Input && storage != Storage::Constant, "b{} is written, but is read-only", buffer);
}

void verify_outputs(const Declarations& stage, const std::vector<bool>& is_written) {
  for (Id id = 0; id < stage.buffers.size(); ++id)
    ensure(stage.buffers[id].storage != Storage::Output || is_written[id], "the output b{} is never written", id);
}

class FlowVerifier {
 public:
  explicit FlowVerifier(const Flow& flow) : flow_(flow), is_written_(given_or_initial_buffers(flow)) {}

  void run() {
    for (Id id = 0; id < flow_.items.size(); ++id) {
      const Item& item = flow_.items[id];
      ensure(item.scope < flow_.scopes.size(), "%{} is in no scope", id);
      const Id owner = flow_.scopes[item.scope].owner;
      ensure(item.scope == 0 || (owner > id && owner < flow_.items.size() && flow_.items[owner].scope < item.scope),
             "%{} is in a scope that no later item holds", id);
    }
    for (Id id = 0; id < flow_.items.size(); ++id) verify_item(id, flow_.items[id]);
    for (const Id buffer : read_) ensure(is_written_[buffer], "b{} is read but never written", buffer);
    verify_outputs(flow_, is_written_);
    for (const Id id : flow_.effects)
      ensure(id < flow_.items.size() && !flow_.items[id].is_value(), "the effect %{} has none", id);
    for (const auto& [first, second] : flow_.orders)
      ensure(first < second && second < flow_.items.size() && flow_.items[first].scope == flow_.items[second].scope,
             "%{} cannot be ordered before %{}", first, second);
  }

 private:
  bool encloses(Id outer, Id scope) const {
    while (scope > outer) scope = flow_.items[flow_.scopes[scope].owner].scope;
    return scope == outer;
  }

  void note_access(Id id, std::uint64_t address, bool writes) {
    const Id buffer = flow_.addresses[address].buffer;
    ensure(encloses(flow_.buffer_facts[buffer].scope, flow_.items[id].scope), "%{} is outside the scope of b{}", id,
           buffer);
    if (writes) verify_write(flow_, buffer), is_written_[buffer] = true;
    else read_.push_back(buffer);
  }

  void verify_item(Id id, const Item& item) {
    ensure(std::ranges::adjacent_find(item.axes, std::greater_equal()) == item.axes.end(),
           "the axes of %{} are not a set", id);
    if (item.compound != no_id) return verify_compound(id, item);
    ensure(item.instruction.opcode != Opcode::Carry, "%{} is a carry outside a nest", id);
    const auto in_scope = [&](Axis axis) {
      const Id binder = flow_.axis_facts[axis].binder;
      return binder == no_id ? contains(item.axes, axis) : encloses(binder, item.scope);
    };
    const auto earlier = [&](Id operand) { return &flow_.items[operand].instruction; };
    verify_instruction(flow_, id, item.instruction, earlier, in_scope);
    if (item.instruction.writes()) note_access(id, item.instruction.payload, true);
    for (const Id operand : item.instruction.operands) {
      if (operand == no_id) continue;
      const Item& source = flow_.items[operand];
      ensure(source.is_value() && encloses(source.scope, item.scope), "%{} does not dominate %{}", operand, id);
      ensure(without(source.axes, item.axes).empty(), "%{} lacks an axis of its operand %{}", id, operand);
      // Lowering also makes loads that only name a place to write to.
      if (source.instruction.opcode == Opcode::Load) note_access(operand, source.instruction.payload, false);
    }
  }

  // The step's addresses are verified once it is in a schedule, and must be those that the compound lists.
  void verify_compound(Id id, const Item& item) {
    ensure(item.compound < flow_.compounds.size(), "%{} has no step", id);
    const Compound& compound = flow_.compounds[item.compound];
    const auto is_held = [&](Id scope) { return scope < flow_.scopes.size() && flow_.scopes[scope].owner == id; };
    ensure(compound.scopes.size() <= blocks_of(compound.step).size() && std::ranges::all_of(compound.scopes, is_held),
           "%{} does not hold its scopes", id);
    for_each_own_access(flow_, compound.step, [&](const Address& address, Use use) {
      const std::vector<Id>& listed = use == Use::Read ? compound.reads : compound.writes;
      const auto found = std::ranges::find_if(listed, [&](Id each) { return flow_.addresses.at(each) == address; });
      ensure(found != listed.end(), "%{} does not list its access to b{}", id, address.buffer);
      note_access(id, *found, use != Use::Read);
    });
  }

  const Flow& flow_;
  std::vector<bool> is_written_;
  std::vector<Id> read_;
};

// Definite assignment analysis, and the rules of each kind of step.
class StepVerifier {
 public:
  StepVerifier(const Declarations& stage, std::vector<bool> is_given)
      : stage_(stage),
        is_written_(std::move(is_given)),
        is_read_(is_written_.size()),
        written_in_(is_read_.size()),
        version_(is_read_.size()) {}

  void run(const Block& steps) {
    visit(steps);
    verify_outputs(stage_, is_written_);
  }

  void operator()(const Nest& nest) {
    const ScopedValue inside(bound_, with_bound(nest.loops));
    ensure(nest.lanes ? contains(nest.loops, *nest.lanes) && nest.width > 0 : nest.width == 1,
           "a nest has lanes that are none of its loops");
    const auto earlier = [&](Id operand) { return &nest.code[operand]; };
    for (Id id = 0; id < nest.code.size(); ++id) {
      const ScopedValue in_step(bound_, bound_at(nest, id));
      verify_instruction(stage_, id, nest.code[id], earlier, [&](Axis axis) { return contains(bound_, axis); });
      if (nest.code[id].opcode == Opcode::Load) access(stage_.address_of(nest.code[id]), Use::Read);
    }
    verify_inner_loop(stage_, nest);
    for (Id id = 0; id < nest.code.size(); ++id) {
      if (!nest.code[id].writes()) continue;
      const ScopedValue in_step(bound_, bound_at(nest, id));
      const Address& address = stage_.address_of(nest.code[id]);
      const bool stores = nest.code[id].opcode == Opcode::Store;
      ensure(!stores || address.dynamic[0].factor != 0 || without(nest.loops, address.axes()).empty(),
             "an element of b{} is stored more than once", address.buffer);
      access(address, stores || nest.overwrites(id) ? Use::Store : Use::Accumulate);
    }
    for (const auto& [id, address] : nest.compensations) {
      ensure(id < nest.code.size() && is_floating_sum(nest.code[id]), "%{} is compensated, but is no sum", id);
      access(address, Use::Accumulate);
    }
  }

  void operator()(const Product& product) {
    const ScopedValue inside(bound_, with_bound(product.axes));
    access(product.a, Use::Read);
    access(product.b, Use::Read);
    access(product.c, product.accumulates ? Use::Accumulate : Use::Store);
  }

  void operator()(const Call& call) {
    const TypeList results = result_types(call.primitive, call.operand_types);
    ensure(call.operands.size() == call.operand_types.size() && call.results.size() == results.size(),
           "a call has the wrong number of operands or results");
    for (std::size_t i = 0; i < call.operands.size(); ++i)
      access(call.operands[i], Use::Read, numel_of(call.operand_types[i].shape));
    for (std::size_t i = 0; i < results.size(); ++i) access(call.results[i], Use::Store, numel_of(results[i].shape));
  }

  // What only one side writes has no contents afterwards. A checkpoint is a branch of one side, which is always taken.
  void operator()(const Branch& branch) {
    access(branch.condition, Use::Read);
    if (branch.if_false.empty()) return visit(branch.if_true);
    const auto written_by = [&](const Block& side) {
      const ScopedValue afresh(newly_written_, {});
      visit(side);
      for (const Id buffer : newly_written_) is_written_[buffer] = false;
      std::ranges::sort(newly_written_);
      return newly_written_;
    };
    const std::vector<Id> if_true = written_by(branch.if_true);
    for (const Id buffer : written_by(branch.if_false))
      if (std::ranges::binary_search(if_true, buffer)) note_written(buffer);
  }

  void operator()(const Loop& loop) {
    if (loop.final_parity) access(*loop.final_parity, Use::Store);
    const ScopedValue inside(bound_, with_bound({loop.step, loop.parity}));
    if (loop.condition) access(*loop.condition, Use::Read);
    visit(loop.body);
  }

  void operator()(const Tiles& tiles) {
    verify_axis(stage_, tiles.axis);
    ensure(tiles_ == nullptr, "tiles are nested");
    ensure(tiles.grain > 0 && tiles.size > 0 && tiles.size % tiles.grain == 0, "a tile does not hold whole grains");
    visit(tiles.start);
    tiles_ = &tiles;
    visit(tiles.body);
    tiles_ = nullptr;
    visit(tiles.finish);
  }

 private:
  void visit(const Block& block) {
    for (const Step& step : block) std::visit(*this, step.what);
  }

  Axes with_bound(const Axes& loops) const {
    ensure(tiles_ == nullptr || contains(loops, tiles_->axis), "a step in tiles does not loop over their axis");
    Axes all = bound_;
    for (const Axis axis : loops) {
      verify_axis(stage_, axis);
      ensure(!contains(all, axis), "i{} is bound twice", axis);
      all.push_back(axis);
    }
    return all;
  }

  Axes bound_at(const Nest& nest, Id id) const {
    return nest.repeats(id) ? joined(bound_, Axes{nest.inner->step}) : bound_;
  }

  void note_written(Id buffer) {
    if (!is_written_[buffer]) newly_written_.push_back(buffer);
    is_written_[buffer] = true;
  }

  void access(const Address& address, Use use, std::int64_t count = 1) {
    verify_address(stage_, address, [&](Axis axis) { return contains(bound_, axis); }, count);
    const Id id = address.buffer;
    const Buffer& buffer = stage_.buffers[id];
    ensure(use == Use::Store || is_written_[id], "b{} is read before it is written", id);
    ensure(!buffer.is_version || is_written_[buffer.allocation], "b{} is a version of a buffer with no contents", id);
    ensure(id >= version_[buffer.allocation], "b{} is used after it is updated in place", id);
    if (buffer.is_version) version_[buffer.allocation] = id;
    if (const std::optional<Window>& window = buffer.window)
      ensure(tiles_ != nullptr && window->origin == tiles_->origin && address.index[window->dim].is(tiles_->axis) &&
                 stage_.extent(buffer.axes[window->dim]) >= tiles_->size,
             "b{} is used outside the tile that it holds", id);
    const bool crosses_tiles = tiles_ != nullptr && !dim_along(address, tiles_->axis);
    if (use == Use::Read) {
      ensure(!crosses_tiles || written_in_[id] != tiles_, "a tile reads what other tiles write to b{}", id);
      is_read_[id] = true;
      return;
    }
    verify_write(stage_, id);
    ensure(!is_read_[id], "b{} is written after it is read", id);
    ensure(use == Use::Store || !crosses_tiles || !tiles_->is_parallel || buffer.storage == Storage::Local,
           "threads race to add to b{}", id);
    note_written(id);
    written_in_[id] = tiles_;
  }

  const Declarations& stage_;
  // By buffer:
  std::vector<bool> is_written_, is_read_;
  std::vector<const Tiles*> written_in_;
  std::vector<Id> version_;  // The last that was used.

  std::vector<Id> newly_written_;  // In the present side of a branch.
  Axes bound_;
  const Tiles* tiles_ = nullptr;
};

// Finds live ranges from the accesses alone, so as not to share the memory planner's assumptions.
class MemoryVerifier {
 public:
  explicit MemoryVerifier(const Program& program) : program_(program) {}

  void run() {
    visit(program_.steps);

    std::vector<std::tuple<std::size_t, bool, Id>> events;
    for (auto& [id, range] : ranges_) {
      // A value that enters or leaves a loop must last through all of its trips.
      for (Id loop = loop_at_[range.first]; loops_[loop].last < range.last; loop = loops_[loop].outer)
        range.first = loops_[loop].first;
      for (Id loop = loop_at_[range.last]; loops_[loop].first > range.first; loop = loops_[loop].outer)
        range.last = loops_[loop].last;
      events.emplace_back(range.first, false, id);
      events.emplace_back(range.last, true, id);
    }
    std::ranges::sort(events);
    for (const auto& [time, ends, id] : events) ends ? release(id) : occupy(id);
  }

 private:
  // In steps, counted in the order they are written.
  struct Interval {
    std::size_t first, last;
    Id outer = 0;  // For a loop, the one around it.
  };

  void tick() { loop_at_.push_back(loop_); }
  std::size_t now() const { return loop_at_.size() - 1; }

  void touch(Id id) {
    const Buffer& buffer = program_.buffers[id];
    const Buffer& allocation = program_.buffers[buffer.allocation];
    ensure(buffer.is_laid_out(), "b{} is not laid out", id);
    ensure(buffer.start == allocation.start && buffer.strides == allocation.strides,
           "b{} is not where the buffer that it aliases is", id);
    ranges_.try_emplace(buffer.allocation, Interval{now(), now()}).first->second.last = now();
  }

  void visit(const Block& block) {
    for (const Step& step : block) {
      const auto* tiles = std::get_if<Tiles>(&step.what);
      const bool is_loop = std::holds_alternative<Loop>(step.what);
      // A loop tests its condition throughout, and threads are at different steps of their tiles.
      const auto touch_own = [&] {
        tick();
        for_each_own_access(program_, step, [&](const Address& address, Use) { touch(address.buffer); });
        if (tiles == nullptr || !tiles->is_parallel) return;
        for_each_access(program_, tiles->body, [&](const Address& address, Use) {
          if (program_.buffers[address.buffer].storage == Storage::Shared) touch(address.buffer);
        });
      };
      touch_own();
      for (const Block* inner : blocks_of(step))
        is_loop || (tiles != nullptr && inner == &tiles->body) ? visit_loop(*inner) : visit(*inner);
      if (is_loop || tiles != nullptr) touch_own();
    }
  }

  void visit_loop(const Block& body) {
    loops_.push_back({now() + 1, 0, loop_});
    const ScopedValue inside(loop_, static_cast<Id>(loops_.size() - 1));
    visit(body);
    loops_[loop_].last = now();
  }

  std::pair<Storage, std::int64_t> start_of(Id id) const {
    const Buffer& buffer = program_.buffers[id];
    return {buffer.storage, buffer.start.constant * element_bytes(buffer.dtype)};
  }

  void occupy(Id id) {
    const Buffer& buffer = program_.buffers[id];
    const std::int64_t span = verified_span(program_, id);
    if (buffer.storage == Storage::Constant)
      ensure(buffer.slot < program_.constants.size() && span <= program_.constants[buffer.slot].numel(),
             "b{} lies outside its constant", id);
    if (span == 0 || (buffer.storage != Storage::Shared && buffer.storage != Storage::Local)) return;
    const auto [storage, start] = start_of(id);
    const std::int64_t end = start + span * element_bytes(buffer.dtype);
    ensure(start >= 0 &&
               std::cmp_less_equal(end, storage == Storage::Shared ? program_.shared_bytes : program_.local_bytes),
           "b{} lies outside the workspace", id);
    // The live buffers are disjoint, so only the last that starts before this one ends could reach into it.
    if (const auto after = live_.lower_bound({storage, end}); after != live_.begin()) {
      const auto& [its_start, other] = *std::prev(after);
      ensure(its_start.first != storage || other.end <= start, "b{} and b{} overlap while both are live", other.id, id);
    }
    live_[{storage, start}] = {id, end};
  }

  void release(Id id) {
    if (const auto found = live_.find(start_of(id)); found != live_.end() && found->second.id == id) live_.erase(found);
  }

  struct Occupant {
    Id id;
    std::int64_t end;
  };

  const Program& program_;
  std::map<Id, Interval> ranges_;               // By allocation.
  std::vector<Interval> loops_{{0, SIZE_MAX}};  // The first is the whole program.
  std::vector<Id> loop_at_{0};                  // The innermost, by step.
  Id loop_ = 0;
  std::map<std::pair<Storage, std::int64_t>, Occupant> live_;  // By their first bytes.
};

}  // namespace

void verify(const Flow& flow) {
  verify_buffers(flow);
  FlowVerifier(flow).run();
}

void verify(const Schedule& schedule) {
  verify_buffers(schedule);
  StepVerifier(schedule, given_or_initial_buffers(schedule)).run(schedule.steps);
}

void verify(const Program& program) {
  verify_buffers(program);
  StepVerifier(program, given_buffers(program)).run(program.steps);
  MemoryVerifier(program).run();
}

}  // namespace lamina::detail::compiler
