#include "lamina/debug.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/recorder.hpp"
#include "tests/calls/expect.hpp"
#include "tests/laws/agreement.hpp"
#include "tests/laws/laws.hpp"
#include "transforms/saved/graphs.hpp"

namespace lamina::testing {

void saving_keeps_the_graph(const Row& row, Transform inner, Rng& rng) {
  using namespace detail;
  const Subject subject = under(inner, subject_of(row, Data::Any, rng), rng);
  const Function f = restricted(subject.f, subject.arguments, subject.traceable);
  const Tensors x = testing::picked(subject.arguments, subject.traceable);
  if (std::ranges::any_of(subject.arguments, [](const Tensor& each) { return each.device() != cpu; })) return;
  step("the saved graph of " + subject.description, [&] {
    const auto on_list = [&](const TensorList& list) {
      const Tensors y = f({list.begin(), list.end()});
      return TensorList(y.begin(), y.end());
    };
    saved::ArrayWriter arrays;
    const std::string json = saved::graph_json(*record("compile", types_of(x), on_list).graph, arrays).dump();
    const auto bytes = std::make_shared<const std::string>(arrays.bytes + std::string(64, '\0'));
    const TensorList results = run(*saved::graph_in(saved::Json::parse(json), {bytes, *bytes}), x);
    expect_agreement({results.begin(), results.end()}, subject.f(subject.arguments), precision_of(subject));
  });
}

void debug_nans_changes_nothing(const Row& row, Transform inner, Rng& rng) {
  const Subject subject = under(inner, subject_of(row, Data::Any, rng), rng);
  step("debug_nans of " + subject.description, [&] {
    const Tensors plain = subject.f(subject.arguments);
    if (std::ranges::any_of(plain, [](const Tensor& y) { return any(isnan(y)).item<bool>(); })) return;
    expect_agreement(debug_nans(subject.f)(subject.arguments), plain, precision_of(subject));
  });
}

}  // namespace lamina::testing
