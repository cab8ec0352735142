#include <algorithm>

#include "src/compiler/c/function.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler::c {
namespace {

constexpr std::string_view keywords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield "
    "compl concept const const_cast consteval constexpr constinit continue decltype default delete do double "
    "dynamic_cast else enum explicit export extern false float for friend goto if inline int long main mutable "
    "namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast "
    "requires restrict return short signed sizeof static static_assert static_cast std struct switch template this "
    "thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile while xor "
    "xor_eq ";

// Those of <math.h>, which also come with an f or an l at the end, and those that compilers emit calls of.
constexpr std::string_view library_names =
    " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs fdim floor fma "
    "fmax fmin fmod fpclassify frexp gamma hypot ilogb isfinite isgreater isgreaterequal isinf isless islessequal "
    "islessgreater isnan isnormal isunordered j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint "
    "lround math_errhandling modf nan nearbyint nextafter nexttoward pow remainder remquo rint round scalbln scalbn "
    "signbit signgam sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn abs memcpy memmove memset INFINITY NAN ";

// Of the printer's own names, and of the macros in the headers that it includes.
constexpr std::array prefixes{"_",     "lm_",   "LAMINA_", "DBL_",     "DECIMAL_", "FLT_",  "FP_",  "HUGE_",  "INT",
                              "LDBL_", "MATH_", "M_",      "PTRDIFF_", "SIG_",     "SIZE_", "UINT", "WCHAR_", "WINT_"};

bool is_listed(std::string_view list, std::string_view name) {
  return list.find(text(" {} ", name)) != std::string_view::npos;
}

}  // namespace

void require_function_name(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_allowed = [&](char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  if (name.empty() || is_digit(name[0]) || !std::ranges::all_of(name, is_allowed))
    fail<ValueError>("the name must be a C identifier (letters, digits and _), got \"{}\"", name);
  const std::string_view stem = name.ends_with('f') || name.ends_with('l') ? name.substr(0, name.size() - 1) : name;
  if (is_listed(keywords, name) || is_listed(library_names, name) || is_listed(library_names, stem) ||
      name.ends_with("_t") ||
      std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); }))
    fail<ValueError>("the name \"{}\" is reserved by C, by C++ or by the generated code; choose another", name);
}

}  // namespace lamina::detail::compiler::c
