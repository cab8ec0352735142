// Each pass of the compiler alone, on small inputs.
#include "src/compiler/compile.hpp"
#include "src/compiler/ir/builder.hpp"
#include "src/compiler/ir/listing.hpp"
#include "src/core/dense.hpp"
#include "tests/compiler/stages.hpp"

namespace lamina::detail::compiler {
namespace {

constexpr Axis rows_axis = Matrices::i;
constexpr Axis columns_axis = Matrices::j;

template <class What>
bool matches(const Instruction& instruction, What what) {
  if constexpr (std::same_as<What, Opcode>) return instruction.opcode == what;
  else return instruction.is(what);
}

template <class What>
std::ptrdiff_t how_many(const Flow& flow, What what) {
  return std::ranges::count_if(
      flow.items, [&](const Item& item) { return item.compound == no_id && matches(item.instruction, what); });
}

template <class What>
std::ptrdiff_t how_many(Schedule schedule, What what) {
  std::ptrdiff_t count = 0;
  for_each_nest(schedule.steps, [&](const Nest& nest, const Tiles*) {
    count += std::ranges::count_if(nest.code, [&](const Instruction& each) { return matches(each, what); });
  });
  return count;
}

Form form_of_input(const UnaryFunction& f, const Shape& shape) {
  const GraphPtr graph = recorded(f, shape);
  return choose_forms(*graph).forms.variables[graph->inputs[0]];
}

Tensor sine(const Tensor& x) { return sin(x); }

}  // namespace

TEST_CASE("choose_forms loops over long dims and unrolls short ones") {
  CHECK(form_of_input(sine, {1000, 3}) == Form{{{1000, 0}}, {{3, unrolled}}});
}

TEST_CASE("choose_forms splits a dim so that a reshape only regroups factors") {
  const auto points = [](const Tensor& x) { return sum(reshape(x, {2000, 3}), 1); };
  CHECK(form_of_input(points, {6000}) == Form{{{2000, 0}, {3, unrolled}}});
}

TEST_CASE("the size of a program does not follow its shapes") {
  const auto instructions = [](const UnaryFunction& f, const Shape& shape) {
    std::size_t count = 0;
    Program program = compile_graph(*recorded(f, shape), avx2);
    for_each_nest(program.steps, [&](const Nest& nest, const Tiles*) { count += nest.code.size(); });
    return count;
  };
  const auto roughness = [](const Tensor& u) {
    Tensor laplacian = -6 * u;
    for (int dim = 0; dim < 3; ++dim) laplacian += roll(u, 1, dim) + roll(u, -1, dim);
    return sum(square(laplacian));
  };
  CHECK(instructions(grad(roughness), {32, 32, 32}) < 200);
  CHECK(instructions([](const Tensor& x) { return argsort(cat({x, -x}, 2), 1); }, {15, 16, 7}) < 3000);
  CHECK(instructions([](const Tensor& x) { return nn::avg_pool2d(tanh(x), 2); }, {64, 6, 28, 28}) < 100);
  // Each of these dims is short and indexed, so only the budget keeps it from being unrolled.
  CHECK(instructions(grad(roughness), {16, 16, 16}) < 4000);
}

TEST_CASE("choose_forms gives no tensor the same axis twice") {
  const GraphPtr graph = recorded([](const Tensor& x) { return unsqueeze(x, 0) - unsqueeze(x, 1); }, {100});
  const Axes axes = axes_of(choose_forms(*graph).forms.variables[graph->outputs[0]]);
  REQUIRE(axes.size() == 2);
  CHECK(axes[0] != axes[1]);
}

TEST_CASE("lower makes views without memory") {
  const Flow flow = verified(lowered([](const Tensor& x) { return cos(transpose(sin(x), 0, 1)); }, {40, 50}));
  CHECK(how_many(flow, Opcode::Store) == 1);
  CHECK(flow.buffers.size() == 2);
}

TEST_CASE("lower stacks a loop's long rows in the output itself") {
  const UnaryFunction f = [](const Tensor& x) {
    const auto step = [](const Tensor& y, const Tensor&) { return std::pair{sin(y), stack({y, y * y})}; };
    return scan(step, x, 30).second;
  };
  CHECK(std::ranges::count(live_flow(f, {40}).buffers, Storage::Output, &Buffer::storage) == 2);
  const Tensor x = linspace(0, 1, 40);
  CHECK(near(jit(f)(x), f(x)));
}

TEST_CASE("lower merges equal instructions that are different nodes") {
  const Flow flow = lowered([](const Tensor& x) { return sin(x[0]) + sin(x)[0]; }, {3});
  CHECK(how_many(flow, UnaryFn::Sin) == 3);
}

TEST_CASE("lower folds the zeros and ones of a constant along an unrolled dim") {
  const Flow flow = live_flow([](const Tensor& x) { return sum(sin(x) * tensor({0.0, 1.0, 0.0})); }, {3});
  CHECK(how_many(flow, UnaryFn::Sin) == 1);
  CHECK(how_many(flow, Opcode::Binary) == 0);
}

TEST_CASE("a structural zero drops out of a sum, and a plain one stays, as -0 + 0 is 0") {
  Flow flow;
  Builder b(flow);
  const Id x = b.load({{flow.add_buffer({float64, {}, Storage::Input}, {})}});
  const Id zero = b.constant(0, float64);
  CHECK(b.add(x, b.multiply(x, zero)) == x);
  CHECK(b.add(x, zero) != x);
}

TEST_CASE("equal small masks are one value, and a sum of what they mask has one select") {
  Flow flow;
  Builder b(flow);
  const Affine lane = Affine::of(flow.add_axis(3, 0));
  const Tensor flags = tensor({1, 0, 1}).to(boolean);
  const Tensor same_flags = tensor({2, 0, 2}).to(boolean);
  const auto masked = [&](const Tensor& mask, UnaryFn fn) {
    return b.select(b.load_view(mask, lane), b.unary(fn, b.convert(b.position(lane), float64)),
                    b.structural_zero(float64));
  };
  const Id difference = b.subtract(masked(flags, UnaryFn::Sin), masked(same_flags, UnaryFn::Cos));
  REQUIRE(b[difference].instruction.opcode == Opcode::Select);
  const Instruction& inner = b[b[difference].instruction.operands[1]].instruction;
  REQUIRE(inner.is(BinaryFn::Sub));
  CHECK(b[inner.operands[0]].instruction.is(UnaryFn::Sin));
  CHECK(b[inner.operands[1]].instruction.is(UnaryFn::Cos));
}

TEST_CASE("eliminate_dead_code keeps what the outputs need") {
  const Flow before = lowered([](const Tensor& x) { return sin(x)[1]; }, {3});
  CHECK(how_many(before, UnaryFn::Sin) == 3);
  const Flow after = verified(eliminate_dead_code(before));
  CHECK(how_many(after, UnaryFn::Sin) == 1);
  CHECK(after.items.size() == 3);
}

TEST_CASE("eliminate_dead_code keeps a check whose op is unused") {
  const auto f = [](const Tensor& x) {
    linalg::cholesky(x);
    return x;
  };
  const Flow flow = verified(live_flow(f, {2, 2}));
  CHECK(!flow.effects.empty());
  CHECK(how_many(flow, Opcode::Compare) > 0);
}

TEST_CASE("contract_multiply_adds contracts only where nothing can magnify the last bit") {
  const auto contracted = [](const UnaryFunction& outer) {
    const auto f = [&](const Tensor& x) { return outer(x[0] * x[1] - x[2]); };
    return verified(contract_multiply_adds(live_flow(f, {3})));
  };
  const Flow smooth = contracted(sine);
  CHECK(how_many(smooth, Opcode::MultiplyAdd) == 1);
  CHECK(how_many(smooth, Opcode::Binary) == 0);
  CHECK(how_many(contracted([](const Tensor& x) { return sqrt(x); }), Opcode::MultiplyAdd) == 0);
}

TEST_CASE("contract_multiply_adds leaves a product that has another use") {
  const auto f = [](const Tensor& x) { return sin(x[0] * x[1] + x[2]) * (x[0] * x[1]); };
  CHECK(how_many(contract_multiply_adds(live_flow(f, {3})), Opcode::MultiplyAdd) == 0);
}

TEST_CASE("contract_multiply_adds folds a product into a reduction") {
  const Flow flow = verified(contract_multiply_adds(live_flow([](const Tensor& x) { return sum(x * sin(x)); }, {100})));
  CHECK(how_many(flow, Opcode::Accumulate) == 1);
  CHECK(how_many(flow, BinaryFn::Mul) == 0);
}

TEST_CASE("fuse gives elementwise ops one nest, and ends it at a reduction that is read") {
  CHECK(verified(fused([](const Tensor& x) { return sin(x) * cos(x) + x; }, {100})).steps.size() == 1);
  CHECK(verified(fused([](const Tensor& x) { return x / sum(x); }, {100})).steps.size() == 2);
}

TEST_CASE("fuse rematerialises a cheap value, and stores a dear one") {
  const auto normalised = [](const UnaryFunction& f) {
    return verified(fused([&](const Tensor& x) { return f(x) / sum(f(x)); }, {100}));
  };
  const Schedule cheap = normalised([](const Tensor& x) { return x + 1; });
  CHECK(how_many(cheap, BinaryFn::Add) == 2);
  CHECK(how_many(cheap, Opcode::Store) == 1);
  const Schedule dear = normalised(sine);
  CHECK(how_many(dear, UnaryFn::Sin) == 1);
  CHECK(how_many(dear, Opcode::Store) == 2);
}

TEST_CASE("fuse puts nests that share a long axis in tiles, but not for a GPU") {
  Schedule schedule = verified(fused(normalised_rows, {20000, 40}));
  REQUIRE(schedule.steps.size() == 1);
  const Tiles& tiles = step_as<Tiles>(schedule.steps, 0);
  CHECK(schedule.extent(tiles.axis) == 20000);
  CHECK(tiles.body.size() == 2);
  const Target gpu{.has_library = true, .download = [](const Tensor& x) { return x; }};
  CHECK(fused(normalised_rows, {20000, 40}, gpu).steps.size() == 2);
}

TEST_CASE("size_tiles fits a tile's intermediates into the target's cache") {
  const auto tile_size = [](std::int64_t cache_bytes) {
    Target target = avx2;
    target.caches.second_level = cache_bytes;
    Schedule schedule = verified(size_tiles(fused(normalised_rows, {20000, 400}), target));
    std::int64_t local_bytes = 0;
    for (const Buffer& buffer : schedule.buffers) {
      CHECK(buffer.storage != Storage::Shared);
      if (buffer.window) local_bytes += 8 * schedule.size_of(buffer.axes);
    }
    CHECK(local_bytes > cache_bytes / 4);
    CHECK(local_bytes <= cache_bytes / 2);
    return step_as<Tiles>(schedule.steps, 0).size;
  };
  CHECK(tile_size(2 << 20) > 3 * tile_size(512 << 10));
}

TEST_CASE("size_tiles gives each thread its own sum") {
  Schedule schedule = verified(size_tiles(fused([](const Tensor& x) { return sum(exp(x)); }, {100000}), avx2));
  auto& tiles = step_as<Tiles>(schedule.steps, 0);
  CHECK(tiles.is_parallel);
  CHECK(schedule.locate(step_as<Nest>(tiles.body, 0).code.back()).storage == Storage::Local);
  CHECK(tiles.finish.size() == 1);
}

TEST_CASE("size_tiles drops tiles that neither threads nor the cache need") {
  Schedule schedule = fused(sine, {100000});
  CHECK(std::holds_alternative<Tiles>(schedule.steps.at(0).what));
  CHECK(std::holds_alternative<Nest>(verified(size_tiles(schedule, Target{})).steps.at(0).what));
}

TEST_CASE("size_tiles names the axis that it wants as lanes, and leaves its facts alone") {
  Schedule before = fused(sine, {100000, 3});
  const Axis axis = step_as<Tiles>(before.steps, 0).axis;
  const Schedule after = size_tiles(before, avx2);
  CHECK(after.vectorised.contains(axis));
  CHECK(after.axis_facts[axis].log_stride == before.axis_facts[axis].log_stride);
}

TEST_CASE("lay_out_buffers follows the graph's order, but puts a vectorised axis innermost") {
  Schedule schedule = chain_of_copies(10, 20, 1);
  CHECK(verified(lay_out_buffers(schedule)).buffers[1].strides == Strides{20, 1});
  schedule.vectorised[rows_axis] = 200;
  CHECK(verified(lay_out_buffers(schedule)).buffers[1].strides == Strides{1, 10});
}

TEST_CASE("lay_out_buffers pads rows that would conflict in the cache") {
  CHECK(lay_out_buffers(chain_of_copies(10, 512, 1)).buffers[1].strides == Strides{520, 1});
}

TEST_CASE("lay_out_buffers packs a strided constant") {
  const Tensor every_other = arange(200.0)[slice(0, 200, 2)];
  const Schedule schedule = lay_out_buffers(fused([&](const Tensor& x) { return x * every_other; }, {100}));
  REQUIRE(schedule.constants.size() == 1);
  CHECK(dense(schedule.constants[0]).is_row_major);
  CHECK(::equal(schedule.constants[0], every_other));
}

TEST_CASE("order_loops makes the contiguous axis the innermost loop and the lanes") {
  Schedule schedule = chain_of_copies(256, 256, 0);
  const auto ordered = [&](const Target& target) {
    return std::get<Nest>(verified(order_loops(schedule, target)).steps[0].what);
  };
  CHECK(ordered(avx2).loops == Axes{rows_axis, columns_axis});
  CHECK(ordered(avx2).lanes == columns_axis);
  CHECK(!ordered(Target{}).lanes);
  for (Buffer& buffer : schedule.buffers) buffer.strides = {1, 256};
  CHECK(ordered(avx2).loops == Axes{columns_axis, rows_axis});
  CHECK(ordered(avx2).lanes == rows_axis);
}

TEST_CASE("order_loops takes as many vectors at a time as the target has registers for") {
  const auto width = [](std::int64_t vector_bytes, std::int64_t registers) {
    const Target target{.vector_bytes = vector_bytes, .vector_registers = registers};
    Schedule schedule = order_loops(lay_out_buffers(fused([](const Tensor& x) { return sum(x); }, {4096})), target);
    return step_as<Nest>(schedule.steps, 0).width;
  };
  CHECK(width(32, 16) == 16);
  CHECK(width(16, 16) == 8);
  CHECK(width(32, 4) == 8);
}

TEST_CASE("compensate_long_sums takes only the sums that are added to in memory many times") {
  const auto compensations = [](std::int64_t rows, const Axes& loops) {
    Schedule schedule = verified(compensate_long_sums(sum_of_rows(rows, 8, loops), avx2));
    return step_as<Nest>(schedule.steps, 0).compensations.size();
  };
  CHECK(compensations(5000, {rows_axis, columns_axis}) == 1);
  CHECK(compensations(100, {rows_axis, columns_axis}) == 0);
  CHECK(compensations(5000, {columns_axis, rows_axis}) == 0);
}

TEST_CASE("stream_outputs bypasses the cache for aligned outputs that outgrow it") {
  const auto streams = [](std::int64_t cache_bytes, bool is_aligned) {
    Target target = avx2;
    target.caches.last_level = cache_bytes;
    target.outputs_are_aligned = is_aligned;
    Schedule schedule = stream_outputs(order_loops(chain_of_copies(512, 512, 0), target), target);
    return step_as<Nest>(schedule.steps, 0).streams;
  };
  CHECK(streams(1 << 20, true));
  CHECK(!streams(4 << 20, true));
  CHECK(!streams(1 << 20, false));
}

TEST_CASE("initialise_buffers fills a sum in memory, and lets one in registers overwrite") {
  Schedule in_memory = verified(initialise_buffers(sum_of_rows(50, 8, {rows_axis, columns_axis}), avx2));
  REQUIRE(in_memory.steps.size() == 2);
  CHECK(step_as<Nest>(in_memory.steps, 0).code.back().opcode == Opcode::Store);
  CHECK(step_as<Nest>(in_memory.steps, 1).overwriting.empty());
  CHECK(!in_memory.buffer_facts[1].initial);

  Schedule in_registers = verified(initialise_buffers(sum_of_rows(50, 8, {columns_axis, rows_axis}), avx2));
  REQUIRE(in_registers.steps.size() == 1);
  CHECK(step_as<Nest>(in_registers.steps, 0).overwrites(1));
}

TEST_CASE("skip_constant_zeros leaves out the products of a vector whose constants are all 0") {
  const Tensor mask = tensor({2.0, 3.0, 4.0, 5.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0});
  const auto f = [&](const Tensor& x) { return sin(x) * mask; };
  const Schedule schedule = verified(skip_constant_zeros(order_loops(lay_out_buffers(fused(f, {16})), avx2), avx2));
  CHECK(schedule.steps.size() == 4);
  CHECK(how_many(schedule, UnaryFn::Sin) == 1);
}

TEST_CASE("skip_constant_zeros finds how far a loop may skip over a basis") {
  const auto energy = [](const Tensor& x) { return sum(1 / (1 + square(unsqueeze(x, 1) - x))); };
  CHECK(mentions(listing(compile_graph(*recorded(hessian(energy), {150}), avx2)), "skipping zeros"));
}

TEST_CASE("the dense part of the gradient of a minimum waits for a tie") {
  const Tensor points = linspace(0, 1, 500);
  const auto cost = [&](const Tensor& centres) { return sum(amin(square(unsqueeze(points, 1) - centres), 1)); };
  CHECK(mentions(listing(compile_graph(*recorded(grad(cost), {40}), avx2)), "if any"));
}

TEST_CASE("share_reciprocals leaves one division for the derivatives, and the user's own") {
  const auto divisions = [](const UnaryFunction& f) {
    return how_many(verified(share_reciprocals(live_flow(f, {1000, 3}))), BinaryFn::Div);
  };
  const auto potential = [](const Tensor& x) { return 1 / sqrt(sum(x * x)); };
  CHECK(divisions(vmap(jacfwd(hessian(potential)))) <= 3);
  CHECK(divisions(vmap([](const Tensor& x) { return x / sum(x); })) == 3);
}

TEST_CASE("choose_interpreted spends the budget on the nests that run most") {
  const auto f = [](const Tensor& x) { return sin(x) * cos(x(0, 0)); };
  const auto interpreted = [&](double budget) {
    Target target = avx2;
    target.compile_budget = budget;
    Program program = compile_graph(*recorded(f, {20, 20}), target);
    std::vector<bool> flags;
    for_each_nest(program.steps, [&](const Nest& nest, const Tiles*) { flags.push_back(nest.is_interpreted); });
    return flags;
  };
  CHECK(interpreted(1000) == std::vector{false, false});
  CHECK(interpreted(55) == std::vector{true, false});
  CHECK(interpreted(0) == std::vector{true, true});
}

TEST_CASE("plan_memory reuses the memory of a buffer that is dead") {
  const Program program = verified(plan_memory(lay_out_buffers(chain_of_copies(10, 20, 3))));
  CHECK(program.buffers[1].start != program.buffers[2].start);
  CHECK(program.buffers[1].start == program.buffers[3].start);
  CHECK(program.shared_bytes == 2 * 1600UL);
}

TEST_CASE("plan_memory keeps what a loop reads until the loop ends") {
  const Program program = verified(plan_memory(lay_out_buffers(with_rest_in_loop(chain_of_copies(10, 20, 3)))));
  CHECK(program.shared_bytes == 3 * 1600UL);
}

TEST_CASE("a listing shows control flow, calls and computed indices") {
  const auto f = [](const Tensor& x) {
    const auto is_small = [](const Tensor& y) { return sum(y) < 100; };
    const Tensor grown = while_loop(is_small, [](const Tensor& y) { return y * y + 1; }, x);
    return cond(grown[0] > 0, [](const Tensor& y) { return y[argsort(y)]; }, sine, grown);
  };
  const Schedule schedule = lay_out_buffers(fused(f, {40}));
  const std::string program = listing(plan_memory(initialise_buffers(schedule, avx2)));
  for (const std::string& shown : {listing(live_flow(f, {40})), listing(schedule), program})
    for (const char* words : {"loop i", " while b", "if b", "= call arg", "[%", ", alias of b"})
      CHECK(mentions(shown, words));
}

}  // namespace lamina::detail::compiler
