#include "src/io/npy_header.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <map>
#include <set>

#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/core/shapes.hpp"

namespace lamina::detail {
namespace {

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

// The start of some bytes from a file, fit to show in a message.
std::string excerpt(std::string_view bytes) {
  std::string shown(bytes.substr(0, 24));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return shown;
}

// What NumPy calls a type code such as "u2".
std::string type_name(std::string_view code) {
  const std::map<char, std::string_view> numbers{{'i', "int"}, {'u', "uint"}, {'f', "float"}, {'c', "complex"}};
  const std::map<char, std::string_view> others{{'U', "str"},        {'S', "bytes"},       {'O', "object"},
                                                {'M', "datetime64"}, {'m', "timedelta64"}, {'V', "void"}};
  if (code.empty()) return "unknown";
  std::uint8_t bytes = 0;
  std::from_chars(code.data() + 1, code.data() + code.size(), bytes);
  if (numbers.contains(code[0]) && bytes != 0) return text("{}{}", numbers.at(code[0]), 8 * bytes);
  return std::string(others.contains(code[0]) ? others.at(code[0]) : "unknown");
}

class Parser {
 public:
  Parser(std::string_view dictionary, std::string_view path) : rest_(dictionary), path_(path) {}

  NpyHeader parse() && {
    std::set<std::string_view> missing{"descr", "fortran_order", "shape"};
    expect("{");
    parse_items("}", [&] {
      const std::string_view key = parse_string();
      if (missing.erase(key) == 0)
        fail<ValueError>("{} has an unknown or repeated key '{}' in its header", path_, excerpt(key));
      expect(":");
      if (key == "descr") parse_dtype();
      else if (key == "shape") parse_shape();
      else parse_order();
    });
    if (!missing.empty()) fail<ValueError>("{} has no '{}' in its header", path_, *missing.begin());
    skip_blanks();
    if (!rest_.empty()) fail_expected("the end");
    return header_;
  }

 private:
  void parse_dtype() {
    if (accept("[")) fail_dtype("a structured dtype");
    const std::string_view descr = parse_string();
    const bool has_order = descr.find_first_of("<>|=") == 0;
    const std::string_view code = descr.substr(has_order ? 1 : 0);
    const auto* match = std::ranges::find(all_dtypes, code, &DTypeTraits::npy_code);
    if (match == all_dtypes.end()) fail_dtype(text("dtype {} ('{}')", type_name(code), excerpt(descr)));
    header_.dtype = match->dtype;
    header_.needs_byte_swap = descr[0] == (native_order == '<' ? '>' : '<');
  }

  void parse_order() {
    header_.is_column_major = accept("True");
    if (!header_.is_column_major && !accept("False")) fail_expected("True or False");
  }

  void parse_shape() {
    std::uint64_t room = max_numel;
    expect("(");
    parse_items(")", [&] {
      const std::uint64_t extent = parse_size();
      room /= std::max<std::uint64_t>(extent, 1);
      if (room == 0) fail<ValueError>("{} has too large a shape; a tensor has at most 2^48 elements", path_);
      if (rank_of(header_.shape) == max_dims) fail<ValueError>("{} has more than {} dims", path_, max_dims);
      header_.shape.push_back(static_cast<std::int64_t>(extent));
    });
  }

  std::uint64_t parse_size() {
    skip_blanks();
    std::uint64_t size = UINT64_MAX;  // Kept if the number is out of range.
    const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size).ptr;
    if (end == rest_.data()) fail_expected("a size");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2 marked long integers.
    return size;
  }

  std::string_view parse_string() {
    skip_blanks();
    const std::size_t end = rest_.find_first_of("'\"") == 0 ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) fail_expected("a string");
    const std::string_view contents = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return contents;
  }

  // Items between commas, up to `closer`. A comma may follow the last.
  template <std::invocable ParseItem>
  void parse_items(std::string_view closer, const ParseItem& parse_item) {
    while (!accept(closer)) {
      parse_item();
      if (!accept(",")) return expect(closer);
    }
  }

  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_expected(token);
  }

  [[noreturn]] void fail_expected(std::string_view what) const {
    fail<ValueError>("{} has a damaged header: expected {} at \"{}\"", path_, what, excerpt(rest_));
  }

  [[noreturn]] void fail_dtype(std::string_view what) const {
    fail<ValueError>("{} holds {}; convert it in NumPy to {}", path_, what,
                     dtypes_of_kinds({DTypeKind::Bool, DTypeKind::Integer, DTypeKind::Floating}));
  }

  std::string_view rest_;
  std::string_view path_;
  NpyHeader header_;
};

}  // namespace

NpyHeader parse_npy_header(std::string_view dictionary, std::string_view path) {
  return Parser(dictionary, path).parse();
}

std::string format_npy_header(const Shape& shape, DType dtype) {
  const std::string list = to_string(shape);
  return text("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
              size_of(dtype) == 1 ? '|' : native_order, traits_of(dtype).npy_code, list.substr(1, list.size() - 2),
              shape.size() == 1 ? "," : "");
}

}  // namespace lamina::detail
