// A safetensors file is the length of its header in 8 bytes, that header in JSON, and the elements, little-endian.
#include "lamina/safetensors.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "src/core/files.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/shape.hpp"
#include "src/dispatch/complex.hpp"
#include "src/io/safetensors_header.hpp"
#include "src/ops/validation.hpp"

namespace lamina {
namespace detail {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t max_safetensors_header = 100'000'000;  // As in the reference implementation.

std::string name_at(const std::string& leaf_path) { return leaf_path.empty() ? "tensor" : leaf_path.substr(1); }

std::vector<StoredTensor> read_contents(FileReader& file, const std::string& path) {
  std::uint64_t length = 0;
  file.read(&length, sizeof length, "the header's length");
  const std::string_view start(reinterpret_cast<const char*>(&length), sizeof length);
  if (start.starts_with("PK\3\4"))
    fail<ValueError>("{} is a zip archive, as torch.save writes, and not a safetensors file", path);
  if (start == "version ")
    fail<ValueError>("{} is text, such as a Git LFS pointer; fetch the file that it stands for", path);
  if (length > max_safetensors_header)
    fail<ValueError>("{} is not a safetensors file, or has a header of {} bytes; the limit is {}", path, length,
                     max_safetensors_header);
  std::vector<StoredTensor> contents = parse_safetensors_header(file.read(length, "the header"), path);
  const std::uint64_t bytes = contents.empty() ? 0 : contents.back().end;
  file.require(bytes, "the data");
  if (file.remaining() > bytes)
    fail<ValueError>("{} has {} bytes after its last tensor", path, file.remaining() - bytes);
  return contents;
}

std::map<std::string, Tensor> read_tensors(const std::string& path) {
  FileReader file(path);
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, type, begin, end] : read_contents(file, path)) {
    const Tensor stored = Dense::empty(type);
    const std::span bytes(dense(stored).elements<unsigned char>(), end - begin);
    file.read(bytes.data(), bytes.size(), "the data");
    if (type.dtype == boolean) std::ranges::replace_if(bytes, [](unsigned char byte) { return byte > 1; }, 1);
    tensors[name] = from_stored(stored);
  }
  return tensors;
}

}  // namespace

// The widest elements come first, so that all are aligned.
void flat_save_safetensors(const std::string& path, const std::vector<std::string>& leaf_paths,
                           const TensorList& leaves) {
  const OpScope op("save_safetensors");
  std::vector<std::pair<std::string, Tensor>> named;
  for (const Tensor& leaf : leaves) {
    require_usable(leaf);
    const Tensor& value = read_value(leaf, "the tensors' values are needed", "return them and save them outside");
    named.emplace_back(name_at(leaf_paths[named.size()]), host::row_major(*try_read(from_stored(value).to(cpu))));
  }
  std::ranges::sort(named, std::greater(), [](const auto& each) { return size_of(each.second.dtype()); });

  std::vector<StoredTensor> contents;
  std::vector<std::string_view> parts(2);
  for (const auto& [name, x] : named) {
    const std::uint64_t begin = contents.empty() ? 0 : contents.back().end;
    parts.emplace_back(dense(x).elements<char>(), x.numel() * size_of(x.dtype()));
    contents.push_back({name, type_of(x), begin, begin + parts.back().size()});
  }
  std::string header = format_safetensors_header(contents);
  header.resize(round_up(header.size(), sizeof(std::uint64_t)), ' ');
  const std::uint64_t length = header.size();
  if (length > max_safetensors_header)
    fail<ValueError>("the header would take {} bytes; the limit is {}", length, max_safetensors_header);
  parts[0] = {reinterpret_cast<const char*>(&length), sizeof length};
  parts[1] = header;
  replace_file(path, parts);
}

TensorList flat_load_safetensors(const std::string& path, const std::vector<std::string>& leaf_paths,
                                 const TensorList& like) {
  const OpScope op("load_safetensors");
  std::map<std::string, Tensor> stored = read_tensors(path);
  TensorList leaves;
  for (const Tensor& leaf : like) {
    const std::string name = name_at(leaf_paths[leaves.size()]);
    const auto entry = stored.extract(name);
    if (entry.empty()) fail<ValueError>("{} has no tensor {}", path, quoted_name(name));
    const std::string problem =
        text("{} holds {} as {}, but the tree has {}", path, quoted_name(name), type_of(entry.mapped()), type_of(leaf));
    if (entry.mapped().shape() != leaf.shape()) fail<ShapeError>("{}", problem);
    if (entry.mapped().dtype() != leaf.dtype()) fail<DTypeError>("{}", problem);
    leaves.push_back(entry.mapped().to(leaf.device()));
  }
  if (!stored.empty())
    fail<ValueError>("{} holds {}, which the tree lacks; to take only some, load it without a tree", path,
                     quoted_name(stored.begin()->first));
  return leaves;
}

}  // namespace detail

std::map<std::string, Tensor> load_safetensors(const std::string& path) {
  const detail::OpScope op("load_safetensors");
  return detail::read_tensors(path);
}

}  // namespace lamina
