// A file holds the key, the image and the image's hash. One that differs in any way is compiled again, and a folder
// that cannot be written only costs time. The time of a file is that of its last use.
#include "src/cuda/kernel_cache.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <vector>

#include "src/core/fail.hpp"
#include "src/core/files.hpp"

namespace lamina::detail::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t digest_size = 16;
constexpr std::string_view cache_suffix = ".kernels";
constexpr std::uintmax_t max_cache_bytes = std::uintmax_t{256} << 20;

std::string digest(std::string_view bytes) { return text("{:016x}", std::hash<std::string_view>()(bytes)); }

// Empty if there is to be no cache.
fs::path cache_folder() {
  if (const char* chosen = std::getenv("LAMINA_CUDA_CACHE")) return chosen;
  for (const auto& [variable, below] : {std::pair("XDG_CACHE_HOME", "lamina/cuda"), {"HOME", ".cache/lamina/cuda"}})
    if (const char* base = std::getenv(variable); base != nullptr && *base != '\0') return fs::path(base) / below;
  return {};
}

std::optional<std::string> read_image(const fs::path& path, const std::string& key) {
  try {
    const ScopedValue holding(errors_are_held, true);
    FileReader file(path);
    if (file.remaining() < key.size() + digest_size || file.read(key.size(), "the key") != key) return none;
    std::string image = file.read(file.remaining() - digest_size, "the image");
    if (file.read(digest_size, "the hash") != digest(image)) return none;
    std::error_code ignored;
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    return image;
  } catch (const ValueError&) {
    return none;
  }
}

bool write_image(const fs::path& path, const std::string& key, const std::string& image) {
  try {
    const ScopedValue holding(errors_are_held, true);
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    replace_file(path, {key, image, digest(image)});
    return true;
  } catch (const ValueError&) {
    return false;
  }
}

// The user may keep other files in the folder.
bool is_cache_file(const fs::path& path) {
  const std::string stem = path.stem();
  return path.extension() == cache_suffix && stem.size() == digest_size &&
         stem.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// Least recently used eviction. Other processes may be removing the same files.
void prune_cache(const fs::path& folder) {
  struct File {
    fs::path path;
    std::uintmax_t bytes;
    fs::file_time_type used;
  };
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    if (!is_cache_file(entry->path())) continue;
    const std::uintmax_t bytes = entry->file_size(error);
    if (!error) files.push_back({entry->path(), bytes, entry->last_write_time(error)});
  }
  std::ranges::sort(files, std::greater(), &File::used);
  std::uintmax_t total = 0;
  for (const File& file : files) {
    total += file.bytes;
    if (total > max_cache_bytes) fs::remove(file.path, error);
  }
}

}  // namespace

std::unique_ptr<const Library> load_source(Driver& driver, const std::string& source) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return driver.load(driver.compile(source));
  const std::string key = text("{}\n{}\n{}", driver.compiler(), source.size(), source);
  const fs::path path = folder / digest(key).append(cache_suffix);
  std::optional<std::string> image = read_image(path, key);
  if (!image && write_image(path, key, image.emplace(driver.compile(source)))) prune_cache(folder);
  return driver.load(std::move(*image));
}

}  // namespace lamina::detail::gpu
