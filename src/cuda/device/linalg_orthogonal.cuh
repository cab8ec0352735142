#include "src/scalar/orthogonal.hpp"

// Gives each matrix its unit, and divides it by that. One that is not finite becomes zeros. Unless `scales`, every
// other unit is 1.
inline void normalise(double* data, double* units, int64_t scales, Batch batch) {
  const int64_t size = batch.rows * batch.columns;
  FOR_EACH_MATRIX(batch) {
    double* const a = data + team.matrix * size;
    double largest = 0;
    FOR_TEAM(i, 0, size) largest = fmax(largest, scalar::magnitude(a[i]));
    largest = team.largest(largest);
    const double unit = scales || largest == INFINITY ? scalar::unit_for(largest) : 1;
    if (unit != 1) FOR_TEAM(i, 0, size) a[i] = unit == unit ? a[i] / unit : 0;
    if (team.rank == 0) units[team.matrix] = unit;
  }
}

inline void factor_householder(double* data, double* weights, double* qs, Batch q_batch, Batch batch) {
  FOR_EACH_MATRIX(batch) {
    scalar::factor_householder(batch.matrix(data, team.matrix), weights + team.matrix * batch.steps(),
                               q_batch.matrix(qs, team.matrix), team);
  }
}

inline void finish_qr(double* data, double* qs, Batch q_batch, Batch batch) {
  FOR_EACH_MATRIX(batch) scalar::finish_qr(batch.matrix(data, team.matrix), q_batch.matrix(qs, team.matrix), team);
}

inline void diagonalise(double* data, int64_t is_symmetric, double* values, double* us, Batch u_batch, double* vs,
                        Batch v_batch, int32_t* infos, Batch batch) {
  FOR_EACH_MATRIX(batch) {
    const bool converged =
        scalar::diagonalise(batch.matrix(data, team.matrix), is_symmetric, values + team.matrix * batch.rows,
                            u_batch.matrix(us, team.matrix), v_batch.matrix(vs, team.matrix), team);
    if (team.rank == 0) infos[team.matrix] = !converged;
  }
}

inline void finish_spectrum(double* all_values, int64_t is_symmetric, double* us, Batch u_batch, double* vs,
                            Batch v_batch, Batch batch) {
  FOR_EACH_MATRIX(batch) {
    double* const values = all_values + team.matrix * v_batch.rows;
    const auto u = u_batch.matrix(us, team.matrix), v = v_batch.matrix(vs, team.matrix);
    scalar::choose_signs(is_symmetric, values, u, v, team);
    scalar::sort_by_values(is_symmetric, values, u, v, team);
  }
}
