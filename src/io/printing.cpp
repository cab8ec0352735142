// Tensors as NumPy's str() lays them out: brackets, wrapped rows, and "..." for the middle of a long axis.
#include <ostream>

#include "lamina/io.hpp"
#include "src/dispatch/complex.hpp"
#include "src/io/printing_numbers.hpp"
#include "src/ops/validation.hpp"

namespace lamina::detail {
namespace {

constexpr std::size_t line_width = 75;
constexpr std::int64_t max_unelided = 1000;
constexpr std::int64_t edge = 3;  // An elided axis shows this many positions at each end.

// Eliding does nothing for a tensor with very many short axes, so past these only the type is printed.
constexpr std::int64_t max_shown = std::int64_t{1} << 20;

Shape shown_shape(Shape shape) {
  if (numel_of(shape) > max_unelided)
    for (std::int64_t& extent : shape) extent = std::min(extent, 2 * edge);
  return shape;
}

// Appends the elements of x that are shown, in row-major order. It takes views of the rest, and copies none of it.
void collect_shown(const Tensor& x, const Shape& shown, TensorList& pieces) {
  if (x.shape() == shown) {
    pieces.push_back(reshape_to(x, x.numel()));
    return;
  }
  const std::int64_t skipped = x.shape()[0] - shown[0];
  for (std::int64_t i = 0; i < shown[0]; ++i)
    collect_shown(take_at(x, 0, i < edge ? i : i + skipped), sublist(shown, 1), pieces);
}

class Layout {
 public:
  Layout(const Shape& shape, const Shape& shown, std::vector<std::string> words)
      : shape_(shape), shown_(shown), words_(std::move(words)) {}

  std::string write() && {
    write_axis(0);
    return std::move(out_);
  }

 private:
  void write_axis(std::size_t axis) {
    const bool is_last = axis + 1 == shape_.size();
    out_ += '[';
    for (std::int64_t i = 0; i < shown_[axis]; ++i) {
      if (i == edge && shown_[axis] < shape_[axis]) {
        separate(axis, ellipsis.size());
        out_ += ellipsis;
      }
      if (i > 0) separate(axis, words_.front().size());
      if (is_last) out_ += words_[next_word_++];
      else write_axis(axis + 1);
    }
    out_ += ']';
  }

  // A space within a row, unless the next word would leave no room for the closing brackets; line breaks otherwise.
  void separate(std::size_t axis, std::size_t next_width) {
    const std::size_t rank = shape_.size();
    if (axis + 1 == rank && out_.size() - line_start_ + 1 + next_width + rank <= line_width) {
      out_ += ' ';
      return;
    }
    out_.erase(out_.find_last_not_of(' ') + 1);
    out_.append(std::max<std::size_t>(rank - axis - 1, 1), '\n');
    line_start_ = out_.size();
    out_.append(axis + 1, ' ');
  }

  static constexpr std::string_view ellipsis = "...";

  const Shape& shape_;
  const Shape& shown_;
  std::vector<std::string> words_;
  std::size_t next_word_ = 0;
  std::string out_;
  std::size_t line_start_ = 0;
};

std::string print_concrete(const Tensor& x) {
  if (x.ndim() == 0) return print_scalar(x);
  if (x.numel() == 0) return "[]";
  const Shape shown = shown_shape(x.shape());
  if (numel_of(shown) > max_shown) return text("<{}>", type_of(x));
  TensorList pieces;
  collect_shown(x, shown, pieces);
  return Layout(x.shape(), shown, print_aligned(concat(pieces, 0))).write();
}

std::string print_unreadable(const Tensor& x) {
  const Tracer* tracer = as_tracer(x);
  while (tracer->readable() != nullptr) tracer = as_tracer(*tracer->readable());
  Inputs contents;
  return text("<{}, {} by {}>", type_of(x), tracer->add_contents(contents) ? "batched" : "recorded", tracer->transform);
}

}  // namespace
}  // namespace lamina::detail

namespace lamina {

std::string to_string(const Tensor& tensor) {
  const detail::OpScope op("to_string", tensor);
  const Tensor* value = detail::try_read(tensor);
  return value != nullptr ? detail::print_concrete(detail::from_stored(*value)) : detail::print_unreadable(tensor);
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) { return out << to_string(tensor); }

}  // namespace lamina
