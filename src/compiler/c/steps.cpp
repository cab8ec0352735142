#include "src/compiler/c/steps.hpp"

#include "src/compiler/c/expressions.hpp"
#include "src/compiler/c/nest.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail::compiler::c {
namespace {

class StepPrinter {
 public:
  explicit StepPrinter(Statements& out) : out_(out) {}

  void print(const Block& block) {
    for (const Step& step : block) std::visit([this](const auto& what) { this->print(what); }, step.what);
  }

 private:
  void print(const Nest& nest) { print_nest(out_, nest, tiles_); }

  static void print(const Product& /*product*/) { __builtin_unreachable(); }  // The target has no library.

  static void print(const Call& call) {
    const std::string_view name = signature_of(call.primitive).name;
    if (const auto* external = std::get_if<External>(&call.primitive))
      fail<TransformError>("{} has no form in C; use compile, which can call it",
                           external->function->printed.empty() ? "an external function" : "print");
    if (std::holds_alternative<Collective>(call.primitive))
      fail<TransformError>("a collective has no form in C; use compile, which can call MPI");
    fail<TransformError>("{} of {} has no form in C; use compile, which calls the library for it", name,
                         call.operand_types.at(0));
  }

  void print(const Branch& branch) {
    out_.open("if ({}) {{", out_.element(branch.condition));
    print(branch.if_true);
    out_.close();
    out_.open("else {{");
    print(branch.if_false);
    out_.close();
  }

  void print(const Loop& loop) {
    const std::string step = axis_name(loop.step);
    out_.open("{{");
    out_.line("int64_t {} = 0;", step);
    out_.open("for (; {0} < {1}; ++{0}) {{", step, out_.program.extents[loop.step]);
    out_.line("const int64_t {} = {} % 2;", axis_name(loop.parity), step);
    out_.line("(void){};", axis_name(loop.parity));
    if (loop.condition) out_.line("if (!{}) break;", out_.element(*loop.condition));
    if (loop.guarding_checks > 0) out_.line("if (failed_check < {}) break;", loop.guarding_checks);
    print(loop.body);
    out_.close();
    if (loop.final_parity) out_.line("{} = {} % 2;", out_.element(*loop.final_parity), step);
    out_.close();
  }

  void print(const Tiles& tiles) {
    const std::string origin = axis_name(tiles.origin);
    print(tiles.start);
    out_.open_parts(origin, "0", text("{}", out_.program.extents[tiles.axis]), tiles.size);
    out_.line("(void){}_end;", origin);
    tiles_ = &tiles;
    print(tiles.body);
    tiles_ = nullptr;
    out_.close();
    print(tiles.finish);
  }

  Statements& out_;
  const Tiles* tiles_ = nullptr;  // Those whose body is being printed.
};

}  // namespace

void print_steps(Statements& out) {
  const bool has_checks = !out.program.checks.empty();
  if (has_checks) out.line("int32_t failed_check = INT32_MAX;");
  StepPrinter(out).print(out.program.steps);
  out.line("return {};", has_checks ? "failed_check == INT32_MAX ? 0 : (int)failed_check + 1" : "0");
}

}  // namespace lamina::detail::compiler::c
