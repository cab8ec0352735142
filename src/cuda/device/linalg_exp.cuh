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

// The scalar::Team of a whole grid, which has no barrier. So a launch does only what lies between two barriers: it goes
// through the algorithm from the start, with a rank that leaves it no work in any other phase.
struct PhasedTeam {
  struct Progress {
    int64_t phase, wanted;
    int64_t* maximum;  // The bits of the next result of `largest`, which is not negative.
  };
  struct Rank {
    operator int64_t() const { return progress->phase == progress->wanted ? thread_number() : INT64_MAX; }

    Progress* progress;
  };

  void wait() const { ++rank.progress->phase; }
  double largest(double value) const {
    Progress& at = *rank.progress;
    int64_t* const maximum = at.maximum++;
    if (at.phase == at.wanted && value > 0) atomicMax(maximum, with_bits_of<int64_t>(value));
    return at.phase++ < at.wanted ? with_bits_of<double>(*maximum) : 0;
  }

  Rank rank;
  int64_t size;
};

// For one matrix, whose products the host queues between the phases.
inline void exponentiate_phase(double* work, double* ones, int64_t* maxima, int64_t n, int64_t terms, int64_t phase) {
  PhasedTeam::Progress progress = {0, phase, maxima};
  const PhasedTeam team = {{&progress}, thread_count()};
  scalar::Exponential(n, terms, work, ones, team, [&](const auto&...) { team.wait(); }).run();
}
