#include "src/cpu/simd/isa.hpp"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "src/core/fail.hpp"
#include "src/cpu/elementwise.hpp"

namespace lamina::detail::host {
namespace {

Isa widest_supported() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::Baseline;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  return avx512 ? Isa::Avx512 : Isa::Avx2;
#else
  return Isa::Baseline;
#endif
}

Isa widest_allowed() {
  const char* setting = std::getenv("LAMINA_ISA");
  const std::string_view name = setting == nullptr ? "" : setting;
  if (name == "baseline") return Isa::Baseline;
  if (name == "avx2") return Isa::Avx2;
  if (name == "avx512" || name.empty()) return Isa::Avx512;
  fail<ValueError>("the environment variable LAMINA_ISA must be baseline, avx2 or avx512, got \"{}\"", name);
}

}  // namespace

bool has_fused_multiply_add() {
#ifdef __x86_64__
  __builtin_cpu_init();
  return __builtin_cpu_supports("fma");
#else
  return true;
#endif
}

Isa best_isa() {
  static const Isa isa = std::min(widest_supported(), widest_allowed());
  return isa;
}

}  // namespace lamina::detail::host
