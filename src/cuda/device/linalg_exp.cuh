#include "src/scalar/exponential.hpp"

// `work` and `ones` are as in scalar::Exponential, for each matrix in turn.
template <class T>
void exponentiate(T* out, double* work, double* ones, int64_t terms, Batch batch) {
  const int64_t n = batch.rows;
  const auto add_product = [](const auto&... operands) { scalar::add_product(operands...); };
  FOR_EACH_MATRIX(batch) {
    double* const jets = work + team.matrix * scalar::exponential_jets * terms * n * n;
    const auto result = scalar::Exponential(n, terms, jets, ones + team.matrix * n, team, add_product).run();
    FOR_TEAM(i, 0, n * n) out[team.matrix * n * n + i] = T(result.data[i]);
  }
}
