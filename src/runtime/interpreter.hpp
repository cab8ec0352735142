#pragma once

#include <vector>

#include "src/compiler/ir/machine_code.hpp"
#include "src/cpu/simd/elementwise.hpp"

namespace lamina::detail {

// A nest as calls of the eager kernels' element loops, on registers that each hold a block of lanes. It takes no time
// to make, and computes the same values as machine code but for the order of sums.
class InterpretedNest {
 public:
  // `bound` lists the axes that the enclosing loops give values to. The instruction set is the machine code's.
  InterpretedNest(const compiler::Program& program, const compiler::CheckRanks& ranks, const compiler::Nest& nest,
                  const compiler::Tiles* tiles, const Axes& bound, host::Isa isa);

  // The registers follow the program's local memory.
  std::size_t scratch_bytes() const { return registers_ * register_bytes_; }
  // The arguments are those of a StepsFunction.
  void run(const compiler::Frame& frame, std::byte* local, const std::int64_t* bound, std::int64_t first,
           std::int64_t last) const;

 private:
  class Assembler;
  class Machine;

  // An affine index. Its terms name variables: the bound axes, and then the loops.
  struct Index {
    compiler::Affine affine;
    std::int64_t lane_step;
  };
  struct Access {
    Index offset;
    compiler::Storage storage;
    std::size_t slot;
    std::array<std::int64_t, 2> scales;
    // For an Accumulate that overwrites: what it starts from, while these variables are at their first values.
    std::optional<std::uint64_t> start{};
    Axes summed{};
  };
  // Any arithmetic is a Unary.
  struct Operation {
    compiler::Opcode opcode;
    std::uint8_t bytes = 0;     // Of an element of the result, or of what is written.
    std::uint8_t repeated = 0;  // Bit k: operand k is the same in all lanes, and has just the first.
    bool varies = false;        // Along the lanes.
    std::uint32_t result = 0;   // Registers, as offsets in bytes.
    std::array<std::uint32_t, 4> operands{};
    std::uint64_t payload = 0;  // A constant's bits, or a position in accesses_ or indices_.
    host::ElementLoop loop = nullptr;
  };

  const compiler::Program& program_;
  bool fuses_multiply_adds_;
  std::size_t bound_;
  Shape extents_;                         // Of the loops.
  std::int64_t lanes_ = -1, tiled_ = -1;  // Positions among the loops.
  std::size_t register_bytes_, registers_ = 0;
  std::vector<Operation> operations_;
  std::vector<Access> accesses_;
  std::vector<Index> indices_;
};

}  // namespace lamina::detail
