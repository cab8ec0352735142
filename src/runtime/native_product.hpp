#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include "src/compiler/ir/program.hpp"
#include "src/cpu/simd/products.hpp"

namespace lamina::detail {

// A compiled program's Product, as calls of the matrix kernel.
class NativeProduct {
 public:
  NativeProduct(const compiler::Program& program, const compiler::Product& product, const compiler::Tiles* tiles);

  std::size_t scratch_bytes() const { return scratch_bytes_; }
  void run(const void* a, const void* b, void* c, std::int64_t tile_size, std::byte* local) const;

 private:
  // One axis, or several that one stride covers.
  struct Range {
    std::int64_t extent = 1;
    std::array<std::int64_t, 3> strides{};  // In a, b and c.
  };
  using Ranges = SmallVector<Range, 64>;

  void run_loops(host::Gemm gemm, std::span<const Range> loops, std::array<const std::byte*, 3> at,
                 std::byte* scratch) const;

  DType dtype_;
  bool accumulates_;
  host::GemmFunction multiply_;
  Ranges axes_;  // By ascending strides.
  std::optional<std::size_t> tiled_;
  std::size_t scratch_offset_, scratch_bytes_;
};

}  // namespace lamina::detail
