#include "src/mpi/report.hpp"

#include <algorithm>
#include <climits>

#include "lamina/errors.hpp"

namespace lamina::detail {
namespace {

struct ErrorType {
  bool (*matches)(const std::exception*);
  std::exception_ptr (*make)(const std::string&);
};

template <class E, class Matched = E>
constexpr ErrorType error_type{
    [](const std::exception* error) { return dynamic_cast<const Matched*>(error) != nullptr; },
    [](const std::string& message) { return std::make_exception_ptr(E(message)); }};

constexpr std::array error_types{error_type<ShapeError>,     error_type<DTypeError>,           error_type<IndexError>,
                                 error_type<ValueError>,     error_type<LinalgError>,          error_type<DeviceError>,
                                 error_type<TransformError>, error_type<Error, std::exception>};

std::string coded(const std::exception& error) {
  const auto* type = std::ranges::find_if(error_types, [&](const ErrorType& each) { return each.matches(&error); });
  return static_cast<char>('0' + (type - error_types.begin())) + std::string(error.what());
}

}  // namespace

Report::Report(std::int64_t rank, const std::string& text) {
  words.fill((INT_MAX - rank) << CHAR_BIT);
  for (std::size_t i = 0; i < std::min(text.size(), words.size()); ++i) words[i] |= static_cast<unsigned char>(text[i]);
}

Report Report::of_error(std::int64_t rank, const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& thrown) {
    return {rank, coded(thrown)};
  } catch (...) {
    return {rank, coded(Error("an exception that is no std::exception"))};
  }
}

std::int64_t Report::rank() const { return INT_MAX - (words[0] >> CHAR_BIT); }

std::string Report::text() const {
  std::string bytes;
  for (const std::int64_t word : words)
    if (const auto byte = static_cast<char>(word); byte != 0) bytes += byte;
  return bytes;
}

std::exception_ptr Report::error() const {
  const std::string code = text();
  return error_types.at(code[0] - '0').make(code.substr(1) + " (on rank " + std::to_string(rank()) + ")");
}

}  // namespace lamina::detail
