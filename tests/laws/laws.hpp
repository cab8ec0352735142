#pragma once

#include "tests/laws/subject.hpp"
#include "tests/laws/table.hpp"

// Each law draws one call from a row, puts it under the `inner` transform, and throws a Failure if it does not hold.
namespace lamina::testing {

using Law = void (*)(const Row& row, Transform inner, Rng& rng);

void vmap_equals_a_loop(const Row& row, Transform inner, Rng& rng);
void jit_equals_eager(const Row& row, Transform inner, Rng& rng);
// The graph of a saved kernel, which another processor or release runs.
void saving_keeps_the_graph(const Row& row, Transform inner, Rng& rng);
// If no NaN comes out, there is no error and the same result.
void debug_nans_changes_nothing(const Row& row, Transform inner, Rng& rng);
void strides_do_not_matter(const Row& row, Transform inner, Rng& rng);
// With one argument spoilt, the call is refused in the same words as in eager mode, or accepted just the same.
void transforms_refuse_alike(const Row& row, Transform inner, Rng& rng);

void jvp_matches_finite_differences(const Row& row, Transform inner, Rng& rng);
// <u, J v> = <J^T u, v>
void vjp_is_the_adjoint_of_jvp(const Row& row, Transform inner, Rng& rng);
void float32_follows_float64(const Row& row, Transform inner, Rng& rng);
// The derivative of y -> f(x + y) at 0 is that of f at x, also when x is being differentiated.
void perturbations_stay_apart(const Row& row, Transform inner, Rng& rng);
// where(mask, f(x), 0) has the gradient of mask * f(x).
void masking_equals_multiplying(const Row& row, Transform inner, Rng& rng);
// An example that `where` leaves out has zero gradient, even if it is all NaN.
void masked_examples_add_nothing(const Row& row, Transform inner, Rng& rng);
// Both Jacobians give the jvp, and their blocks between two examples are 0, even if one of those is all NaN.
void jacobians_keep_examples_apart(const Row& row, Transform inner, Rng& rng);

// At degenerate input, a first derivative lies among the slopes next to it, and so is right where the op is smooth.
// There a second derivative is right too. Either may instead be NaN, infinite or a LinalgError. Eagerly or under vmap;
// under jit.
void degenerate_derivatives_are_right_or_loud(const Row& row, Transform inner, Rng& rng);
void compiled_degenerate_derivatives_are_right_or_loud(const Row& row, Transform inner, Rng& rng);

// To the third order, of the op under the transform.
void taylor_equals_nested_jvp(const Row& row, Transform inner, Rng& rng);
// Here the transform is around taylor.
void transforms_of_taylor_equal_those_of_nested_jvp(const Row& row, Transform outer, Rng& rng);
void recorded_taylor_equals_eager(const Row& row, Transform inner, Rng& rng);
// At degenerate input the first coefficient is the jvp, and the others are those of nested jvp or are not finite.
void degenerate_series_are_right_or_loud(const Row& row, Transform inner, Rng& rng);

}  // namespace lamina::testing
