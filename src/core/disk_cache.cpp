// An entry is named by its key's digest, and holds that digest, the code, and the digest of both. Its time is that of
// its last use. The first digit of the name is its subfolder, so that eviction looks at a sixteenth of the entries.
#include "src/core/disk_cache.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <vector>

#include "src/core/digest.hpp"
#include "src/core/rounding.hpp"

namespace lamina::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view entry_suffix = ".code";
constexpr std::uintmax_t subfolders = 16, disk_block_bytes = 4096;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  operator int() const { return number_; }

 private:
  int number_;
};

// The code will be run, so it must come from a file that nobody else can have written.
std::optional<std::string> read_entry(const fs::path& path, const std::string& name, std::uintmax_t max_bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status = {};
  if (fstat(file, &status) != 0 || status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return {};
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size < 2 * digest_size || size > max_bytes) return {};
  std::string entry(size, '\0');
  if (read(file, entry.data(), size) != status.st_size) return {};
  if (!entry.starts_with(name) || !entry.ends_with(digest_of({entry.data(), size - digest_size}))) return {};
  futimens(file, nullptr);
  return entry.substr(digest_size, size - 2 * digest_size);
}

void make_private_folders(const fs::path& folder) {
  if (mkdir(folder.c_str(), S_IRWXU) == 0 || errno != ENOENT || !folder.has_relative_path()) return;
  make_private_folders(folder.parent_path());
  mkdir(folder.c_str(), S_IRWXU);
}

// There is no fsync, since what a power cut leaves fails its digest.
void write_entry(const fs::path& path, const std::string& entry) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || entry.size() > limit.rlim_cur) return;  // SIGXFSZ would end the process.
  make_private_folders(path.parent_path());
  std::string draft = path.string() + "XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (file < 0) return;
  if (write(file, entry.data(), entry.size()) != std::ssize(entry) || rename(draft.c_str(), path.c_str()) != 0)
    unlink(draft.c_str());
}

// That includes the draft of a process that was killed. The user may keep other files in the folder.
bool is_entry(const fs::path& path) {
  const std::string name = path.filename();
  return name.find_first_not_of("0123456789abcdef") == digest_size &&
         name.substr(digest_size).starts_with(entry_suffix);
}

// Least recently used eviction. Other processes may be removing the same files.
void evict(const fs::path& folder, std::uintmax_t max_bytes) {
  struct File {
    fs::path path;
    std::uintmax_t bytes;
    fs::file_time_type used;
  };
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    if (!is_entry(entry->path())) continue;
    const std::uintmax_t bytes = entry->file_size(error);
    if (!error) files.push_back({entry->path(), round_up(bytes, disk_block_bytes), entry->last_write_time(error)});
  }
  std::ranges::sort(files, std::greater(), &File::used);
  std::uintmax_t total = 0;
  for (const File& file : files) {
    total += file.bytes;
    if (total > max_bytes) fs::remove(file.path, error);
  }
}

}  // namespace

DiskCache DiskCache::of_user() {
  if (const char* chosen = secure_getenv("LAMINA_CACHE")) return {chosen};
  for (const auto& [variable, below] : {std::pair("XDG_CACHE_HOME", "lamina"), {"HOME", ".cache/lamina"}})
    if (const char* base = secure_getenv(variable); base != nullptr && *base == '/') return {fs::path(base) / below};
  return {};
}

std::string DiskCache::find_or_make(std::string_view key, FunctionRef<std::string()> make) const {
  if (folder.empty()) return make();
  const std::string name = digest_of(key);
  const fs::path path = fs::path(folder) / name.substr(0, 1) / (name + std::string(entry_suffix));
  const std::uintmax_t share = max_bytes / subfolders;
  if (std::optional<std::string> found = read_entry(path, name, share)) return std::move(*found);

  std::string code = make();
  std::string entry = name + code;
  entry += digest_of(entry);
  if (entry.size() > share) return code;
  write_entry(path, entry);
  evict(path.parent_path(), share);
  return code;
}

}  // namespace lamina::detail
