#pragma once

#include <functional>
#include <typeinfo>

#include "src/primitives/failed_check.hpp"
#include "tests/support/testing.hpp"

// Functions of an int64 vector, each of which fails several checks or several elements of one.
struct FailingProgram {
  const char* name;
  std::function<Tensor(const Tensor&)> f;
  Tensor argument;
};

// Zeros, and at each of these places a different number that no table has room for.
inline Tensor bad_at(std::int64_t size, const std::vector<std::int64_t>& places) {
  return index_put(lm::zeros({size}, lm::int64), {tensor(places)}, tensor(places) + 1000);
}

inline Tensor look_up_in(std::int64_t size, const Tensor& index) {
  return lm::arange(size, lm::int64, index.device())[index];
}

inline std::vector<FailingProgram> failing_programs(std::int64_t long_size) {
  const auto look_up = [](const Tensor& i) { return look_up_in(5, i); };
  const auto in_steps = [](const Tensor& i) {
    const auto step = [](const Tensor& total, const Tensor& row) {
      const Tensor first = look_up_in(5, row[0]);
      return std::pair(total + look_up_in(6, row[1]) + first, lm::none);
    };
    return lm::scan(step, i[0] * 0, reshape(i, {-1, 2})).first;
  };
  const auto count_down = [](const Tensor& from) {  // It never ends from below 0.
    const auto step = [](const std::pair<Tensor, Tensor>& at) { return std::pair(at.first - 1, at.second + 1); };
    return lm::while_loop([](const auto& at) { return at.first != 0; }, step, std::pair(from, from * 0)).second;
  };
  return {
      {"lanes and threads", [](const Tensor& i) { return exp(look_up_in(5, i).to(lm::float64)); },
       bad_at(long_size, {long_size / 2 + 3, long_size / 2 + 5, long_size - 1})},
      {"the last lanes", look_up, bad_at(101, {100})},
      {"another order in memory", [=](const Tensor& i) { return look_up(transpose(reshape(i, {40, 50}), 0, 1)); },
       bad_at(2000, {9, 1958, 1999})},
      {"unrolled elements of nested examples",
       [=](const Tensor& i) { return lm::vmap(lm::vmap(look_up))(reshape(i, {50, 2, 3})); }, bad_at(300, {47, 48, 51})},
      {"a broadcast", [=](const Tensor& i) { return look_up(broadcast_to(reshape(i, {30, 1}), {20, 30, 40})); },
       bad_at(30, {7, 9})},
      {"the first check, at its later element",
       [](const Tensor& i) {
         const Tensor first = look_up_in(1010, i);
         return first + look_up_in(5, i[3]);
       },
       bad_at(64, {3, 60})},
      {"two values", [](const Tensor& i) { return searchsorted(i.to(lm::float32) / 8, i[0].to(lm::float32)); },
       bad_at(40, {20, 30})},
      {"a later check in an earlier step", in_steps, bad_at(20, {7, 8})},
      {"a branch",
       [](const Tensor& i) {
         return lm::cond(i[0] > 0, [&] { return look_up_in(4, i); }, [&] { return look_up_in(5, i); });
       },
       bad_at(20, {7, 8})},
      {"a check that guards a loop",
       [=](const Tensor& i) {
         look_up_in(5, i[1]);
         return count_down(-i[1]);
       },
       bad_at(2, {1})},
      {"a check that guards a batched loop",
       [=](const Tensor& i) {
         look_up_in(5, i);
         return lm::vmap(count_down)(-flip(i, 0));
       },
       bad_at(long_size, {1})},
      {"a later example in an earlier step", [=](const Tensor& i) { return lm::vmap(in_steps)(reshape(i, {100, 6})); },
       bad_at(600, {4, 595})},
      {"a loop's result, before a check that does not wait for the loop",
       [=](const Tensor& i) {
         const Tensor first = look_up_in(5, count_down(i[0] + 9));
         return first + look_up_in(6, i[1]);
       },
       bad_at(2, {1})},
      {"a later check of the step before a loop",
       [=](const Tensor& i) {
         const auto step = [&](const Tensor& from, const Tensor& row) {
           const Tensor steps = count_down(from);
           look_up_in(5, row);
           return std::pair(steps - row, lm::none);
         };
         return lm::scan(step, i[0] + 2, i).first;
       },
       bad_at(4, {1, 2})},
  };
}

// All that tells one error from another.
template <std::invocable F>
std::string description_of_error(const F& f) {
  try {
    f();
  } catch (const lm::Error& error) {
    return typeid(error).name() + (' ' + to_string(error.example())) + ' ' + error.what();
  }
  FAIL("nothing was thrown");
  return {};
}
