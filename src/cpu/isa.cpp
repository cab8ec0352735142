#include "src/cpu/simd/isa.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "src/core/fail.hpp"
#include "src/cpu/processor.hpp"

namespace lamina::detail::host {
namespace {

Isa widest_supported() {
#ifdef __x86_64__
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2");
  if (!avx2) return Isa::Baseline;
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

const Processor& processor_of(Isa isa) {
#ifdef __x86_64__
  static constexpr std::array all{
      Processor{"x86-64", "", 16, false}, Processor{"x86-64 avx2", "+avx2,+fma,+bmi,+bmi2", 32, true},
      Processor{"x86-64 avx512", "+avx2,+fma,+bmi,+bmi2,+avx512f,+avx512dq,+avx512bw,+avx512vl", 64, true}};
#else
  static constexpr std::array all{Processor{"aarch64", "+neon", 16, true}};
#endif
  return all.at(static_cast<std::size_t>(isa));
}

Isa best_isa() {
  static const Isa isa = std::min(widest_supported(), widest_allowed());
  return isa;
}

}  // namespace lamina::detail::host
