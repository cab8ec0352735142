#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/support/scratch.hpp"
#include "tests/support/testing.hpp"

namespace fs = std::filesystem;
using namespace std::string_literals;

namespace {

struct NpyScratch : Scratch {
  Tensor load(const std::string& bytes) const { return lm::load_npy(write(bytes)); }
  Verdict refuses(const std::string& bytes, std::string_view reason) const {
    return throws<lm::ValueError>([&] { load(bytes); }, reason);
  }
};

std::string npy_file(const std::string& header, const std::string& data, char version = 1) {
  std::string length{static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  length.resize(version == 1 ? 2 : 4);
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string dictionary(const std::string& descr, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': '" + descr + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

}  // namespace

TEST_CASE_METHOD(NpyScratch, "save_npy writes the bytes that NumPy does") {
  lm::save_npy(path, tensor({1, 258}, lm::int32));
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string header = "{'descr': '<i4', 'fortran_order': False, 'shape': (2,), }" + std::string(60, ' ') + "\n";
  CHECK(bytes.str() == npy_file(header, "\1\0\0\0\2\1\0\0"s));
}

TEST_CASE_METHOD(NpyScratch, "every dtype and layout survives saving and loading") {
  const Tensor block = lm::reshape(lm::arange(-12, 12), {2, 3, 4});
  for (const lm::DType dtype : {lm::boolean, lm::int32, lm::int64, lm::float32, lm::float64}) {
    for (const Tensor& x : {block.to(dtype), lm::flip(lm::transpose(block.to(dtype), 0, 2), 1), tensor(3, dtype),
                            lm::ones({3, 2}, dtype), lm::zeros({2, 0}, dtype)}) {
      lm::save_npy(path, x);
      CHECK(equal(lm::load_npy(path), x));
    }
  }
  CHECK(file_count() == 1);
}

TEST_CASE_METHOD(NpyScratch, "load_npy reads every version, order and spelling") {
  for (const char version : {'\1', '\2', '\3'})
    CHECK(equal(load(npy_file(dictionary("<f4", "()"), "\0\0\xc0\x3f"s, version)), tensor(1.5F)));
  CHECK(equal(load(npy_file(dictionary(">f8", "(1,)"), "\xc0\4\0\0\0\0\0\0"s)), tensor({-2.5})));
  CHECK(equal(load(npy_file(dictionary(">i4", "(2L,)"), "\0\0\0\1\0\0\1\2"s)), tensor({1, 258}, lm::int32)));
  CHECK(equal(load(npy_file(dictionary("|b1", "(2, 3)", "True"), "\1\0\1\0\0\1"s)),
              tensor({{true, true, false}, {false, false, true}})));
  CHECK(
      equal(load(npy_file(R"({"shape":(0,3),"fortran_order":True,"descr":"<i8"})", "")), lm::zeros({0, 3}, lm::int64)));
}

TEST_CASE_METHOD(NpyScratch, "any non-zero byte is true") {
  CHECK(equal(load(npy_file(dictionary("|b1", "(3,)"), "\0\2\xff"s)).to(lm::int64), tensor({0, 1, 1})));
}

TEST_CASE_METHOD(NpyScratch, "load_npy names a dtype that it cannot hold") {
  CHECK(refuses(npy_file(dictionary("|u1", "(1,)"), "a"), "holds dtype uint8 ('|u1'); convert it"));
  CHECK(refuses(npy_file(dictionary("<f2", "(0,)"), ""), "float16"));
  CHECK(refuses(npy_file(dictionary("<f2", "(0,)"), ""), "float16"));
  CHECK(refuses(npy_file(dictionary("|O", "(0,)"), ""), "object"));
  CHECK(refuses(npy_file(dictionary("", "(0,)"), ""), "unknown"));
  CHECK(refuses(npy_file("{'descr': [('a', '<f8')], 'fortran_order': False, 'shape': (0,)}", ""), "structured"));
}

TEST_CASE_METHOD(NpyScratch, "load_npy refuses a damaged file before it allocates") {
  const std::string whole = npy_file(dictionary("<f4", "(2,)"), "12345678");
  for (std::size_t size = 0; size < whole.size(); ++size) CHECK(refuses(whole.substr(0, size), "is truncated"));
  CHECK(refuses(npy_file(dictionary("<f8", "(100000000000000,)"), "abc"), "800000000000000 bytes, but only 3"));
  CHECK(refuses(npy_file(dictionary("<f8", "(4294967296, 4294967296, 0)"), ""), "too large a shape"));
  CHECK(refuses(npy_file(dictionary("<f8", "(99999999999999999999999,)"), ""), "too large a shape"));
  CHECK(refuses(npy_file(dictionary("<f8", "(-1,)"), ""), "expected a size"));
  CHECK(refuses(npy_file("{'descr': '<f8', 'shape': ()}", ""), "no 'fortran_order'"));
  CHECK(refuses(npy_file("{'shape': (), 'shape': ()}", ""), "repeated key 'shape'"));
  CHECK(refuses("\x93NUMPY\2\0\xff\xff\xff\xff"s, "a header of 4294967295 bytes"));
  CHECK(refuses(npy_file("", "", 4), "version 4.0"));
  CHECK(refuses("PK\3\4", ".npz"));
  CHECK(refuses("1,2,3\n", "is not a .npy file"));
  CHECK(throws<lm::ValueError>([&] { lm::load_npy(folder / "absent"); }, "load_npy: cannot read"));
  CHECK(throws<lm::ValueError>([&] { lm::load_npy(folder); }, "directory"));
}

TEST_CASE_METHOD(NpyScratch, "a save that fails half way leaves the old file") {
  lm::save_npy(path, tensor({1.0, 2.0}));
  rlimit saved{};
  getrlimit(RLIMIT_FSIZE, &saved);
  const rlimit small{4096, saved.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const Verdict verdict = throws<lm::ValueError>([&] { lm::save_npy(path, lm::ones({10000})); }, "cannot write");
  setrlimit(RLIMIT_FSIZE, &saved);
  CHECK(verdict);
  CHECK(equal(lm::load_npy(path), tensor({1.0, 2.0})));
  CHECK(file_count() == 1);
}

TEST_CASE_METHOD(NpyScratch, "a process that is killed in the middle of a save leaves the old file") {
  lm::save_npy(path, tensor({1.0, 2.0}));
  const Tensor large = tensor(std::vector<double>(10000));
  const pid_t child = fork();
  if (child == 0) {
    const rlimit small{4096, 4096};
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    setrlimit(RLIMIT_FSIZE, &small);
    lm::save_npy(path, large);
    _exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(WTERMSIG(status) == SIGKILL);
  CHECK(equal(lm::load_npy(path), tensor({1.0, 2.0})));
}

TEST_CASE_METHOD(NpyScratch, "save_npy keeps links and permissions, and replaces only regular files") {
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::create_symlink(path.filename(), folder / "link");
  lm::save_npy(folder / "link", tensor(1));
  fs::permissions(path, owner_only);
  lm::save_npy(folder / "link", tensor(2));
  CHECK(equal(lm::load_npy(path), tensor(2)));
  CHECK(fs::status(path).permissions() == owner_only);

  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  fs::create_symlink("loop", folder / "loop");
  for (const char* name : {"pipe", "loop", ".", "absent/x.npy"})
    CHECK(throws<lm::ValueError>([&] { lm::save_npy(folder / name, tensor(1)); }, "save_npy: cannot write"));
  CHECK(throws<lm::ValueError>([&] { lm::load_npy(folder / "pipe"); }, "not a regular file"));
}

TEST_CASE_METHOD(NpyScratch, "save_npy keeps a file's owner, and gives a new file the usual permissions") {
  const mode_t mask = umask(022);
  lm::save_npy(path, tensor(1));
  umask(mask);
  CHECK(static_cast<int>(fs::status(path).permissions()) == 0644);

  const uid_t owner = geteuid() == 0 ? 4321 : geteuid();
  REQUIRE(chown(path.c_str(), owner, -1) == 0);
  lm::save_npy(path, tensor(2));
  struct stat saved = {};
  REQUIRE(stat(path.c_str(), &saved) == 0);
  CHECK(saved.st_uid == owner);
  CHECK((saved.st_mode & ALLPERMS) == 0644);
}

TEST_CASE_METHOD(NpyScratch, "save_npy works under a derivative, but not on a batch") {
  const auto f = [&](const Tensor& x) {
    lm::save_npy(path, x);
    return x;
  };
  lm::grad(f)(tensor(4.0));
  CHECK(equal(lm::load_npy(path), tensor(4.0)));
  CHECK(throws<lm::TransformError>([&] { lm::vmap(f)(lm::ones({2})); }, "batched by vmap"));
}
