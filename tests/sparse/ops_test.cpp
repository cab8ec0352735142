// The sparse derivatives of every op, against the dense ones.
#include "tests/laws/agreement.hpp"
#include "tests/laws/property.hpp"
#include "tests/laws/subject.hpp"
#include "tests/sparse/dense_reference.hpp"

using namespace lm::testing;

namespace {

// The integer arguments of the op are either constants or parameters.
void sparse_equals_dense(const Row& row, Transform inner, bool is_hessian, Rng& rng) {
  const Subject subject = under(inner, subject_of(row, Data::Smooth, rng), rng);
  const bool has_params = choose(2) == 1;
  Positions differentiated;
  Positions varied;
  for (const std::size_t i : subject.traceable) {
    if (subject.arguments[i].dtype() == lm::float64) differentiated.push_back(i);
    else if (has_params) varied.push_back(i);
  }
  if (differentiated.empty() || precision_of(subject) > 1e-8) return;
  const auto raveled = lm::ravel(picked(subject.arguments, differentiated));
  const Tensor& x = raveled.first;
  const Program f = [&](const Tensor& point, const Tensors& params) {
    return as_vector(
        subject.f(replaced(replaced(subject.arguments, differentiated, raveled.second(point)), varied, params)));
  };
  if (x.numel() > 200) return;
  const Tensors params = picked(subject.arguments, varied);
  const Program g = is_hessian ? energy_of(f) : f;
  step(subject.description, [&] {
    const SparseJacobian sparse = sparse_of(g, x, params, is_hessian);
    expect_dense_values(sparse, g, x, params, is_hessian, false);
  });
}

}  // namespace

TEST_CASE("the sparse derivatives of every op equal the dense ones") {
  int number = 0;
  for (const Row& row : op_table()) {
    for (const auto& [inner, is_hessian] : {std::pair(Transform::None, false),
                                            {Transform::None, true},
                                            {Transform::Vjp, false},
                                            {Transform::Vmap, false}}) {
      const auto report = falsify(row.op + ", sparse " + std::to_string(++number), 5, [&] {
        Rng rng(choose_seed());
        sparse_equals_dense(row, inner, is_hessian, rng);
      });
      INFO(report.value_or(""));
      CHECK_FALSE(report.has_value());
    }
  }
}
