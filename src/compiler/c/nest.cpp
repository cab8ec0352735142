// The loop that has the lanes goes a strip at a time. Inside it, what varies along them is in loops over the strip.
#include "src/compiler/c/nest.hpp"

#include <bit>

#include "src/compiler/c/expressions.hpp"
#include "src/compiler/c/fission.hpp"
#include "src/compiler/ir/summation.hpp"
#include "src/core/lists.hpp"

namespace lamina::detail::compiler::c {
namespace {

// A longer strip spreads the cost of its loops, but overlaps less of its stores with the next one's arithmetic.
constexpr std::int64_t min_strip = 8, max_strip = 32, strip_bytes = 4 << 10;

constexpr std::int64_t prefetched_records = 16, min_prefetched_bytes = 1 << 20;

using Ids = std::vector<Id>;

class NestPrinter {
 public:
  NestPrinter(Statements& out, const Nest& nest, const Tiles* tiles)
      : out_(out), program_(out.program), nest_(nest), tiles_(tiles) {
    const std::int64_t extent = nest.lanes ? program_.extent(*nest.lanes) : 1;
    const auto whole_vectors = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(extent)));
    pads_ = extent < min_strip && extent != whole_vectors && !is_tiled(*nest.lanes);
    placed_ = place_instructions(program_, nest, pads_);
    if (!nest.lanes) return;
    lane_depth_ = std::ranges::find(nest.loops, *nest.lanes) - nest.loops.begin();
    const std::int64_t lane_bytes = std::int64_t{sizeof(double)} * std::ranges::count(placed_, true, &Placed::is_kept);
    while (strip_ > min_strip && strip_ * lane_bytes > strip_bytes) strip_ /= 2;
    if (is_tiled(*nest.lanes)) strip_ = std::min(strip_, tiles->size);
    else if (extent < 2 * strip_) strip_ = extent;
    const bool has_whole_strips = extent % strip_ == 0 && (!is_tiled(*nest.lanes) || tiles->size % strip_ == 0);
    lane_count_ = has_whole_strips ? std::to_string(strip_) : "lanes";
    room_ = pads_ ? whole_vectors : strip_;
    if (std::ranges::count(nest.code, float64, &Instruction::dtype) == 0) mask_type_ = "int32_t";
  }

  // In one struct, so that one register points to them all.
  void declare_lanes() {
    if (std::ranges::none_of(placed_, &Placed::is_kept)) return;
    out_.open("struct {{");
    for (Id id = 0; id < placed_.size(); ++id)
      if (placed_[id].is_kept)
        out_.line("{} {}[{}];", nest_.code[id].dtype == boolean ? mask_type_ : type_of(id), value_name(id), room_);
    out_.close(pads_ ? "} kept = {0};" : "} kept;");
  }

  // An Accumulate whose address is known outside the innermost loop runs in a variable, with an element for each lane.
  void print_from(std::size_t depth) {
    print_section({depth});
    Ids accumulators;
    for (Id id = 0; id < nest_.code.size(); ++id)
      if (has_variable(id) && placed_[id].known_at == depth) accumulators.push_back(id);
    if (depth == nest_.loops.size()) {
      if (nest_.inner) print_inner_loop(*nest_.inner);
      return;
    }
    for (const Id id : accumulators) {
      declare_sum(id, value_name(id));
      for_lanes_of_sum([&](std::string_view lane) { out_.line("{}{} = {};", value_name(id), lane, identity(id)); });
    }
    const Axis axis = nest_.loops[depth];
    const std::string first = is_tiled(axis) ? axis_name(tiles_->origin) : "0";
    const std::string last = is_tiled(axis) ? first + "_end" : text("{}", program_.extents[axis]);
    print_loop(depth, first, last, trip_count({axis}, program_, nest_, tiles_));
    for (const Id id : accumulators) store_sum(id);
  }

 private:
  bool is_tiled(Axis axis) const { return tiles_ != nullptr && tiles_->axis == axis; }
  bool has_variable(Id id) const {
    return nest_.code[id].opcode == Opcode::Accumulate && placed_[id].known_at < nest_.loops.size();
  }
  std::string_view type_of(Id id) const { return type_name(nest_.code[id].dtype); }
  BinaryFn combiner_of(Id id) const { return static_cast<BinaryFn>(nest_.code[id].function); }
  std::string identity(Id id) const {
    return literal(identity_bits(combiner_of(id), nest_.code[id].dtype), nest_.code[id].dtype);
  }

  // Cascade summation: a loop of at most `trips` goes in blocks, each summed apart, if its sums would get too long.
  void print_loop(std::size_t depth, const std::string& first, const std::string& last, std::int64_t trips) {
    Ids sums;
    for (Id id = 0; id < nest_.code.size(); ++id)
      if (is_floating_sum(nest_.code[id]) && placed_[id].known_at <= depth) sums.push_back(id);
    const Axes inner = sublist(nest_.loops, static_cast<std::int64_t>(depth) + 1);
    const std::int64_t part = trips_per_block(trips, trip_count(inner, program_, nest_, tiles_));
    const std::string axis = axis_name(nest_.loops[depth]);
    if (sums.empty() || part == trips) {
      if (depth == lane_depth_) open_strips(first, last);
      else out_.open("for (int64_t {0} = {1}; {0} < {2}; ++{0}) {{", axis, first, last);
      print_from(depth + 1);
      return out_.close();
    }
    const std::string start = text("{}_by_{}", axis, part);
    const auto before = [&](Id id) { return text("{}_before_{}", value_name(id), start); };
    out_.open_parts(start, first, last, depth == lane_depth_ ? round_up(part * nest_.width, strip_) : part);
    for (const Id id : sums) {
      declare_sum(id, before(id));
      for_lanes_of_sum(
          [&](std::string_view lane) { out_.line("{0}{2} = {1}{2}, {1}{2} = 0;", before(id), value_name(id), lane); });
    }
    print_loop(depth, start, start + "_end", part);
    for (const Id id : sums)
      for_lanes_of_sum(
          [&](std::string_view lane) { out_.line("{0}{2} += {1}{2};", value_name(id), before(id), lane); });
    out_.close();
  }

  void open_strips(const std::string& first, const std::string& last) {
    out_.open("for (int64_t strip = {}; strip < {}; strip += {}) {{", first, last, strip_);
    if (lane_count_ == "lanes") out_.line("const int64_t lanes = {0} - strip < {1} ? {0} - strip : {1};", last, strip_);
  }

  // A loop over the strip, with those of these values that have arrays.
  void open_lanes(const Ids& imported, bool are_independent = false) {
    if (are_independent) out_.line("LAMINA_C_INDEPENDENT");
    out_.open("for (int64_t lane = 0; lane < {}; ++lane) {{",
              are_independent && pads_ ? std::to_string(room_) : lane_count_);
    out_.line("const int64_t {0} = strip + lane; (void){0};", axis_name(*nest_.lanes));
    for (const Id id : std::set(imported.begin(), imported.end()))
      if (id != no_id && placed_[id].is_kept)
        out_.line("const {0} {1} = kept.{1}[lane]{2};", type_of(id), value_name(id),
                  nest_.code[id].dtype == boolean ? " != 0" : "");
  }

  void print_section(Section section) {
    std::map<int, Ids> stages;
    for (Id id = 0; id < nest_.code.size(); ++id) {
      const Placed& own = placed_[id];
      if (!own.is_live || own.section != section || nest_.code[id].opcode == Opcode::Carry) continue;
      if (!own.varies) print_instruction(id);
      else stages[own.stage].push_back(id);
    }
    for (const auto& [stage, ids] : stages) {
      Ids imported;
      for (const Id id : ids)
        for (const Id operand : std::span(nest_.code[id].operands).subspan(has_variable(id) ? 2 : 0))
          if (!std::ranges::binary_search(ids, operand) || nest_.code[operand].opcode == Opcode::Carry)
            imported.push_back(operand);
      Ids usual;
      std::ranges::copy_if(ids, std::back_inserter(usual),
                           [&](Id id) { return !function_with_usual_form(nest_.code[id]).empty(); });
      const std::string unusual = usual.empty() ? "" : text("unusual{}", usual[0]);
      if (!usual.empty()) out_.line("{} {} = 0;", mask_type_, unusual);
      open_lanes(imported, stage % 2 == 1);
      for (const Id id : ids) {
        print_instruction(id);
        if (placed_[id].is_kept) out_.line("kept.{0}[lane] = {0};", value_name(id));
      }
      for (const Id id : usual) out_.line("{} |= !{};", unusual, is_usual(id));
      out_.close();
      if (!usual.empty()) print_unusual_lanes(unusual, usual);
    }
  }

  std::string is_usual(Id id) const {
    return text("lm_is_usual_{}({})", function_with_usual_form(nest_.code[id]), value_name(nest_.code[id].operands[0]));
  }

  void print_unusual_lanes(const std::string& any, const Ids& ids) {
    out_.open("if ({}) {{", any);
    open_lanes(list_of<Ids>(ids, [&](Id id) { return nest_.code[id].operands[0]; }));
    for (const Id id : ids)
      out_.line("if (!{}) kept.{}[lane] = {};", is_usual(id), value_name(id), expression(nest_.code, id));
    out_.close();
    out_.close();
  }

  // A value must round in the same way in every nest, be it in lanes or not.
  std::string value_of(Id id) {
    const Instruction& instruction = nest_.code[id];
    if (instruction.opcode == Opcode::Load) return out_.element(instruction);
    const auto name = [&](std::size_t k) { return value_name(instruction.operands.at(k)); };
    if (const std::string_view function = function_with_usual_form(instruction); !function.empty()) {
      const std::string usual = text("({})lm_usual_{}({})", type_of(id), function, name(0));
      return placed_[id].varies ? usual : text("{} ? {} : {}", is_usual(id), usual, expression(nest_.code, id));
    }
    if (instruction.opcode == Opcode::Select && placed_[id].varies && is_floating(instruction.dtype))
      return text("lm_choose{}({}, {}, {})", traits_of(instruction.dtype).c_suffix, name(0), name(1), name(2));
    if (instruction.opcode != Opcode::MultiplyAdd || (instruction.function & rounds_once) != 0)
      return expression(nest_.code, id);
    const auto sign = [&](std::uint8_t flag) { return (instruction.function & flag) != 0 ? "-" : ""; };
    return multiply_add(id, sign(negates_product) + name(0), name(1), sign(negates_addend) + name(2));
  }

  std::string multiply_add(Id id, const std::string& a, const std::string& b, const std::string& c) const {
    return text("lm_multiply_add{}({}, {}, {})", traits_of(nest_.code[id].dtype).c_suffix, a, b, c);
  }

  void print_instruction(Id id) {
    const Instruction& instruction = nest_.code[id];
    if (instruction.opcode == Opcode::Check)
      return out_.line("if (!{0} && failed_check > {1}) failed_check = {1};", value_name(instruction.operands[0]),
                       program_.check_sites[instruction.payload].check);
    if (!instruction.writes()) return out_.line("const {} {} = {};", type_of(id), value_name(id), value_of(id));
    const std::string value = value_name(instruction.operands[2]);
    if (instruction.opcode == Opcode::Store) return print_store(id);
    const Id factor = instruction.operands[3];
    const std::string term =
        factor == no_id ? value : text("({})", binary(BinaryFn::Mul, instruction.dtype, value, value_name(factor)));
    if (!has_variable(id)) return combine_in_memory(id, term);
    const std::string sum = value_name(id) + (nest_.lanes ? "[lane]" : "");
    if (factor != no_id && is_floating_sum(instruction))
      out_.line("{} = {};", sum, multiply_add(id, value, value_name(factor), sum));
    else combine(id, sum, term);
  }

  // Records that are stored field by field come in bursts, which would wait for memory.
  void print_store(Id id) {
    const Instruction& store = nest_.code[id];
    out_.line("{} = {};", out_.element(store), value_name(store.operands[2]));
    if (!nest_.lanes || store.operands[0] != no_id) return;
    const Location place = program_.locate(store);
    const std::int64_t bytes = element_bytes(store.dtype);
    const std::int64_t record = place.offset.factor_of(*nest_.lanes) * bytes;
    if (place.storage == Storage::Output && record > bytes && place.offset.constant * bytes % 64 == 0 &&
        record * program_.extent(*nest_.lanes) >= min_prefetched_bytes)
      out_.line("LAMINA_C_PREFETCH({}, {});", out_.element(store), prefetched_records * record);
  }

  void declare_sum(Id id, const std::string& name) {
    out_.line("{} {}{};", type_of(id), name, nest_.lanes ? text("[{}]", room_) : "");
  }
  void for_lanes_of_sum(FunctionRef<void(std::string_view)> print) {
    if (!nest_.lanes) return print("");
    out_.open("for (int64_t lane = 0; lane < {}; ++lane) {{", room_);
    print("[lane]");
    out_.close();
  }

  void store_sum(Id id) {
    const Instruction& sum = nest_.code[id];
    if (!nest_.lanes) return combine_in_memory(id, value_name(id));
    const auto varies = [&](Id operand) { return operand != no_id && placed_[operand].varies; };
    if (contains(program_.address_of(sum).axes(), *nest_.lanes) || varies(sum.operands[0]) || varies(sum.operands[1])) {
      open_lanes({sum.operands[0], sum.operands[1]});
      combine_in_memory(id, value_name(id) + "[lane]");
      return out_.close();
    }
    out_.open("for (int64_t lane = 1; lane < {}; ++lane) {{", strip_);
    combine(id, value_name(id) + "[0]", value_name(id) + "[lane]");
    out_.close();
    combine_in_memory(id, value_name(id) + "[0]");
  }

  void combine(Id id, const std::string& place, const std::string& value) {
    out_.line("{} = {};", place, binary(combiner_of(id), nest_.code[id].dtype, place, value));
  }

  // In Kahan's summation, a sum that is not finite has no excess, or an infinity would turn into NaN.
  void combine_in_memory(Id id, const std::string& value) {
    const std::string place = out_.element(nest_.code[id]);
    if (nest_.overwrites(id)) out_.line("{} = {};", place, identity(id));
    if (!nest_.compensations.contains(id)) return combine(id, place, value);
    const std::string kept = out_.element(nest_.compensations.at(id));
    out_.open("{{");
    out_.line("const {} corrected = {} - {};", type_of(id), value, kept);
    out_.line("const {} after = {} + corrected;", type_of(id), place);
    out_.line("const {} excess = (after - {}) - corrected;", type_of(id), place);
    out_.line("{} = after;", place);
    out_.line("{} = isfinite(excess) ? excess : 0;", kept);
    out_.close();
  }

  void print_inner_loop(const InnerLoop& loop) {
    const std::string guard = loop.guarding_checks > 0 ? text("failed_check >= {}", loop.guarding_checks) : "";
    if (nest_.lanes) {
      print_steps_in_lanes(loop, guard);
    } else {
      const std::vector<std::string> head = inner_loop_head(program_, nest_, guard);
      for (const std::string& each : std::span(head).first(head.size() - 1)) out_.line("{}", each);
      out_.open("{}", head.back());
      print_section({nest_.loops.size(), Section::Phase::Steps});
      for (const std::string& each : inner_loop_tail(nest_)) out_.line("{}", each);
      out_.close();
    }
    print_section({nest_.loops.size(), Section::Phase::After});
  }

  // The lanes take steps together for as long as one of them is active.
  void print_steps_in_lanes(const InnerLoop& loop, const std::string& guard) {
    const Ids carries = carries_in(nest_.code);
    const auto assign_carries = [&](const auto& source_of) {
      open_lanes(list_of<Ids>(carries, source_of), true);
      for (const Id id : carries) out_.line("kept.{}[lane] = {};", value_name(id), value_name(source_of(id)));
      out_.close();
    };
    assign_carries([&](Id id) { return nest_.code[id].operands[0]; });
    out_.open("for (int64_t {0} = 0; {0} < {1}{2}; ++{0}) {{", axis_name(loop.step), program_.extent(loop.step),
              guard.empty() ? "" : " && " + guard);
    if (loop.condition != no_id) {
      out_.line("{} is_active = 0;", mask_type_);
      out_.line("for (int64_t lane = 0; lane < {}; ++lane) is_active |= kept.{}[lane];", lane_count_,
                value_name(loop.condition));
      out_.line("if (!is_active) break;");
    }
    print_section({nest_.loops.size(), Section::Phase::Steps});
    assign_carries([&](Id id) { return static_cast<Id>(nest_.code[id].payload); });
    out_.close();
  }

  Statements& out_;
  const Program& program_;
  const Nest& nest_;
  const Tiles* tiles_;
  std::vector<Placed> placed_;
  std::size_t lane_depth_ = SIZE_MAX;
  std::int64_t strip_ = max_strip;
  bool pads_;                               // A loop that is to vectorise has spare lanes, up to a power of 2.
  std::int64_t room_ = 0;                   // In an array of lanes.
  std::string lane_count_;                  // In the present strip.
  std::string_view mask_type_ = "int64_t";  // As wide as the numbers that a kept bool selects.
};

}  // namespace

void print_nest(Statements& out, const Nest& nest, const Tiles* tiles) {
  out.open("{{");
  NestPrinter printer(out, nest, tiles);
  printer.declare_lanes();
  printer.print_from(0);
  out.close();
}

}  // namespace lamina::detail::compiler::c
