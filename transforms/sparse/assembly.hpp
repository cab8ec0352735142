#pragma once

#include "transforms/sparse/blocks.hpp"
#include "transforms/sparse/slots.hpp"

namespace lamina::detail::sparse {

// Element-wise assembly: the chain rule, cut at the regions of a function.
//
//   Jacobian = direct + back * blocks * front
//
// `front` takes x to the regions' inputs, `back` takes their outputs to the function's, and `direct` is all that goes
// round them. Those three are coloured. For gathers and sums, front and back are constants that cost nothing.
class Assembly {
 public:
  // Null if the function has no such form, or if that would take more work than a colouring.
  static std::shared_ptr<const Assembly> of(const char* transform, const GraphPtr& function,
                                            std::size_t differentiated);

  Pattern pattern() const;
  // The most that any part needs.
  Line colours() const;
  // From the function's arguments to the entries of a pattern, which may lack some or have more.
  GraphPtr record_entries(const Pattern& pattern) const;

 private:
  struct Coloured {
    Coloured(Jacobian its_jacobian, Pattern its_pattern)
        : jacobian(std::move(its_jacobian)),
          pattern(std::move(its_pattern)),
          compression(compress(pattern, jacobian.modes())) {}

    Jacobian jacobian;
    Pattern pattern;
    Compression compression;
  };

  // The entries of front that reach each column of a block, or those of back that leave each row. An element with
  // fewer than the most has -1 for the others.
  struct Links {
    Line count(Line line) const { return starts[line + 1] - starts[line]; }

    Lines starts{0};  // By line of the block.
    Lines entries{};  // [elements, starts.back()]
  };

  // An element has a term for each entry of its block, each link of that entry's row, and each link of its column.
  struct Part {
    Blocks blocks;
    Links front{}, back{};
    Lines first_terms{0};  // By entry of the block.
  };

  // An entry of back, as a link of one row of one block.
  struct Outlet {
    Line part, element, row, link;
  };

  Assembly(GraphPtr function, Coloured front, Coloured back, Coloured direct)
      : function_(std::move(function)),
        front_(std::move(front)),
        back_(std::move(back)),
        direct_(std::move(direct)),
        outlets_(back_.pattern.entries()) {}

  bool link(std::vector<Blocks> all);
  template <std::invocable<Line, std::int64_t, Line> Visit>
  void for_each_term(Line row, const Visit& visit) const;
  std::vector<Terms> find_slots(const Pattern& pattern) const;
  static Tensor term_values(const Part& part, const TensorList& arguments, const Tensor& front, const Tensor& back,
                            const Lines& terms, DType dtype);

  GraphPtr function_;
  Coloured front_, back_, direct_;
  std::vector<Part> parts_;
  std::vector<Outlet> outlets_;
};

}  // namespace lamina::detail::sparse
