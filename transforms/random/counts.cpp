// Poisson and binomial draws, which need loops. A small mean is inverted term by term, and a large one goes through
// Hormann's transformed rejection. An element's numbers depend only on its position and the round, so it gets the same
// draw however long the others take.
#include "lamina/detail/flat_control.hpp"
#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/random.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/ops/random_bits.hpp"
#include "src/ops/reduction.hpp"
#include "src/ops/special_stirling.hpp"

namespace lamina::random {

using namespace detail;

namespace {

constexpr double least_mean_for_rejection = 10;  // Its constants are fitted from here on.
constexpr double largest_count = 0x1p62;         // Which leaves int64 room for the tail.

// Sequential search, for probabilities with f(k + 1) = f(k) (growth - decay k) / (k + 1). It gives float64.
Tensor search_counts(const Tensor& key, const Shape& shape, const Tensor& chance_of_zero, const Tensor& growth,
                     const Tensor& decay) {
  // The state is the count, its probability, and what the lower counts have left of the uniform number. Rounding may
  // leave some of that past the end of the distribution.
  const auto goes_on = [](const TensorList& state) { return (state[2] > state[1]) & (state[1] > 0x1p-64); };
  const auto step = [&](const TensorList& state) {
    const Tensor moves = goes_on(state);
    const Tensor& k = state[0];
    return TensorList{k + moves, where(moves, state[1] * (growth - decay * k) / (k + 1), 0), state[2] - state[1]};
  };
  const Tensor u = open_fractions(key, RandomStream::Uniform, shape);
  return flat_while_loop([&](const TensorList& state) { return any(goes_on(state)); }, step,
                         {filled_like(u, 0), expand_to(chance_of_zero, shape), u}, {})[0];
}

// For u uniform about 0 and s = 1/2 - |u|, the candidate is floor((2 a / s + b) u + centre). It is kept if
// v height / (a / s^2 + b) is at most its probability, for a uniform v. Counts are offsets from the floor of the mean,
// which float64 holds exactly.
struct RejectionHat {
  Tensor a, b, centre, height;
};

// The offsets of the elements that are wanted.
Tensor reject_counts(const Tensor& key, const Shape& shape, const Tensor& is_wanted, const RejectionHat& hat,
                     FunctionRef<Tensor(const Tensor& offsets)> probability) {
  // The state is who still waits, the offsets, and the number of the round.
  const auto step = [&](const TensorList& state) {
    const Tensor fresh = encrypt(key, RandomStream::FoldIn, state[2]);
    const Tensor u = open_fractions(fresh, RandomStream::Uniform, shape) - 0.5;
    const Tensor v = open_fractions(fresh, RandomStream::Bernoulli, shape);
    const Tensor s = 0.5 - abs(u);
    const Tensor candidate = floor((2 * hat.a / s + hat.b) * u + hat.centre);
    const Tensor is_kept = state[0] & (v * hat.height / (hat.a / square(s) + hat.b) <= probability(candidate));
    return TensorList{state[0] ^ is_kept, where(is_kept, candidate, state[1]), state[2] + 1};
  };
  const TensorList start{expand_to(is_wanted, shape), filled({shape, float64, key.device()}, 0), filled_like(key, 0)};
  return convert(flat_while_loop([](const TensorList& state) { return any(state[0]); }, step, start, {})[1], int64);
}

// Of a count k, given how far that is above the mean.
Tensor poisson_probability(const Tensor& k, const Tensor& mean, const Tensor& deviation) {
  const Tensor is_count = k >= 0;
  return where(is_count, gamma_term(where(is_count, k, 0), mean, where(is_count, -deviation, mean) - 1), 0);
}

// A check may be reported late, as on a GPU, so a value that fails it must not keep a loop from ending.
Tensor checked_or_zero(const Tensor& value, const Tensor& is_valid, std::string_view message) {
  check_values(ErrorKind::Value, is_valid, message, {value});
  return zero_outside(is_valid, value);
}

}  // namespace

Tensor poisson(const Tensor& key, const Operand& rate, const Shape& shape) {
  const OpScope op("random::poisson", key, rate);
  require_key(key);
  const TensorType type = type_of_draws(op, {rate}, shape);
  const Tensor given = as_constant(draw_parameter("rate", rate, type));
  const Tensor mean =
      checked_or_zero(given, (given >= 0) & (given <= largest_count), "rate must be from 0 to 2^62, got {}");
  const Tensor own_key = encrypt(key, RandomStream::Poisson, filled_like(key, 0));

  const Tensor is_large = mean >= least_mean_for_rejection;
  const Tensor small = where(is_large, 0, mean);
  const Tensor searched = search_counts(own_key, type.shape, exp(-small), small, filled_like(small, 0));

  const Tensor large = maximum(mean, least_mean_for_rejection);
  const Tensor base = floor(large);
  const Tensor fraction = large - base;
  const Tensor b = 0.931 + 2.53 * sqrt(large);
  const RejectionHat hat{0.02483 * b - 0.059, b, fraction + 0.43, 1.1239 + 1.1328 / (b - 3.4)};
  const auto probability = [&](const Tensor& j) { return poisson_probability(base + j, large, j - fraction); };
  const Tensor offsets = reject_counts(own_key, type.shape, is_large, hat, probability);
  return where(is_large, convert(base, int64) + offsets, convert(searched, int64));
}

Tensor binomial(const Tensor& key, const Operand& count, const Operand& p, const Shape& shape) {
  const OpScope op("random::binomial", key, count, p);
  require_key(key);
  const TensorType type = type_of_draws(op, {count, p}, shape);
  const Tensor given_n = as_constant(draw_parameter("count", count, type));
  const Tensor given_p = as_constant(draw_parameter("p", p, type));
  const Tensor n = checked_or_zero(given_n, (given_n >= 0) & (given_n <= largest_count) & (given_n == floor(given_n)),
                                   "count must be a whole number from 0 to 2^62, got {}");
  const Tensor success = checked_or_zero(given_p, (given_p >= 0) & (given_p <= 1), "p must be from 0 to 1, got {}");
  const Tensor own_key = encrypt(key, RandomStream::Binomial, filled_like(key, 0));

  // It counts the rarer outcome.
  const Tensor rare = minimum(success, 1 - success);
  const Tensor is_large = n * rare >= least_mean_for_rejection;
  const Tensor few = where(is_large, 0, n);
  const Tensor odds = rare / (1 - rare);
  const Tensor searched = search_counts(own_key, type.shape, exp(few * log1p(-rare)), few * odds, odds);

  // The probability of k is a multiple of those of k and n - k under two Poisson distributions.
  const Tensor trials = where(is_large, n, 2 * least_mean_for_rejection);
  const Tensor chance = where(is_large, rare, 0.5);
  const Tensor mean = trials * chance;
  const Tensor base = floor(mean);
  const Tensor fraction = mean - base;
  const auto probability = [&](const Tensor& j) {
    return poisson_probability(base + j, mean, j - fraction) *
           poisson_probability(trials - base - j, trials - mean, fraction - j);
  };
  const Tensor deviation = sqrt(mean * (1 - chance));
  const Tensor b = 1.15 + 2.53 * deviation;
  const RejectionHat hat{0.0248 * b - 0.0873 + 0.01 * chance, b, fraction + 0.5,
                         (2.83 + 5.1 / b) * deviation * probability(floor(fraction + chance))};
  const Tensor offsets = reject_counts(own_key, type.shape, is_large, hat, probability);

  const Tensor rare_count = where(is_large, convert(base, int64) + offsets, convert(minimum(searched, n), int64));
  return where(success > 0.5, conform(count, with_dtype(type, int64)) - rare_count, rare_count);
}

}  // namespace lamina::random
