// The programs of taylor.cpp with CppAD's Forward, on an optimised tape. compare_taylor.py builds it.
#include <cppad/cppad.hpp>
#include <iostream>

#include "benchmarks/taylor_programs.hpp"
#include "benchmarks/timing.hpp"

namespace {

using Numbers = std::vector<CppAD::AD<double>>;

// The tape is for one example.
void time_series(const char* name, Numbers (*f)(const Numbers&), std::size_t count, std::size_t examples = 1) {
  constexpr std::size_t terms = bench::taylor_order + 1;
  std::vector x(examples, std::vector<double>(count * terms));
  for (std::size_t k = 0; k < terms; ++k)
    for (std::size_t i = 0; const double number : bench::taylor_term(examples * count, k))
      x[i / count][i % count * terms + k] = number, ++i;

  const std::vector<double> point = bench::taylor_term(count, 0);
  Numbers arguments(point.begin(), point.end());
  CppAD::Independent(arguments);
  CppAD::ADFun<double> tape(arguments, f(arguments));
  tape.optimize();
  tape.check_for_nan(false);

  std::vector<std::vector<double>> y(examples);
  const double seconds = bench::median_seconds(0.3, [&] {
    for (std::size_t i = 0; i < examples; ++i) y[i] = tape.Forward(bench::taylor_order, x[i]);
  });
  std::vector<double> last;
  for (const std::vector<double>& example : y)
    for (std::size_t i = bench::taylor_order; i < example.size(); i += terms) last.push_back(example[i]);
  std::cout << name << ' ' << seconds << ' ' << bench::total_magnitude(last) << '\n';
}

Numbers mlp(const Numbers& input) {
  Numbers x = input;
  for (std::size_t layer = 0; layer + 1 < bench::mlp_widths.size(); ++layer) {
    const std::vector<double> weights = bench::mlp_weights(layer);
    Numbers y(bench::mlp_widths[layer + 1], 0);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const CppAD::AD<double> activation = layer > 0 ? tanh(x[i]) : x[i];
      for (std::size_t j = 0; j < y.size(); ++j) y[j] += activation * weights[i * y.size() + j];
    }
    x = y;
  }
  return x;
}

}  // namespace

int main() {
  std::cout.precision(12);
  time_series("pendulum", bench::pendulum, 4);
  time_series("gravity", bench::gravity, 2 * bench::bodies);
  time_series("mlp", mlp, bench::mlp_widths[0]);
  time_series("mlp_batch", mlp, bench::mlp_widths[0], bench::mlp_batch);
}
