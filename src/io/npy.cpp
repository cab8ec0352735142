// A .npy file is the magic string, two version bytes, the header's length, the header and the elements.
#include <algorithm>
#include <span>

#include "lamina/io.hpp"
#include "src/core/files.hpp"
#include "src/cpu/shape.hpp"
#include "src/dispatch/complex.hpp"
#include "src/io/npy_header.hpp"
#include "src/ops/validation.hpp"

namespace lamina::detail {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t max_header_bytes = std::size_t{1} << 20;
constexpr std::size_t data_alignment = 64;

NpyHeader read_header(FileReader& file, const std::string& path) {
  const std::string start = file.read(std::min<std::uint64_t>(file.remaining(), magic.size()), "the magic string");
  if (start.starts_with("PK"))
    fail<ValueError>("{} is a zip archive, such as a .npz file; unzip it and load the .npy files inside", path);
  if (!magic.starts_with(start)) fail<ValueError>("{} is not a .npy file: it does not start with \\x93NUMPY", path);

  std::array<std::uint8_t, 2> version{};
  file.read(version.data(), version.size(), "the version");
  if (version[0] < 1 || version[0] > 3 || version[1] != 0)
    fail<ValueError>("{} has format version {}.{}; the known ones are 1.0, 2.0 and 3.0", path, version[0], version[1]);

  std::array<std::uint8_t, 4> digits{};  // In base 256, lowest first.
  file.read(digits.data(), version[0] == 1 ? 2 : 4, "the header's length");
  std::size_t length = 0;
  for (std::size_t i = 0; i < digits.size(); ++i) length |= std::size_t{digits[i]} << (8 * i);
  if (length > max_header_bytes)
    fail<ValueError>("{} has a header of {} bytes; the limit is {}", path, length, max_header_bytes);
  return parse_npy_header(file.read(length, "the header"), path);
}

Tensor read_elements(FileReader& file, const NpyHeader& header) {
  const std::size_t size = static_cast<std::size_t>(numel_of(header.shape)) * size_of(header.dtype);
  file.require(size, "the data");

  // Column-major data is the row-major data of the transpose.
  Axes axes = axis_range(0, rank_of(header.shape));
  if (header.is_column_major) std::ranges::reverse(axes);
  const Tensor stored = Dense::empty(picked(header.shape, axes), header.dtype);
  const std::span bytes(dense(stored).elements<unsigned char>(), size);
  file.read(bytes.data(), size, "the data");

  if (header.dtype == boolean) std::ranges::replace_if(bytes, [](unsigned char byte) { return byte > 1; }, 1);
  const std::size_t width = size_of(real_dtype(header.dtype));
  if (header.needs_byte_swap)
    for (std::size_t start = 0; start < size; start += width) std::ranges::reverse(bytes.subspan(start, width));
  const Tensor tensor = permute_axes(from_stored(stored), axes);
  return is_complex(header.dtype) ? tensor : host::row_major(tensor);
}

// Everything before the elements, in format 1.0.
std::string preamble(const Tensor& x) {
  std::string header = format_npy_header(x.shape(), x.dtype());
  const std::size_t unpadded = magic.size() + 4 + header.size() + 1;
  header.append(data_alignment - unpadded % data_alignment, ' ').push_back('\n');
  const std::string version_and_length{1, 0, static_cast<char>(header.size() % 256),
                                       static_cast<char>(header.size() / 256)};
  return std::string(magic) + version_and_length + header;
}

}  // namespace
}  // namespace lamina::detail

namespace lamina {

using namespace detail;

Tensor load_npy(const std::string& path) {
  const OpScope op("load_npy");
  FileReader file(path);
  const NpyHeader header = read_header(file, path);
  return read_elements(file, header);
}

void save_npy(const std::string& path, const Tensor& tensor) {
  const OpScope op("save_npy", tensor);
  const Tensor& value = read_value(tensor, "the tensor's values are needed", "return it and save it outside");
  const Tensor x = host::row_major(*try_read(from_stored(value).to(cpu)));
  const std::size_t size = static_cast<std::size_t>(x.numel()) * size_of(x.dtype());
  replace_file(path, {preamble(x), {dense(x).elements<char>(), size}});
}

}  // namespace lamina
