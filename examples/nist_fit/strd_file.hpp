#pragma once

#include <algorithm>
#include <array>
#include <istream>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "../text_lines.hpp"

// The nonlinear regression files of NIST's Statistical Reference Datasets. made_up.dat shows the layout.
namespace nist_fit {

struct Equation {
  std::string left, right;
};

struct Column {
  std::string name;
  std::vector<double> values;
};

struct StrdFile {
  std::vector<Equation> equations;  // Any definitions of constants, and then the model.
  std::vector<std::string> parameters;
  std::array<std::vector<double>, 2> starts;
  std::vector<double> certified, deviations;
  double residual_deviation = 0;
  std::vector<Column> columns;
};

using text_lines::Line;

// The words from `first` on, which must be `count` numbers.
inline std::vector<double> numbers(const Line& line, std::size_t first, std::size_t count) {
  std::vector<double> values;
  for (std::size_t i = first; i < line.words.size(); ++i) values.push_back(line.value(i, "each value"));
  if (values.size() != count) line.fail("expected " + std::to_string(count) + " numbers in \"" + line.text() + "\"");
  return values;
}

inline StrdFile read_strd(std::istream& in) {
  std::vector<Line> lines;
  for (text_lines::Reader reader(in); auto next = reader.next();) lines.push_back(std::move(*next));
  std::set<std::string> names;
  const auto new_name = [&](const Line& place, std::size_t i) {
    if (!names.insert(place.words[i]).second) place.fail("the name " + place.words[i] + " is used twice");
    return place.words[i];
  };

  auto line = lines.begin();
  // Moves on to the line that starts with `label`, and returns those passed on the way.
  const auto advance_to = [&](const std::string& label) {
    const auto from = line;
    line = std::find_if(from, lines.end(), [&](const Line& next) { return next.text().starts_with(label); });
    if (line == lines.end()) throw std::runtime_error("this is not a whole StRD file: \"" + label + "\" is missing");
    return std::vector(from, line);
  };

  StrdFile file;
  advance_to("Model:");
  for (const Line& passed : advance_to("Starting")) {
    const std::string text = passed.text();
    const std::size_t equals = text.find('=');
    if (equals != std::string::npos) file.equations.push_back({text.substr(0, equals), text.substr(equals + 1)});
    else if (!file.equations.empty()) file.equations.back().right += " " + text;
  }
  if (file.equations.empty()) line->fail("there is no model above this line");

  advance_to("Start 1");
  ++line;
  for (const Line& row : advance_to("Residual Sum of Squares:")) {
    if (row.words.size() < 2 || row.words[1] != "=") row.fail("expected a parameter, as in \"b1 = 1 2 1.5 0.1\"");
    const std::vector<double> values = numbers(row, 2, 4);
    file.parameters.push_back(new_name(row, 0));
    file.starts[0].push_back(values[0]);
    file.starts[1].push_back(values[1]);
    file.certified.push_back(values[2]);
    file.deviations.push_back(values[3]);
  }
  if (file.parameters.empty()) line->fail("there are no parameters above this line");

  advance_to("Residual Standard Deviation:");
  file.residual_deviation = numbers(*line, 3, 1)[0];
  advance_to("Number of Observations:");
  const Line& observations = *line;

  advance_to("Data:");
  for (std::size_t i = 1; i < line->words.size(); ++i) file.columns.push_back({new_name(*line, i), {}});
  std::size_t rows = 0;
  for (++line; line != lines.end(); ++line, ++rows) {
    const std::vector<double> values = numbers(*line, 0, file.columns.size());
    for (std::size_t i = 0; i < values.size(); ++i) file.columns[i].values.push_back(values[i]);
  }
  if (static_cast<double>(rows) != numbers(observations, 3, 1)[0])
    observations.fail(observations.words[3] + " observations are stated, but the data has " + std::to_string(rows));
  if (rows < file.parameters.size()) observations.fail("there are fewer observations than parameters");
  return file;
}

}  // namespace nist_fit
