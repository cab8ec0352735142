#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <set>
#include <stdexcept>
#include <string>

#include "tests/laws/laws.hpp"
#include "tests/laws/property.hpp"
#include "tests/support/catch.hpp"

using namespace lamina::testing;

namespace {

constexpr Transform alone = Transform::None;
constexpr Transform jvp = Transform::Jvp;
constexpr Transform vjp = Transform::Vjp;
constexpr Transform vmap = Transform::Vmap;

// Tries a law on every row, under each inner transform. Each op is a section, so `-c sum` runs one.
void try_on_every_op(Law law, const std::string& name, std::initializer_list<Transform> inners, int trials) {
  for (const auto& entry : registry()) {
    DYNAMIC_SECTION(entry.first) {
      int number = 0;
      for (const Row& row : op_table()) {
        if (row.op != entry.first) continue;
        for (const Transform inner : inners) {
          const auto report = falsify(row.op + ", " + name + " " + std::to_string(++number), trials, [&] {
            Rng rng(choose_seed());
            law(row, inner, rng);
          });
          if (report) FAIL(*report);
          SUCCEED();
        }
      }
    }
  }
}

// The functions that a header of ops declares, named as in the registry. A declaration starts in the first column.
std::set<std::string> declared_in(const std::filesystem::path& header) {
  std::set<std::string> names;
  std::ifstream in(header);
  std::string prefix;
  for (std::string line; std::getline(in, line);) {
    const std::string nested = "namespace lamina::";
    if (line.starts_with(nested)) prefix = line.substr(nested.size(), line.find(" {") - nested.size()) + ".";
    if (line.starts_with("namespace detail")) prefix = "detail.";
    if (line.starts_with("}  // namespace")) prefix = "";
    const std::size_t end = line.find('(');
    if (end == std::string::npos || line.find_first_of(" /#}") == 0 || prefix == "detail.") continue;
    if (line.starts_with("template")) continue;
    const std::size_t start = line.rfind(' ', end) + 1;
    if (!line.substr(start).starts_with("operator")) names.insert(prefix + line.substr(start, end - start));
  }
  return names;
}

}  // namespace

TEST_CASE("every public op has a row", "[sources]") {
  std::set<std::string> declared{"to"};
  for (const auto& header : std::filesystem::directory_iterator(LAMINA_OP_HEADERS))
    if (header.path().extension() == ".hpp") declared.merge(declared_in(header.path()));
#define LAMINA_UNARY(Fn, name, exposure, ...) LAMINA_IF_OP_##exposure(declared.insert(#name);)
#include "lamina/detail/unary_functions.def"
#define LAMINA_BINARY(Fn, name, exposure, ...) LAMINA_IF_OP_##exposure(declared.insert(#name);)
#include "lamina/detail/binary_functions.def"
  std::set<std::string> covered;
  for (const Row& row : op_table()) covered.insert(row.op);

  for (const std::string& op : declared) {
    INFO(op << " needs a row in tests/laws/table_*.cpp");
    CHECK((registry().contains(op) && covered.contains(op)));
  }
  CHECK(covered.size() == declared.size());
}

TEST_CASE("every creation function is in the registry", "[sources]") {
  const std::set<std::string> declared = declared_in(LAMINA_OP_HEADERS "/../creation.hpp");
  CHECK(declared.contains("linspace"));
  for (const std::string& function : declared) {
    INFO(function);
    CHECK(registry().contains(function));
  }
}

TEST_CASE("vmap equals a loop") { try_on_every_op(vmap_equals_a_loop, "loop", {alone, jvp, vjp, vmap}, 10); }

TEST_CASE("jvp matches finite differences") {
  try_on_every_op(jvp_matches_finite_differences, "differences", {alone, jvp, vjp, vmap}, 10);
}

TEST_CASE("vjp is the adjoint of jvp") {
  try_on_every_op(vjp_is_the_adjoint_of_jvp, "adjoint", {alone, jvp, vjp, vmap}, 10);
}

TEST_CASE("jit equals eager") { try_on_every_op(jit_equals_eager, "jit", {jvp, vjp, vmap}, 1); }

TEST_CASE("saving keeps the graph") { try_on_every_op(saving_keeps_the_graph, "saving", {alone, jvp, vjp}, 2); }

TEST_CASE("debug_nans changes nothing") {
  try_on_every_op(debug_nans_changes_nothing, "debug_nans", {alone, jvp, vjp}, 2);
}

TEST_CASE("float32 follows float64") { try_on_every_op(float32_follows_float64, "float32", {alone, jvp}, 5); }

TEST_CASE("perturbations stay apart") { try_on_every_op(perturbations_stay_apart, "nesting", {jvp, vjp}, 3); }

TEST_CASE("strides do not matter") { try_on_every_op(strides_do_not_matter, "strides", {alone, jvp, vjp}, 8); }

TEST_CASE("masking equals multiplying") {
  try_on_every_op(masking_equals_multiplying, "masking", {alone, vjp, vmap}, 6);
}

TEST_CASE("masked examples add nothing") { try_on_every_op(masked_examples_add_nothing, "poison", {alone}, 6); }

TEST_CASE("Jacobians keep examples apart") { try_on_every_op(jacobians_keep_examples_apart, "basis", {alone}, 3); }

TEST_CASE("degenerate derivatives are right or loud") {
  try_on_every_op(degenerate_derivatives_are_right_or_loud, "degenerate", {jvp, vjp}, 20);
}

TEST_CASE("compiled degenerate derivatives are right or loud") {
  try_on_every_op(compiled_degenerate_derivatives_are_right_or_loud, "compiled degenerate", {alone}, 1);
}

TEST_CASE("taylor equals nested jvp") {
  try_on_every_op(taylor_equals_nested_jvp, "taylor", {alone, jvp, vjp, vmap}, 3);
}

TEST_CASE("transforms of taylor equal those of nested jvp") {
  try_on_every_op(transforms_of_taylor_equal_those_of_nested_jvp, "around taylor", {jvp, vjp, vmap}, 2);
}

TEST_CASE("recorded taylor equals eager") {
  try_on_every_op(recorded_taylor_equals_eager, "recorded taylor", {alone}, 2);
}

TEST_CASE("degenerate taylor series are right or loud") {
  try_on_every_op(degenerate_series_are_right_or_loud, "degenerate taylor", {alone}, 15);
}

TEST_CASE("transforms refuse alike") {
  try_on_every_op(transforms_refuse_alike, "refusal", {alone, jvp, vjp, vmap}, 6);
}

TEST_CASE("a false property is reported, shrunk") {
  const auto report = falsify("small", 100, [] {
    const std::int64_t drawn = choose(1000);
    if (drawn >= 10) throw std::runtime_error("drew " + std::to_string(drawn));
  });
  REQUIRE(report.has_value());
  CHECK(report->ends_with("drew 10"));
}
