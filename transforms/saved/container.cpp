#include "transforms/saved/container.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "src/core/buffer_pool.hpp"
#include "src/core/digest.hpp"
#include "src/core/fail.hpp"
#include "src/core/files.hpp"
#include "src/core/rounding.hpp"

namespace lamina::detail::saved {
namespace {

constexpr std::uint64_t format_version = 1;
constexpr std::string_view kernel_magic = "\x89LAMINA\n";

// An offset and a size for each part follow it. The checksum is of all that comes after the checksum.
struct FileHeader {
  std::array<char, kernel_magic.size()> magic;
  std::array<char, digest_size> checksum;
  std::uint64_t version, file_bytes, parts;
};
struct PartPlace {
  std::uint64_t offset, bytes;
};
static_assert(sizeof(FileHeader) == 64 && std::endian::native == std::endian::little);

std::string checksum_of(std::string_view file) { return digest_of(file.substr(offsetof(FileHeader, version))); }

std::shared_ptr<const std::string_view> read_rest(FileReader& reader, const FileHeader& header) {
  struct Memory {
    explicit Memory(std::size_t size) : start(static_cast<char*>(allocate_buffer(size))), bytes(start, size) {}
    Memory(const Memory&) = delete;
    Memory& operator=(const Memory&) = delete;
    ~Memory() { free_buffer(start, bytes.size()); }

    char* start;
    std::string_view bytes;
  };
  const auto memory = std::make_shared<const Memory>(header.file_bytes);
  std::memcpy(memory->start, &header, sizeof header);
  reader.read(memory->start + sizeof header, header.file_bytes - sizeof header, "the kernel");
  return {memory, &memory->bytes};
}

}  // namespace

void write_container(const std::string& path, const std::vector<std::string>& parts) {
  std::string file(sizeof(FileHeader) + parts.size() * sizeof(PartPlace), '\0');
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const PartPlace place{round_up(file.size(), part_alignment), parts[i].size()};
    std::memcpy(file.data() + sizeof(FileHeader) + i * sizeof place, &place, sizeof place);
    file.resize(place.offset);
    file += parts[i];
  }
  const FileHeader header{{}, {}, format_version, file.size(), parts.size()};
  std::memcpy(file.data(), &header, sizeof header);
  file.replace(0, offsetof(FileHeader, version), std::string(kernel_magic) + checksum_of(file));
  replace_file(path, {file});
}

Container read_container(const std::string& path) {
  FileReader reader(path);
  const std::uint64_t size = reader.remaining();
  FileHeader header{};
  const std::size_t present = std::min<std::uint64_t>(size, sizeof header);
  reader.read(&header, present, "the header");
  if (!kernel_magic.starts_with({header.magic.data(), std::min(present, kernel_magic.size())}))
    fail<ValueError>("{} is not a saved kernel, or its start is damaged", path);
  if (present < sizeof header) fail<ValueError>("{} is truncated: it has only {} bytes", path, size);
  if (header.version > format_version)
    fail<ValueError>(
        "{} has format version {}, and this release knows up to {}: load it with a newer lamina, unless it is damaged",
        path, header.version, format_version);
  if (size != header.file_bytes)
    fail<ValueError>("{} is {}damaged: it has {} bytes, and should have {}", path,
                     size < header.file_bytes ? "truncated or " : "", size, header.file_bytes);

  Container container{read_rest(reader, header), {}};
  const std::string_view file = *container.file;
  if (checksum_of(file) != std::string_view(header.checksum.data(), digest_size))
    fail<ValueError>("{} is damaged: its checksum does not match", path);
  for (std::size_t i = 0; i < header.parts; ++i) {
    PartPlace place{.offset = UINT64_MAX, .bytes = 0};
    const std::size_t at = sizeof header + i * sizeof place;
    if (at + sizeof place <= size) std::memcpy(&place, file.data() + at, sizeof place);
    if (place.offset > size || place.bytes > size - place.offset || place.offset % part_alignment != 0)
      fail<ValueError>("{} is damaged: its part {} is out of place", path, i);
    container.parts.push_back(file.substr(place.offset, place.bytes));
  }
  return container;
}

}  // namespace lamina::detail::saved
