// A file holds the key, the image and the image's hash. One that differs in any way is compiled again, and a folder
// that cannot be written only costs time.
#include "src/cuda/kernel_cache.hpp"

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "src/core/fail.hpp"
#include "src/core/files.hpp"

namespace lamina::detail::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t digest_size = 16;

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
    FileReader file(path);
    if (file.remaining() < key.size() + digest_size || file.read(key.size(), "the key") != key) return none;
    std::string image = file.read(file.remaining() - digest_size, "the image");
    if (file.read(digest_size, "the hash") != digest(image)) return none;
    return image;
  } catch (const ValueError&) {
    return none;
  }
}

bool write_image(const fs::path& path, const std::string& key, const std::string& image) {
  try {
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    replace_file(path, {key, image, digest(image)});
    return true;
  } catch (const ValueError&) {
    return false;
  }
}

}  // namespace

std::unique_ptr<const Library> load_source(Driver& driver, const std::string& source) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return driver.load(driver.compile(source));
  const std::string key = text("{}\n{}\n{}", driver.compiler(), source.size(), source);
  const fs::path path = folder / (digest(key) + ".kernels");
  std::optional<std::string> image = read_image(path, key);
  if (!image) write_image(path, key, image.emplace(driver.compile(source)));
  return driver.load(std::move(*image));
}

}  // namespace lamina::detail::gpu
