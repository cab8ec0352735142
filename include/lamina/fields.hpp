#pragma once

#include <tuple>

// Makes a struct a tree. List every field, in the order of declaration:
//   struct Params { lm::Tensor w, b; LAMINA_FIELDS(w, b) };
#define LAMINA_FIELDS(...)                                     \
  auto lamina_fields() { return std::tie(__VA_ARGS__); }       \
  auto lamina_fields() const { return std::tie(__VA_ARGS__); } \
  static constexpr const char* lamina_field_names() { return #__VA_ARGS__; }
