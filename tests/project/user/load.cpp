// A user's program that only runs a saved kernel: load FILE IS_NATIVE
#include <lamina/transforms/compile.hpp>
#include <string_view>

int main(int /*argc*/, char** argv) {
  const lamina::Kernel kernel = lamina::load_kernel(argv[1]);
  lamina::Workspace work = kernel.workspace();
  double slope = 0;
  kernel.run({0.0}, {slope}, work);
  return slope == 1 && kernel.is_native() == (std::string_view(argv[2]) == "true") ? 0 : 1;
}
