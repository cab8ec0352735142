#include <array>

#include "lamina/real.hpp"
#include "lamina/transforms/branches.hpp"
#include "tests/support/derivatives.hpp"

using namespace lm::special;

namespace {

// A function's value and first three derivatives at a point.
struct Expansion {
  const char* name;
  Function f;
  double x;
  std::array<double, 4> want;
};

#define AT(expression, x, ...)                                                  \
  {                                                                             \
    #expression, [](const Tensor& t) { return expression; }, x, { __VA_ARGS__ } \
  }

void check_expansions(const std::vector<Expansion>& expansions, double rtol, double atol) {
  for (const auto& [name, f, x, want] : expansions) {
    for (int order = 0; order < 4; ++order) {
      CAPTURE(name, x, order);
      CHECK(derivative_is(f, tensor(x), tensor(want[order]), order, order == 0 ? 1e-12 : rtol, atol));
    }
  }
}

Tensor powers_of_ten(double first, double last, std::int64_t count) {
  return pow(10, lm::linspace(first, last, count));
}

}  // namespace

// The numbers are mpmath's, at 60 digits or more.
TEST_CASE("special functions and their derivatives are relatively accurate, in the tails too") {
  check_expansions(
      {
          AT(erfcx(t), -3, 16205.988854, -97237.061503165, 615834.34672699, -4083954.3263746),
          AT(erfcx(t), 0, 1.0, -1.1283791670955, 2.0, -4.5135166683821),
          AT(erfcx(t), 2, 0.25539567631051, -0.10679646185349, 0.083605505207053, -0.092763826585746),
          AT(erfcx(t), 4, 0.13699945762506, -0.032383506095021, 0.014930866489951, -0.010087092460477),
          AT(erfcx(t), 1000000.0, 5.6418958354747e-7, -5.6418958354691e-13, 1.1283791670921e-18, -3.3851375012696e-24),
          AT(ndtr(t), -20, 2.7536241186062e-89, 5.5209483621598e-88, 1.104189672432e-86, 2.2028583965017e-85),
          AT(ndtr(t), 0.5, 0.69146246127401, 0.3520653267643, -0.17603266338215, -0.26404899507322),
          AT(log_ndtr(t), -30, -454.32124395634, 30.033259667434, -0.99889622848811, 7.3099930157844e-5),
          AT(log_ndtr(t), -1, -1.8410216450093, 1.525135276161, -0.80090233442965, 0.11693119540605),
          AT(log_ndtr(t), 0, -0.69314718055995, 0.79788456080287, -0.63661977236758, 0.21801361414499),
          AT(log_ndtr(t), 9, -1.1285884059538e-19, 1.0279773571669e-18, -9.251796214502e-18, 8.2238188573351e-17),
          AT(ndtri(t), 1e-40, -13.310921371425, 7.4709254291008e+38, -7.4294543936557e+78, 1.4818125893214e+119),
          AT(ndtri(t), 0.02, -2.0537489106318, 20.653418018056, -876.05468454801, 83129.106701487),
          AT(ndtri(t), 0.7, 0.52440051270804, 2.8761036592643, 4.337826493639, 36.875931813901),
          AT(bessel_j0(t), 0, 1.0, 0, -0.5, 0),
          AT(bessel_j0(t), -7.5, 0.26633965788038, 0.13524842757971, -0.24830653420308, -0.16595154898314),
          AT(bessel_j0(t), 1000, 0.02478668615242, -0.0047283119070895, -0.024781957840513, 0.0047530891366181),
          AT(bessel_j1(t), 0, 0, 0.5, 0, -0.375),
          AT(bessel_j1(t), 2.5, 0.49709410246427, -0.24722141745391, -0.31867047908843, 0.2319507103886),
          AT(i0(t), 0, 1.0, 0, 0.5, 0),
          AT(i0(t), -3, 4.880792585865, -3.9533702174026, 3.5630025133975, -3.204966070426),
          AT(i0(t), 712, 2.4684110577628e+307, 2.4666770135246e+307, 2.464946623755e+307, 2.4632198756177e+307),
          AT(i1(t), 0, 0, 0.5, 0, 0.375),
          AT(i1(t), -25, -5657865129.8787, 5548246001.2712, -5444987874.0357, 5347476666.7772),
          AT(i0e(t), -0.5, 0.64503527044915, 0.48861446726428, 0.66438732815881, 1.0546371653672),
          AT(i0e(t), 21, 0.087589159654228, -0.0021115632089981, 0.00015276468250903, -1.8426495400147e-5),
          AT(i0e(t), 10000000.0, 0.00012615662767797, -6.3078315415941e-12, 9.4617475489349e-19, -2.3654369463696e-25),
          AT(i1e(t), 1e-09, 4.999999995e-10, 0.499999999, -0.999999998125, 1.8749999965),
          AT(i1e(t), -6, -0.15205145930851, -0.01073593655344, -0.0021429376284948, -0.00063438192416195),
          AT(i1e(t), 300, 0.023004122040269, -3.8244031984386e-5, 1.9073863049233e-7, -1.5854702194697e-9),
          AT(gammainc(t, 2.5), 3, 0.45618688411667, -0.24711735748327, 0.048672459662824, 0.073119448617695),
          AT(gammainc(t, 0.01), 1e-06, 0.99999596207776, -4.0379148967433, 14.679772925947, -43.807504645054),
          AT(gammainc(t, 20), 100, 3.4888786696897e-37, -5.6410075197683e-37, 9.0861573091293e-37,
             -1.4578995994886e-36),
          AT(gammainc(2.5, t), 0.75, 0.086930185455605, 0.23079948420818, 0.23079948420818, -0.38466580701364),
          AT(gammainc(t, 1.01 * t), 5000, 0.76098467475983, 2.1713981433622e-5, -3.220644589853e-9,
             9.0022273339551e-13),
          AT(gammaincc(t, 0.5), 1e-12, 5.5977359477645e-13, 0.55977359477675, 0.58675958376682, -1.9088231800808),
          AT(gammaincc(t, 200), 2, 2.7816320187408e-85, 1.3575846606237e-84, 6.4463465718312e-84, 2.9822978251226e-83),
          AT(gammaincc(40, t), 90, 1.1480803801483e-9, -6.5973484095458e-10, 3.7384974320759e-10, -2.0867168673156e-10),
          AT(betainc(t, 3, 0.25), 2, 0.26171875, -0.22805360232435, 0.16448084692502, -0.066498490055343),
          AT(betainc(2, t, 0.75), 3, 0.94921875, 0.058679010525619, -0.065100744363387, 0.067727559788256),
          AT(betainc(0.5, 0.5, t), 0.999, 0.97986495836662, 10.070879119947, 5030.3990799335, 7548126.4282086),
          AT(betainc(t, 2 * t, 0.3), 400, 0.006432709505322, -5.6563314331311e-5, 5.1118949874142e-7,
             -4.7986808269569e-9),
          AT(betainc(t, 0.002, 0.5), 0.001, 0.66666721288129, -222.22240499021, 148147.17756562, -148147173.38694),
          AT(betainc(30, t, 1e-3), 7, 1.9365095954364e-84, 3.337750493979e-84, 5.5086267149534e-84,
             8.6966210989696e-84),
          AT(betainc(2, 1e9, t), 5e-09, 0.95957231851083, 33689734.776444, -2.6951787955914e+16, 2.0213841047791e+25),
      },
      1e-9, 0);
}

TEST_CASE("derivatives at the ends of a domain are those of the power series") {
  check_expansions(
      {
          AT(gammainc(1, t), 0, 0, 1, -1, 1),
          AT(gammaincc(2, t), 0, 1, 0, -1, 2),
          AT(gammainc(40, t), 0, 0, 0, 0, 0),
          AT(gammainc(t, 0), 2, 0, 0, 0, 0),
          AT(gammainc(t, inf), 2, 1, 0, 0, 0),
          AT(gammainc(2, t), inf, 1, 0, 0, 0),
          AT(betainc(1, 3, t), 0, 0, 3, -6, 6),
          AT(betainc(2, 2, t), 0, 0, 0, 6, -12),
          AT(betainc(3, 1, t), 1, 1, 3, 6, 6),
          AT(betainc(t, t, 0), 2, 0, 0, 0, 0),
          AT(betainc(t, t, 1), 0.5, 1, 0, 0, 0),
          AT(xlog1py(t, t), 0, 0, 0, 2, -3),
          AT(ndtri(t), 0.5, 0, 2.5066282746310, 0, 15.749609945722),
          // A derivative that jumps is 0 there, as for abs.
          AT(i0e(t), 0, 1, 0, 1.5, 0),
          AT(i1e(t), 0, 0, 0.5, 0, 1.875),
      },
      1e-11, 1e-11);
}

TEST_CASE("special functions give their limits at the edges, and NaN beyond them") {
  constexpr double nan = not_a_number;
  const Tensor ends = tensor({-inf, inf, nan});
  CHECK(holds_everywhere(erfcx, ends, tensor({inf, 0.0, nan})));
  CHECK(holds_everywhere(log_ndtr, ends, tensor({-inf, 0.0, nan})));
  CHECK(holds_everywhere(i1, ends, ends));
  CHECK(equal(i0(ends), tensor({inf, inf, nan})));
  for (const auto f : {bessel_j0, bessel_j1, i0e, i1e}) CHECK(equal(f(ends), tensor({0.0, 0.0, nan})));
  CHECK(equal(ndtri(tensor({0.0, 1.0, -0.1, 1.1})), tensor({-inf, inf, nan, nan})));
  CHECK(equal(xlog1py(0, tensor({-2.0, -1.0, inf, nan})), tensor({0.0, 0.0, 0.0, nan})));

  const Tensor x = tensor({0.0, 1.0, inf, -1.0});
  CHECK(equal(gammainc(0, x), tensor({nan, 1.0, 1.0, nan})));
  CHECK(equal(gammaincc(inf, x), tensor({1.0, 1.0, nan, nan})));
  const Tensor unit = tensor({0.0, 0.5, 1.0, 1.5});
  CHECK(near(betainc(0, 2, unit), tensor({0.0, 1.0, 1.0, nan}), 1e-14));
  CHECK(near(betainc(2, 0, unit), tensor({0.0, 0.0, 1.0, nan}), 0, 1e-14));
  CHECK(equal(betainc(2, inf, unit), tensor({0.0, 1.0, 1.0, nan})));
  CHECK(equal(betainc(inf, 2, unit), tensor({0.0, 0.0, 1.0, nan})));
  CHECK(all(isnan(betainc(tensor({0.0, inf, -1.0}), tensor({0.0, inf, 1.0}), 0.5))).item<bool>());
}

TEST_CASE("ndtri inverts ndtr down to the smallest numbers") {
  const Tensor p = powers_of_ten(-307, -0.01, 2000);
  CHECK(near(log_ndtr(ndtri(p)), log(p), 1e-14, 0));
}

TEST_CASE("the incomplete gamma function obeys its recurrence across all its methods") {
  const Tensor a = unsqueeze(powers_of_ten(-8, 5, 53), 1);
  const Tensor x = (a + 1) * exp(lm::linspace(-6, 6, 61) / sqrt(a + 1));
  const Tensor step = exp(a * log(x) - x - lgamma(a + 1));
  CHECK(near(gammainc(a + 1, x) + step, gammainc(a, x), 1e-9, 0));
  CHECK(near(gammaincc(a, x) + step, gammaincc(a + 1, x), 1e-9, 1e-300));

  // The slope by a is a quadrature, which shares nothing with those methods.
  const Tensor h = 1e-5 * minimum(a, sqrt(a));
  const Tensor slope = lm::jvp([&](const Tensor& t) { return gammaincc(t, x); }, a, h).second;
  CHECK(near(slope, (gammaincc(a + h, x) - gammaincc(a - h, x)) / 2, 1e-6, 1e-14));
}

TEST_CASE("betainc is a sum of binomial probabilities, and tends to gammainc") {
  const Tensor k = lm::arange(1.0, 201.0);
  for (const double p : {0.01, 0.4, 0.97}) {
    const Tensor chances =
        exp(std::lgamma(201.0) - lgamma(k + 1) - lgamma(201 - k) + k * std::log(p) + (200 - k) * std::log1p(-p));
    CHECK(near(betainc(k, 201 - k, p), flip(cumsum(flip(chances, 0), 0), 0), 1e-11, 1e-300));
  }
  const Tensor a = unsqueeze(powers_of_ten(-2, 6, 17), 1);
  const Tensor x = (a + 1) * exp(lm::linspace(-6, 6, 13) / sqrt(a + 1));
  CHECK(near(betainc(a, 1e30, x * 1e-30), gammainc(a, x), 1e-10, 0));
  const Tensor huge = powers_of_ten(0, 300, 31);
  CHECK(near(betainc(huge, huge, 0.5), full_like(huge, 0.5), 1e-12));
}

TEST_CASE("scalar code gets the slope of gammainc by a, which no tape holds") {
  const Function f = lm::branches([](const Tensor& a) {
    const lm::Real shape = a;
    return (shape > 1 ? 2 * lm::Real(gammainc((shape + 1).tensor(), 2.5)) : shape).tensor();
  });
  CHECK(derivative_holds_everywhere(f, tensor(2.0), tensor(2 * -0.24711735748327)));
}

TEST_CASE("special functions promote and broadcast") {
  CHECK(i0(tensor({0, 1})).dtype() == lm::float64);
  CHECK(betainc(tensor({1, 2}), 2, tensor({0.5F})).dtype() == lm::float32);
  CHECK(gammainc(lm::ones({2, 1}), lm::ones({3})).shape() == lm::Shape{2, 3});
  CHECK(throws<lm::ShapeError>([] { betainc(lm::ones({2}), 1, lm::ones({3})); }, "special::betainc: "));
}
