#pragma once

#include <cstdint>

// Each source file in this folder is compiled once per instruction set, with LAMINA_ISA naming it. It defines its
// specialisation of a function template that returns a table of raw-pointer functions, and nothing else with external
// linkage: the linker would otherwise be free to give a baseline caller an AVX-512 copy of an inline function.
namespace lamina::detail::host {

enum class Isa : std::uint8_t { Baseline, Avx2, Avx512 };

// The widest that this processor has, unless the environment variable LAMINA_ISA asks for a narrower one.
Isa best_isa();

// Calls f.template operator()<isa>(): pass `[]<Isa isa>() { return &loops<isa>(); }`.
template <class F>
auto for_isa([[maybe_unused]] Isa isa, const F& f) {
#ifdef __x86_64__
  if (isa == Isa::Avx512) return f.template operator()<Isa::Avx512>();
  if (isa == Isa::Avx2) return f.template operator()<Isa::Avx2>();
#endif
  return f.template operator()<Isa::Baseline>();
}

template <class F>
auto for_best_isa(const F& f) {
  return for_isa(best_isa(), f);
}

}  // namespace lamina::detail::host
