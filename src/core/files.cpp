#include "src/core/files.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <system_error>
#include <tuple>

#include "src/core/fail.hpp"

namespace lamina::detail {
namespace {

namespace fs = std::filesystem;

void require_success(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

// A new file in the target's folder, removed again unless it has taken the target's place.
class Draft {
 public:
  Draft(const fs::path& target, mode_t mode) : target_(target) {
    std::random_device random;
    path_ = target.parent_path() / text(".lamina-{:08x}{:08x}.tmp", random(), random());
    const int descriptor = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor >= 0) file_.reset(fdopen(descriptor, "wb"));
    if (const int cause = errno; !file_)
      fail<ValueError>("cannot write {}: no new file can be made in its folder: {}", target.string(),
                       std::generic_category().message(cause));
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { std::remove(path_.c_str()); }

  // Anyone may pass a file to one of their groups, but only root to another owner.
  void inherit_access(const struct stat& old) {
    const int descriptor = fileno(file_.get());
    std::ignore = fchown(descriptor, -1, old.st_gid);
    std::ignore = fchown(descriptor, old.st_uid, -1);
    require_success(fchmod(descriptor, old.st_mode & ALLPERMS) == 0);
  }

  void write(std::string_view bytes) {
    require_success(bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
  }

  // The data must be on the disk before the name is, or a power cut could leave an empty file.
  void publish() {
    require_success(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0);
    fs::rename(path_, target_);
  }

 private:
  fs::path target_, path_;
  std::unique_ptr<std::FILE, CloseFile> file_;
};

// The file that opening `path` would reach, whether or not it exists yet. The links must not form a loop.
fs::path follow_links(fs::path path) {
  while (fs::is_symlink(path)) path = path.parent_path() / fs::read_symlink(path);
  return path;
}

}  // namespace

FileReader::FileReader(const std::string& path) : path_(path) {
  try {
    if (fs::is_other(path)) fail<ValueError>("cannot read {}: it is not a regular file", path);
    remaining_ = fs::file_size(path);
    stream_.open(path, std::ios::binary);
    require_success(stream_.is_open());
  } catch (const std::system_error& error) {
    fail<ValueError>("cannot read {}: {}", path, error.code().message());
  }
}

void FileReader::require(std::uint64_t bytes, std::string_view what) const {
  if (bytes > remaining_)
    fail<ValueError>("{} is truncated: {} takes {} bytes, but only {} are left", path_, what, bytes, remaining_);
}

void FileReader::read(void* destination, std::size_t bytes, std::string_view what) {
  require(bytes, what);
  if (!stream_.read(static_cast<char*>(destination), static_cast<std::streamsize>(bytes)))
    fail<ValueError>("cannot read {} of {}", what, path_);
  remaining_ -= bytes;
}

std::string FileReader::read(std::size_t bytes, std::string_view what) {
  require(bytes, what);
  std::string contents(bytes, '\0');
  read(contents.data(), bytes, what);
  return contents;
}

void replace_file(const std::string& path, const std::vector<std::string_view>& parts) {
  try {
    struct stat old = {};
    const bool exists = stat(path.c_str(), &old) == 0;
    require_success(exists || errno == ENOENT);  // Fails on a loop of links.
    if (exists) {
      // Renaming would also replace a device, a pipe or a read-only file.
      if (!S_ISREG(old.st_mode)) fail<ValueError>("cannot write {}: it is not a regular file", path);
      require_success(access(path.c_str(), W_OK) == 0);
    }
    Draft draft(follow_links(path), exists ? 0600 : 0666);  // Private until it has the old file's permissions.
    if (exists) draft.inherit_access(old);
    for (const std::string_view part : parts) draft.write(part);
    draft.publish();
  } catch (const std::system_error& error) {
    fail<ValueError>("cannot write {}: {}", path, error.code().message());
  }
}

// The loader's $ORIGIN is absolute, and so outlasts a change of the working directory.
std::string beside_library(std::string_view name) {
  Dl_info symbol{};
  void* library = nullptr;
  std::array<char, PATH_MAX> origin{};
  dladdr1(reinterpret_cast<const void*>(&follow_links), &symbol, &library, RTLD_DL_LINKMAP);
  dlinfo(library, RTLD_DI_ORIGIN, origin.data());
  return fs::path(origin.data()) / name;
}

}  // namespace lamina::detail
