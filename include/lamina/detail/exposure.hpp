#pragma once

// LAMINA_IF_OP_##exposure(code) keeps the code if a row of *_functions.def makes an op, and LAMINA_IF_REAL_ if it
// also makes a function of Reals.
#define LAMINA_IF_OP_Manual(...)
#define LAMINA_IF_OP_Op(...) __VA_ARGS__
#define LAMINA_IF_OP_Cmath(...) __VA_ARGS__
#define LAMINA_IF_REAL_Manual(...)
#define LAMINA_IF_REAL_Op(...)
#define LAMINA_IF_REAL_Cmath(...) __VA_ARGS__
