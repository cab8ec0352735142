#include "tests/compiler/c_module.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>

#include "tests/compiler/guarded_memory.hpp"

namespace lamina::testing {
namespace {

// A temporary folder with the exported files in it.
class Folder {
 public:
  explicit Folder(const CSource& code) : path_(std::filesystem::temp_directory_path() / "lamina-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make a temporary folder");
    write("exported.h", code.header);
    write("exported.c", code.source);
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  void write(const std::string& name, const std::string& text) const { std::ofstream(*this / name) << text; }

  void compile(const std::string& arguments) const {
    const std::string command =
        "cd '" + path_ + "' && '" LAMINA_C_COMPILER "' -Wall -Wextra -Werror -pedantic " + arguments + " > log 2>&1";
    if (std::system(command.c_str()) == 0) return;
    std::ifstream log(*this / "log");
    throw std::runtime_error(command + "\n" + std::string(std::istreambuf_iterator<char>(log), {}));
  }

 private:
  std::string path_;
};

}  // namespace

CModule::CModule(const CSource& code, std::size_t inputs, std::vector<detail::TensorType> outputs,
                 std::string_view flags)
    : outputs_(std::move(outputs)) {
  std::string arguments;
  for (std::size_t i = 0; i < inputs + outputs_.size(); ++i) arguments += "arrays[" + std::to_string(i) + "], ";
  const Folder folder(code);
  // The source stands alone, and the compiler compares its prototype with that of the header.
  folder.write("module.c",
               "#include \"exported.c\"\n#include \"exported.h\"\n"
               "const unsigned long work_bytes = EXPORTED_WORK_BYTES;\n"
               "int call(void* const* arrays, void* work) { (void)arrays; return exported(" +
                   arguments + "work); }\n");
  folder.compile("-std=c99 -shared -fPIC " + std::string(flags) + " module.c -o module.so -lm");
  library_ = dlopen((folder / "module.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library_ == nullptr) throw std::runtime_error(dlerror());
}

CModule::~CModule() { dlclose(library_); }

CModule::Result CModule::operator()(const std::vector<Tensor>& inputs) const {
  const GuardedArrays arrays(inputs, outputs_, *static_cast<const unsigned long*>(dlsym(library_, "work_bytes")));
  const int status =
      reinterpret_cast<int (*)(void* const*, void*)>(dlsym(library_, "call"))(arrays.inputs(), arrays.work());
  return {status, status == 0 ? arrays.results() : std::vector<Tensor>()};
}

std::string output_of(const CSource& code, const std::string& main) {
  const Folder folder(code);
  folder.write("main.c", "#include <stdio.h>\n#include \"exported.h\"\n" + main);
  folder.compile("-std=c99 -shared -fPIC " + std::string(optimising) + " main.c exported.c -o main.so -lm");
  void* const library = dlopen((folder / "main.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());
  std::array<char, 1024> printed{};
  reinterpret_cast<void (*)(char*)>(dlsym(library, "report"))(printed.data());
  dlclose(library);
  return printed.data();
}

std::string listed_message(const CSource& code, int check) {
  const std::string label = "  " + std::to_string(check) + ": ";
  const std::size_t at = code.header.find(label);
  if (at == std::string::npos) throw std::logic_error("the header lists no check " + std::to_string(check));
  return code.header.substr(at + label.size(), code.header.find('\n', at) - at - label.size());
}

void require_usable_from_cpp(const CSource& code) {
  const Folder folder(code);
  folder.write("main.cpp",
               "#include \"exported.h\"\n#include \"exported.h\"\nauto* function = &exported;\nint main() {}\n");
  folder.compile("-std=c99 -c exported.c");
  folder.compile("main.cpp exported.o -lm");
}

}  // namespace lamina::testing
