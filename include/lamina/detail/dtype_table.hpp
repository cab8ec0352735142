#pragma once

#include <cstdint>

// The dtypes, in the order of promotion. The suffix is that of C's literals and maths functions.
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
