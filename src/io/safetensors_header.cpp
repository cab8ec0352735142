#include "src/io/safetensors_header.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/core/shapes.hpp"

namespace lamina::detail {
namespace {

using Json = nlohmann::json;

constexpr std::string_view metadata_key = "__metadata__";

// Takes each entry as the parser finishes it, and lets none grow, so that memory follows the number of tensors.
class HeaderReader {
 public:
  explicit HeaderReader(const std::string& path) : path_(path) {}

  // Whether the parser is to keep the value.
  bool on_event(int depth, Json::parse_event_t event, const Json& parsed) {
    using enum Json::parse_event_t;
    constexpr int max_depth = 3;
    constexpr int max_events = 4 * max_dims;
    if (depth == 0 && event != object_start && event != object_end) refuse("it is not a JSON object");
    if (depth > max_depth) refuse(text("{} is nested too deeply", quoted_name(name_)));
    if (depth == 1 && event == key) {
      name_ = parsed.get<std::string>();
      events_ = 0;
      if (!names_.insert(name_).second) refuse(text("it has {} twice", quoted_name(name_)));
      return name_ != metadata_key;
    }
    if (depth == 0) return true;
    if (name_ == metadata_key) return false;
    if (++events_ > max_events)
      refuse(text("{} has more than {} dims, or too many fields", quoted_name(name_), max_dims));
    if (depth > 1 || event == object_start) return true;
    if (event != object_end) refuse(text("{} is not a JSON object", quoted_name(name_)));
    tensors.push_back(tensor_in(parsed));
    return false;
  }

  [[noreturn]] void refuse(const std::string& problem) const {
    fail<ValueError>("{} has a bad safetensors header: {}", path_, problem);
  }

  std::vector<StoredTensor> tensors;

 private:
  IntList numbers_in(const Json& entry, const char* field) const {
    const auto is_count = [](const Json& x) { return x.is_number_unsigned() && x.get<std::uint64_t>() <= INT64_MAX; };
    const auto found = entry.find(field);
    if (found == entry.end() || !found->is_array() || !std::all_of(found->begin(), found->end(), is_count))
      refuse(text("the {} of {} must be a list of whole numbers, from 0", field, quoted_name(name_)));
    return found->get<std::vector<std::int64_t>>();
  }

  DType dtype_in(const Json& entry) const {
    const auto found = entry.find("dtype");
    if (found == entry.end() || !found->is_string()) refuse(text("{} has no dtype", quoted_name(name_)));
    const auto& name = found->get_ref<const std::string&>();
    const auto* traits = std::ranges::find(all_dtypes, name, &DTypeTraits::safetensors_name);
    if (traits != all_dtypes.end() && !name.empty()) return traits->dtype;
    std::string known;
    for (const DTypeTraits& each : all_dtypes)
      if (!each.safetensors_name.empty()) known += text("{}{}", known.empty() ? "" : ", ", each.safetensors_name);
    fail<ValueError>("{} holds {} as {}; convert it to one of {}", path_, quoted_name(name_), quoted_name(name), known);
  }

  StoredTensor tensor_in(const Json& entry) const {
    const TensorType type{numbers_in(entry, "shape"), dtype_in(entry), cpu};
    const IntList offsets = numbers_in(entry, "data_offsets");
    try {
      const ScopedValue holding(errors_are_held, true);
      const ErrorContext unnamed(nullptr);
      require_valid_rank(rank_of(type.shape));
      require_valid_shape(type.shape);
    } catch (const Error& error) {
      refuse(text("in {}, {}", quoted_name(name_), error.what()));
    }
    const std::int64_t bytes = numel_of(type.shape) * element_bytes(type.dtype);
    if (offsets.size() != 2 || offsets[1] - offsets[0] != bytes)
      refuse(text("{} is {}, of {} bytes, but its data_offsets are {}", quoted_name(name_), type, bytes, offsets));
    return {name_, type, static_cast<std::uint64_t>(offsets[0]), static_cast<std::uint64_t>(offsets[1])};
  }

  const std::string& path_;
  std::string name_;
  int events_ = 0;
  std::unordered_set<std::string> names_;
};

}  // namespace

std::string quoted_name(const std::string& name) {
  constexpr std::size_t longest = 200;
  return Json(name.size() > longest ? name.substr(0, longest) + "..." : name)
      .dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::vector<StoredTensor> parse_safetensors_header(const std::string& header, const std::string& path) {
  HeaderReader reader(path);
  try {
    std::ignore = Json::parse(header, [&](int depth, Json::parse_event_t event, const Json& value) {
      return reader.on_event(depth, event, value);
    });
  } catch (const Json::parse_error& error) {
    reader.refuse(text("it is not JSON, from its byte {} on", error.byte));
  } catch (const Json::out_of_range&) {
    reader.refuse("it has a number that is out of range");
  }
  std::ranges::sort(reader.tensors, {}, [](const StoredTensor& x) { return std::pair(x.begin, x.end); });
  for (std::uint64_t end = 0; const StoredTensor& tensor : reader.tensors) {
    if (tensor.begin != end)
      reader.refuse(text("the data of {} starts at {}, but that before it ends at {}", quoted_name(tensor.name),
                         tensor.begin, end));
    end = tensor.end;
  }
  return std::move(reader.tensors);
}

std::string format_safetensors_header(const std::vector<StoredTensor>& tensors) {
  Json header = Json::object();
  for (const auto& [name, type, begin, end] : tensors) {
    if (name == metadata_key) fail<ValueError>("the format keeps the name {} for itself", metadata_key);
    if (header.contains(name)) fail<ValueError>("two leaves have the name {}", quoted_name(name));
    if (traits_of(type.dtype).safetensors_name.empty())
      fail<DTypeError>("the format has no {}, which {} is; save its view_as_real", type.dtype, quoted_name(name));
    header[name] = {{"dtype", traits_of(type.dtype).safetensors_name},
                    {"shape", std::vector<std::int64_t>(type.shape.begin(), type.shape.end())},
                    {"data_offsets", {begin, end}}};
  }
  try {
    return header.dump();
  } catch (const Json::type_error&) {
    fail<ValueError>("the name of a leaf is not UTF-8");
  }
}

}  // namespace lamina::detail
