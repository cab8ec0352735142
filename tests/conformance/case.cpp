#include "tests/conformance/case.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <vector>

namespace lamina::testing {
namespace {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

void require_known(const std::string& name, const Names& known, const std::string& what) {
  if (std::ranges::find(known, name) == known.end()) throw Failure("unknown " + what + " \"" + name + '"');
}

void require_keys_among(const Json& object, const Names& known, const std::string& what = "key") {
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) require_known(key, known, what);
}

const Json::array_t& items_of(const Json& json) { return json.get_ref<const Json::array_t&>(); }

std::int64_t parse_integer(const Json& json) {
  if (!json.is_number_integer()) throw Failure(json.dump() + " is not an integer");
  return json.get<std::int64_t>();
}

double parse_float(const Json& json) {
  return json.is_string() ? non_finite(json.get<std::string>()) : json.get<double>();
}

std::complex<double> parse_complex(const Json& json) {
  if (items_of(json).size() != 2) throw Failure(json.dump() + " is not a complex number");
  return {parse_float(json[0]), parse_float(json[1])};
}

DType parse_dtype(const Json& json) {
  for (const DType dtype : {boolean, int32, int64, float32, float64, complex64, complex128})
    if (json == to_string(dtype)) return dtype;
  throw Failure("unknown dtype " + json.dump());
}

Tensor parse_tensor(const Json& json, Device device) {
  require_keys_among(json, {"dtype", "shape", "data"});
  const DType dtype = parse_dtype(json.at("dtype"));
  Shape shape;
  for (const Json& size : items_of(json.at("shape"))) shape.push_back(parse_integer(size));
  if (is_complex(dtype)) {
    std::vector<std::complex<double>> numbers;
    for (const Json& item : items_of(json.at("data"))) numbers.push_back(parse_complex(item));
    return tensor(numbers, shape, dtype, device);
  }
  std::vector<double> floats;
  std::vector<std::int64_t> integers;
  for (const Json& item : items_of(json.at("data"))) {
    if (is_floating(dtype)) floats.push_back(parse_float(item));
    else integers.push_back(parse_integer(item));
  }
  return is_floating(dtype) ? tensor(floats, shape, dtype, device) : tensor(integers, shape, dtype, device);
}

Tensors parse_tensors(const Json& json, Device device) {
  Tensors tensors;
  for (const Json& item : items_of(json)) tensors.push_back(parse_tensor(item, device));
  return tensors;
}

Argument parse_scalar(const Json& json) {
  require_keys_among(json, {"dtype", "scalar"});
  const DType dtype = parse_dtype(json.at("dtype"));
  if (is_complex(dtype)) return parse_complex(json.at("scalar"));
  if (is_floating(dtype)) return parse_float(json.at("scalar"));
  const std::int64_t value = parse_integer(json.at("scalar"));
  return dtype == boolean ? Argument(value != 0) : Argument(value);
}

Slice parse_slice(const Json& json) {
  require_keys_among(json, {"slice"});
  const Json& parts = json.at("slice");
  if (parts.size() != 3) throw Failure("a slice needs a start, a stop and a step");
  const auto bound = [](const Json& at) { return at.is_null() ? none : std::optional(parse_integer(at)); };
  return {bound(parts.at(0)), bound(parts.at(1)), parse_integer(parts.at(2))};
}

Argument parse_argument(const Json& json, Device device) {
  if (json.is_null()) return none;
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  if (json.contains("scalar")) return parse_scalar(json);
  if (json.contains("slice")) return parse_slice(json);
  if (json.is_object()) return parse_tensor(json, device);
  Argument::List items;
  for (const Json& item : json) items.push_back(parse_argument(item, device));
  return items;
}

Call parse_call(const std::string& op, const Json& json, Device device) {
  if (!registry().contains(op)) throw Failure("unknown op \"" + op + '"');
  const Names& parameters = registry().at(op).parameters;
  require_keys_among(json, parameters, "argument");
  Arguments arguments;
  for (const std::string& name : parameters) {
    if (!json.contains(name)) throw Failure("missing argument \"" + name + '"');
    step("argument " + name, [&] { arguments.push_back(parse_argument(json.at(name), device)); });
  }
  return {op, arguments};
}

void override_tolerance(Tolerance& tolerance, const Json& overrides, const char* key) {
  if (!overrides.contains(key)) return;
  tolerance.rtol = overrides.at(key).at(0).get<double>();
  tolerance.atol = overrides.at(key).at(1).get<double>();
}

ExpectedDerivatives parse_derivatives(const Json& json, const Case& owner, Device device) {
  require_keys_among(json, {"wrt", "outputs", "tangents", "cotangents", "jvp", "vjp", "hvp"});
  ExpectedDerivatives expected;
  const Names& names = owner.call.tensor_names();
  for (const Json& item : items_of(json.at("wrt"))) {
    const auto name = item.get<std::string>();
    require_known(name, names, "tensor");
    expected.wrt.push_back(static_cast<std::size_t>(std::ranges::find(names, name) - names.begin()));
  }
  for (const Json& item : items_of(json.at("outputs"))) {
    expected.outputs.push_back(static_cast<std::size_t>(parse_integer(item)));
    if (expected.outputs.back() >= owner.out.size()) throw Failure("there is no output " + item.dump());
  }
  const auto one_for_each = [&](const Positions& positions, const std::string& key) {
    if (json.at(key).size() != positions.size()) throw Failure("wrong number of tensors in " + key);
    return parse_tensors(json.at(key), device);
  };
  expected.tangents = one_for_each(expected.wrt, "tangents");
  expected.cotangents = one_for_each(expected.outputs, "cotangents");
  expected.jvp = one_for_each(expected.outputs, "jvp");
  expected.vjp = one_for_each(expected.wrt, "vjp");
  if (json.contains("hvp")) expected.hvp = one_for_each(expected.wrt, "hvp");
  return expected;
}

}  // namespace

Case parse_case(const std::string& op, const std::string& line, Device device) {
  const Json json = Json::parse(line);
  require_keys_among(json, {"id", "origin", "args", "out", "error", "grad", "tol", "tags"});
  Case parsed{json.at("id").get<std::string>(), parse_call(op, json.at("args"), device)};

  if (json.contains("error")) {
    if (json.contains("out") || json.contains("grad")) throw Failure("a case has an error or results, not both");
    const Json& error = json.at("error");
    parsed.error = {error.at("kind").get<std::string>(), error.at("data_dependent").get<bool>()};
    require_known(parsed.error->kind, {"shape", "dtype", "index", "value", "linalg"}, "kind of error");
    return parsed;
  }

  parsed.out = parse_tensors(json.at("out"), device);
  const bool single =
      std::ranges::any_of(parsed.out, [](const Tensor& x) { return x.dtype() == float32 || x.dtype() == complex64; });
  parsed.tolerance = single ? Tolerance{2e-5, 1e-5} : Tolerance{1e-10, 1e-11};
  for (const Json& tag : json.value("tags", Json::array())) parsed.tolerance.signed_zero |= tag == "signed_zero";
  const Json overrides = json.value("tol", Json::object());
  require_keys_among(overrides, {"value", "first", "second"});
  override_tolerance(parsed.tolerance, overrides, "value");
  if (json.contains("grad")) {
    parsed.derivatives = parse_derivatives(json.at("grad"), parsed, device);
    override_tolerance(parsed.derivatives->first, overrides, "first");
    override_tolerance(parsed.derivatives->second, overrides, "second");
  }
  return parsed;
}

}  // namespace lamina::testing
