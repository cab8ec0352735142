#include "transforms/taylor/repeated_values.hpp"

#include <limits>

#include "src/ops/linalg.hpp"
#include "transforms/provenance/decomposition.hpp"
#include "transforms/provenance/splitting.hpp"

namespace lamina::detail {

// It multiplies by NaN, so that the derivatives of those terms are NaN too.
void spoil_at_repeated_values(const Primitive& decomposition, const Shape& matrices, SeriesList& results) {
  const Tensor values = results[0].value();
  if (values.numel() == 0) return;
  const Tensor zeros = is_one_of<Svd>(decomposition) ? repeated_zeros(matrices, values) : Tensor();
  const Tangent splitting = splitting_of_values(values, zeros);
  if (!splitting) return;
  const Tensor of_values = where(*splitting != 0, std::numeric_limits<double>::quiet_NaN(), filled_like(values, 1));

  const auto spoil = [](Series& y, std::size_t first, const Tensor& factor) {
    TensorList terms = std::exchange(y.terms, part_of(y.terms, 0, first));
    for (std::size_t k = first; k < terms.size(); ++k) y.append(terms[k].defined() ? terms[k] * factor : Tensor());
  };
  spoil(results[0], 2, of_values);
  for (Series& vectors : std::span(results).subspan(1)) {
    const bool has_more_columns = columns_of(vectors.value().shape()) != values.shape().back();
    spoil(vectors, 1,
          as_row(has_more_columns ? as_column(reduce(Combiner::Max, of_values, {values.ndim() - 1})) : of_values));
  }
}

}  // namespace lamina::detail
