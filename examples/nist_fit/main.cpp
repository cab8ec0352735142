// Fits the models of NIST StRD files by Levenberg-Marquardt, and counts the digits that agree with the certified
// values. Each model is read from its file as text, and its Jacobian is jacfwd of the code that interprets it.
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <numbers>
#include <system_error>

#include "formula.hpp"
#include "levenberg_marquardt.hpp"
#include "strd_file.hpp"

namespace nist_fit {
namespace {

constexpr int wanted_parameter_digits = 6;
constexpr int wanted_deviation_digits = 8;

// The right side of the model less the left, with its error term e set to 0.
Residuals residuals_of(const StrdFile& file, Arctan arctan) {
  Variables known{{"pi", lm::tensor(std::numbers::pi)}, {"e", lm::tensor(0.0)}};
  for (const Column& column : file.columns) known[column.name] = lm::tensor(column.values);

  return [&file, arctan, known](const Tensor& parameters) {
    Variables variables = known;
    const auto evaluate = [&](const std::string& formula) { return Evaluator::evaluate(formula, variables, arctan); };
    for (std::size_t i = 0; i < file.parameters.size(); ++i) variables[file.parameters[i]] = parameters[i];
    for (std::size_t i = 0; i + 1 < file.equations.size(); ++i) {
      const auto& [name, definition] = file.equations[i];
      variables[name.substr(0, name.find(' '))] = evaluate(definition);
    }
    return evaluate(file.equations.back().right) - evaluate(file.equations.back().left);
  };
}

// Some files print arctan[a/b] but certify the fit of atan2(a, b). The certified parameters tell which is meant.
Residuals certified_model(const StrdFile& file) {
  const Residuals as_printed = residuals_of(file, Arctan::Principal);
  const Residuals with_atan2 = residuals_of(file, Arctan::OfPoint);
  const auto misfit = [&](const Residuals& f) { return lm::linalg::vector_norm(f(lm::tensor(file.certified))); };
  const bool means_atan2 = (misfit(with_atan2) < misfit(as_printed) / 2).item<bool>();
  if (means_atan2) std::printf("  reading arctan[a/b] as atan2(a, b), which is what the certified values fit\n");
  return means_atan2 ? with_atan2 : as_printed;
}

// The log relative error, up to the 11 digits that are certified.
double agreeing_digits(double value, double certified) {
  const double error = std::abs(value - certified) / (certified == 0 ? 1 : std::abs(certified));
  return error < 1 ? std::min(-std::log10(error), 11.0) : 0;
}

struct Digits {
  double parameters = 11, deviations = 11;
};

Digits fit_file(const std::string& path, std::size_t start) {
  std::ifstream in(path);
  if (in.peek(); !in) throw std::system_error(errno, std::generic_category());
  const StrdFile file = read_strd(in);
  std::printf("%s\n", path.c_str());

  const Residuals residuals = certified_model(file);
  const Fit fit = levenberg_marquardt(residuals, lm::tensor(file.starts.at(start - 1)));
  // These are taken at the certified parameters, so that they test the Jacobian and not the fit.
  const Tensor deviations = standard_deviations(residuals, lm::tensor(file.certified), file.residual_deviation);

  Digits least;
  std::printf("  %-4s %17s %6s %17s %6s   %d iterations from start %zu\n", "", "fitted value", "digits", "deviation",
              "digits", fit.iterations, start);
  for (std::size_t i = 0; i < file.parameters.size(); ++i) {
    const auto value = fit.parameters[i].item<double>();
    const auto deviation = deviations[i].item<double>();
    const Digits digits{agreeing_digits(value, file.certified[i]), agreeing_digits(deviation, file.deviations[i])};
    std::printf("  %-4s %17.10e %6.1f %17.10e %6.1f\n", file.parameters[i].c_str(), value, digits.parameters, deviation,
                digits.deviations);
    least = {std::min(least.parameters, digits.parameters), std::min(least.deviations, digits.deviations)};
  }
  return least;
}

int run(std::vector<std::string> paths) {
  const std::size_t start = std::erase(paths, "--first-start") > 0 ? 1 : 2;
  if (paths.empty() || std::ranges::any_of(paths, [](const std::string& path) { return path.starts_with("-"); })) {
    std::fprintf(stderr, "usage: example-nist_fit [--first-start] FILE.dat...\n");
    return 2;
  }
  std::size_t good_parameters = 0;
  std::size_t good_deviations = 0;
  for (const std::string& path : paths) {
    try {
      const Digits digits = fit_file(path, start);
      if (digits.parameters >= wanted_parameter_digits) ++good_parameters;
      if (digits.deviations >= wanted_deviation_digits) ++good_deviations;
    } catch (const std::runtime_error& error) {
      std::fprintf(stderr, "%s: %s\n", path.c_str(), error.what());
    }
  }
  std::printf("parameters to %d digits: %zu of %zu\n", wanted_parameter_digits, good_parameters, paths.size());
  std::printf("standard deviations to %d digits: %zu of %zu\n", wanted_deviation_digits, good_deviations, paths.size());
  return good_parameters == paths.size() && good_deviations == paths.size() ? 0 : 1;
}

}  // namespace
}  // namespace nist_fit

int main(int argc, char** argv) { return nist_fit::run({argv + 1, argv + argc}); }
