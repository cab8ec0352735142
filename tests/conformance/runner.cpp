#include "tests/conformance/runner.hpp"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <ostream>

#include "tests/conformance/case.hpp"
#include "tests/conformance/replay.hpp"

namespace lamina::testing {
namespace {

namespace fs = std::filesystem;

constexpr const char* usage = "usage: lamina-conformance [--device cpu|cuda] FOLDER [OP...]";

struct Options {
  fs::path folder;
  std::vector<std::string> ops;
  Device device = cpu;
};

Device parse_device(const std::string& name) {
  if (name == "cpu") return cpu;
  if (name != "cuda") throw Failure("unknown device \"" + name + "\"\n" + usage);
  if (!cuda_available()) throw Failure("no CUDA device is available");
  return cuda();
}

Options parse_options(const std::vector<std::string>& arguments) {
  Options options;
  std::vector<std::string> words;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == "--device" && i + 1 < arguments.size()) options.device = parse_device(arguments[++i]);
    else if (arguments[i].starts_with("-")) throw Failure("bad option " + arguments[i] + "\n" + usage);
    else words.push_back(arguments[i]);
  }
  if (words.empty()) throw Failure(usage);
  options.folder = words[0];
  options.ops.assign(words.begin() + 1, words.end());
  return options;
}

std::vector<fs::path> case_files(const Options& options) {
  if (!fs::is_directory(options.folder)) throw Failure(options.folder.string() + " is not a folder");
  std::vector<fs::path> files;
  files.reserve(options.ops.size());
  for (const std::string& op : options.ops) files.push_back(options.folder / (op + ".jsonl"));
  if (!files.empty()) return files;
  for (const fs::directory_entry& entry : fs::directory_iterator(options.folder))
    if (entry.path().extension() == ".jsonl") files.push_back(entry.path());
  if (files.empty()) throw Failure(options.folder.string() + " holds no .jsonl files");
  std::ranges::sort(files);
  return files;
}

class Runner {
 public:
  explicit Runner(std::ostream& out) : out_(out) {}

  int run(const std::vector<std::string>& arguments) {
    attempt([&] {
      const Options options = parse_options(arguments);
      for (const fs::path& file : case_files(options)) attempt([&] { run_file(file, options.device); });
    });
    out_ << passed_ << " passed, " << failed_ << " failed\n";
    return failed_ == 0 ? 0 : 1;
  }

 private:
  void attempt(const std::function<void()>& body) {
    try {
      body();
    } catch (const std::exception& error) {
      ++failed_;
      out_ << "FAIL " << error.what() << '\n' << std::flush;
    }
  }

  void run_file(const fs::path& file, Device device) {
    std::ifstream in(file);
    const int before = passed_ + failed_;
    std::string line;
    for (int number = 1; std::getline(in, line); ++number) {
      if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
      attempt([&] {
        step(file.filename().string() + ":" + std::to_string(number), [&] {
          const Case parsed = parse_case(file.stem().string(), line, device);
          step(parsed.id, [&] { replay(parsed); });
        });
        ++passed_;
      });
    }
    if (!in.eof()) throw Failure("cannot read " + file.string());
    if (passed_ + failed_ == before) throw Failure(file.string() + " holds no cases");
  }

  std::ostream& out_;
  int passed_ = 0;
  int failed_ = 0;
};

}  // namespace

int run_conformance(const std::vector<std::string>& arguments, std::ostream& out) { return Runner(out).run(arguments); }

}  // namespace lamina::testing
