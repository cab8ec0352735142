#pragma once

#include <cstdint>

// The dtypes that kernels see, in the order of promotion. The suffix is that of C's literals and maths functions.
// X(enumerator, constant, printed name, kind, C++ element, C and CUDA type, C suffix, LLVM type, .npy type code,
//   safetensors name)
#define LAMINA_DTYPES(X)                                                             \
  X(Bool, boolean, "bool", Bool, bool, "bool", "", Int8, "b1", "BOOL")               \
  X(Int32, int32, "int32", Integer, std::int32_t, "int32_t", "", Int32, "i4", "I32") \
  X(Int64, int64, "int64", Integer, std::int64_t, "int64_t", "", Int64, "i8", "I64") \
  LAMINA_FLOATING_DTYPES(X)
#define LAMINA_FLOATING_DTYPES(X)                                                   \
  X(Float32, float32, "float32", Floating, float, "float", "f", Float, "f4", "F32") \
  X(Float64, float64, "float64", Floating, double, "double", "", Double, "f8", "F64")

// A complex tensor is a pair of floating ones; see src/dispatch/complex.hpp.
// X(enumerator, constant, printed name, kind, C++ type of a part, .npy type code, safetensors name)
#define LAMINA_COMPLEX_DTYPES(X)                                    \
  X(Complex64, complex64, "complex64", Complex, float, "c8", "C64") \
  X(Complex128, complex128, "complex128", Complex, double, "c16", "")
#define LAMINA_ALL_DTYPES(X) LAMINA_DTYPES(X) LAMINA_COMPLEX_DTYPES(X)
