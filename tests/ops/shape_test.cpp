#include <cstdint>

#include "tests/support/derivatives.hpp"

namespace {

constexpr std::int64_t huge = INT64_MAX;

// 0, 1, 2, ... in the given shape.
Tensor counting(const lm::Shape& shape) { return lm::reshape(lm::arange(lm::zeros(shape).numel()), shape); }

std::vector<std::int64_t> lengths(const std::vector<Tensor>& pieces) {
  std::vector<std::int64_t> result;
  result.reserve(pieces.size());
  for (const Tensor& piece : pieces) result.push_back(piece.size(0));
  return result;
}

}  // namespace

TEST_CASE("reshape keeps row-major order, whatever the strides") {
  CHECK(equal(lm::reshape(counting({2, 3}), {-1, 2}), tensor({{0, 1}, {2, 3}, {4, 5}})));
  CHECK(equal(lm::flatten(lm::transpose(counting({2, 3}), 0, 1)), tensor({0, 3, 1, 4, 2, 5})));
  CHECK(equal(lm::flatten(tensor(7)), tensor({7})));
  CHECK(lm::flatten(lm::zeros({2, 3, 4, 5}), 1, -2).shape() == lm::Shape{2, 12, 5});
  CHECK(lm::reshape(lm::zeros({2, 0}), {-1, 2}).shape() == lm::Shape{0, 2});

  CHECK(message_of<lm::ShapeError>([] { lm::reshape(counting({2, 3}), {4, -1}); }) ==
        "reshape: shape [4, -1] does not fit the 6 elements of shape [2, 3]");
  CHECK(throws<lm::ShapeError>([] { lm::reshape(counting({2, 3}), {-1, -1}); }, "only one size may be -1"));
  CHECK(throws<lm::ShapeError>([] { lm::reshape(counting({2, 3}), {-2, -3}); }, "below -1"));
  CHECK(throws<lm::ShapeError>([] { lm::reshape(lm::zeros({0}), {0, -1}); }, "could be any size"));
  CHECK(throws<lm::ValueError>([] { lm::flatten(counting({2, 3}), 1, 0); }, "flatten: start_dim 1"));
}

TEST_CASE("dims are added, dropped and moved") {
  const Tensor x = lm::zeros({1, 2, 1, 3});
  CHECK(lm::squeeze(x).shape() == lm::Shape{2, 3});
  CHECK(lm::squeeze(x, {1, -2}).shape() == lm::Shape{1, 2, 3});
  CHECK(lm::unsqueeze(x, -1).shape() == lm::Shape{1, 2, 1, 3, 1});
  CHECK(lm::movedim(lm::zeros({2, 3, 4, 5}), {0, -1}, {2, 0}).shape() == lm::Shape{5, 3, 2, 4});
  CHECK(equal(lm::permute(counting({2, 1, 2}), {2, 0, 1}), tensor({{{0}, {2}}, {{1}, {3}}})));
  CHECK(equal(lm::transpose(tensor(3), 0, -1), tensor(3)));
  CHECK(equal(lm::expand(tensor({{1}, {2}}), {1, -1, 2}), tensor({{{1, 1}, {2, 2}}})));

  CHECK(throws<lm::ValueError>([&] { lm::permute(x, {0, 1, 2, -2}); }, "more than once"));
  CHECK(throws<lm::ShapeError>([&] { lm::permute(x, {0, 1}); }, "each dim of shape [1, 2, 1, 3]"));
  CHECK(throws<lm::ValueError>([&] { lm::movedim(x, {0, 1}, {1}); }, "equally long"));
  CHECK(throws<lm::ShapeError>([] { lm::broadcast_to(lm::zeros({2}), {3}); }, "broadcast_to: input has shape [2]"));
  CHECK(throws<lm::ShapeError>([] { lm::expand(lm::zeros({2}), {-1, 2}); }, "negative"));
}

TEST_CASE("narrow, select, flip and roll") {
  const Tensor x = counting({2, 3});
  CHECK(equal(lm::narrow(x, 1, -2, 2), tensor({{1, 2}, {4, 5}})));
  CHECK(lm::narrow(x, 1, 3, 0).shape() == lm::Shape{2, 0});
  CHECK(equal(lm::select(x, -1, -1), tensor({2, 5})));
  CHECK(equal(lm::flip(x, {0, 1}), tensor({{5, 4, 3}, {2, 1, 0}})));
  CHECK(equal(lm::roll(x, 1), tensor({{5, 0, 1}, {2, 3, 4}})));
  CHECK(equal(lm::roll(x, {1, -4}, {0, 1}), tensor({{4, 5, 3}, {1, 2, 0}})));

  CHECK(throws<lm::ShapeError>([&] { lm::narrow(x, 1, 2, 2); }, "do not fit in dim 1 of size 3"));
  CHECK(message_of<lm::IndexError>([&] { lm::select(x, 0, -3); }) ==
        "select: index -3 is out of range for dim 0 of size 2");
  CHECK(throws<lm::ValueError>([&] { lm::roll(x, {1, 2}); }, "one shift for each dim"));
}

TEST_CASE("cat and stack promote, and name the shapes that do not fit") {
  CHECK(equal(lm::cat({tensor({true}), tensor({2.5F}), tensor({3})}), tensor({1.0F, 2.5F, 3.0F})));
  CHECK(equal(lm::cat({lm::zeros({0}, lm::int64), counting({1, 2}), counting({1, 1})}, 1), tensor({{0, 1, 0}})));
  CHECK(equal(lm::stack({tensor(1), tensor(2.0)}), tensor({1.0, 2.0})));
  CHECK(equal(lm::stack({tensor({1, 2}), tensor({3, 4})}), tensor({{1, 2}, {3, 4}})));
  CHECK(equal(lm::stack({tensor({1, 2}), tensor({3, 4})}, -1), tensor({{1, 3}, {2, 4}})));
  CHECK(std::signbit(lm::stack({tensor(-0.0), tensor(1.0)})[0].item<double>()));

  CHECK(message_of<lm::ShapeError>([] { lm::cat({counting({2, 3}), counting({2, 2})}); }) ==
        "cat: shapes may differ only in dim 0, got [2, 3] and [2, 2]");
  CHECK(throws<lm::ShapeError>([] { lm::stack({tensor({1}), tensor(1)}); }, "[1] and []"));
  CHECK(throws<lm::ValueError>([] { lm::cat({}); }, "empty"));
  CHECK(throws<lm::ValueError>([] { lm::stack({tensor(1), Tensor()}); }, "undefined"));
}

TEST_CASE("split, chunk and unbind") {
  const Tensor x = lm::arange(5);
  using Lengths = std::vector<std::int64_t>;
  CHECK(lengths(lm::split(x, 2)) == Lengths{2, 2, 1});
  CHECK(lengths(lm::split(x, {1, 0, 4})) == Lengths{1, 0, 4});
  CHECK(lengths(lm::chunk(x, 4)) == Lengths{2, 2, 1});
  CHECK(lengths(lm::chunk(lm::zeros({0}), 2)) == Lengths{0, 0});
  CHECK(equal(lm::split(x, {2, 3})[1], tensor({2, 3, 4})));
  CHECK(equal(lm::unbind(counting({2, 3}), 1)[2], tensor({2, 5})));

  CHECK(throws<lm::ShapeError>([&] { lm::split(x, {2}); }, "must add up to 5"));
  CHECK(throws<lm::ValueError>([&] { lm::split(x, {6, -1}); }, "negative"));
  CHECK(throws<lm::ValueError>([&] { lm::chunk(x, 0); }, "chunks must be positive"));
}

TEST_CASE("tile, repeat_interleave, pad, meshgrid and diff") {
  CHECK(equal(lm::tile(tensor({1, 2}), {2, 2}), tensor({{1, 2, 1, 2}, {1, 2, 1, 2}})));
  CHECK(equal(lm::tile(tensor({{1}, {2}}), 2), tensor({{1, 1}, {2, 2}})));
  CHECK(equal(lm::repeat_interleave(counting({2, 1}), 2), tensor({0, 0, 1, 1})));
  CHECK(equal(lm::repeat_interleave(counting({1, 2}), 2, 0), tensor({{0, 1}, {0, 1}})));
  CHECK(equal(lm::pad(tensor({{1, 2, 3}}), {-1, 1, 1, 0}), tensor({{0, 0, 0}, {2, 3, 0}})));
  CHECK(equal(lm::pad(tensor({{1, 2, 3}}), {1, -2, 0, 1}, 9), tensor({{9, 1}, {9, 9}})));
  CHECK(std::signbit(lm::pad(tensor({1.0}), {1, 0}, -0.0)[0].item<double>()));
  CHECK(equal(lm::meshgrid({tensor({1, 2}), tensor({3, 4, 5})}, "xy")[0], tensor({{1, 2}, {1, 2}, {1, 2}})));
  CHECK(equal(lm::diff(tensor({1, 4, 9, 16}), 2), tensor({2, 2})));
  CHECK(equal(lm::diff(tensor({1, 4}), 1, 0, tensor({0.5}), tensor({4})), tensor({0.5, 3.0, 0.0})));
  CHECK(equal(lm::diff(tensor({true, true, false})), tensor({false, true})));

  CHECK(throws<lm::ShapeError>([] { lm::pad(lm::zeros({3}), {-4, 2}); }, "crops more than the 3 elements"));
  CHECK(throws<lm::ShapeError>([] { lm::pad(lm::zeros({3}), {1, 1, 1, 1}); }, "more pairs"));
  CHECK(throws<lm::ValueError>([] { lm::meshgrid({tensor({1})}, "ji"); }, "got \"ji\""));
}

TEST_CASE("diagonals and triangles") {
  const Tensor x = counting({2, 3}) + 1;
  CHECK(equal(lm::diagonal(x, 1), tensor({2, 6})));
  CHECK(equal(lm::diagonal(x, 1, 1, 0), tensor({4})));
  CHECK(equal(lm::diagonal(counting({2, 2, 2}), 0, 0, 2), tensor({{0, 5}, {2, 7}})));
  CHECK(equal(lm::diag(tensor({1, 2}), -1), tensor({{0, 0, 0}, {1, 0, 0}, {0, 2, 0}})));
  CHECK(equal(lm::diag_embed(tensor({{7}}), 1, 2, 0), tensor({{{0, 0}}, {{7, 0}}})));
  CHECK(equal(lm::tril(x), tensor({{1, 0, 0}, {4, 5, 0}})));
  CHECK(equal(lm::triu(x, 1), tensor({{0, 2, 3}, {0, 0, 6}})));
  CHECK(equal(lm::tril(tensor({{1.0, not_a_number}})), tensor({{1.0, 0.0}})));
  CHECK(equal(lm::trace(lm::eye(3, lm::boolean)), tensor(3)));

  CHECK(throws<lm::ValueError>([&] { lm::diagonal(x, 0, 1, -1); }, "different dims"));
  CHECK(throws<lm::ShapeError>([] { lm::triu(lm::zeros({3})); }, "at least 2 dims"));
}

TEST_CASE("extreme parameters give the right result or a typed error") {
  const Tensor x = counting({2, 3});
  CHECK(equal(lm::tril(x, huge), x));
  CHECK(equal(lm::triu(x, INT64_MIN), x));
  CHECK(lm::diagonal(x, INT64_MIN, 1, 0).shape() == lm::Shape{0});
  CHECK(equal(lm::roll(x, INT64_MIN, 1), tensor({{2, 0, 1}, {5, 3, 4}})));
  CHECK(lm::diff(x, huge).shape() == lm::Shape{2, 0});
  CHECK(lm::split(x, huge).size() == 1);
  CHECK(lm::chunk(x, huge).size() == 2);

  CHECK_THROWS_AS(lm::reshape(x, {huge, huge, 6}), lm::ShapeError);
  CHECK_THROWS_AS(lm::expand(x, {huge, 2, 3}), lm::ShapeError);
  CHECK_THROWS_AS(lm::narrow(x, 0, huge, huge), lm::ShapeError);
  CHECK_THROWS_AS(lm::narrow(x, 0, INT64_MIN, 1), lm::ShapeError);
  CHECK_THROWS_AS(lm::split(x, {huge, huge, 4}), lm::ShapeError);
  CHECK_THROWS_AS(lm::tile(x, {huge, 2}), lm::ShapeError);
  CHECK_THROWS_AS(lm::repeat_interleave(x, huge), lm::ShapeError);
  CHECK_THROWS_AS(lm::pad(x, {huge, huge}), lm::ShapeError);
  CHECK_THROWS_AS(lm::pad(x, {INT64_MIN, huge}), lm::ShapeError);
  CHECK_THROWS_AS(lm::diag_embed(x, INT64_MIN), lm::ShapeError);
}

TEST_CASE("shape ops move derivatives with the data") {
  const Tensor x = tensor({1.0, 2.0});
  CHECK(derivative_is([](const Tensor& v) { return lm::pad(lm::flip(v, 0), {1, 0}, 5); }, x,
                      tensor({{0.0, 0.0}, {0.0, 1.0}, {1.0, 0.0}})));
  CHECK(derivative_is([](const Tensor& v) { return lm::sum(lm::tile(v, {3, 2})); }, x, tensor({6.0, 6.0})));
  CHECK(second_derivative_is([](const Tensor& v) { return lm::trace(lm::diag(v * lm::roll(v, 1))); }, x,
                             tensor({{0.0, 2.0}, {2.0, 0.0}})));
  CHECK(derivative_is([](const Tensor& m) { return lm::sum(lm::tril(lm::sqrt(m))); },
                      tensor({{1.0, -1.0}, {4.0, 16.0}}), tensor({{0.5, 0.0}, {0.25, 0.125}})));
}
