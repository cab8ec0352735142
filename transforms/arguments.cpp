#include "transforms/arguments.hpp"

#include "lamina/detail/tree_traversal.hpp"
#include "src/core/dtypes.hpp"
#include "src/dispatch/layer.hpp"
#include "src/dispatch/nan_watch.hpp"

namespace lamina::detail {

void require_usable(const char* transform, const TensorList& tensors) {
  const ErrorContext context(transform);
  for (const Tensor& tensor : tensors) require_usable(tensor);
}

void require_differentiable(const char* transform, const TensorList& tensors) {
  require_usable(transform, tensors);
  if (tensors.empty() || std::ranges::any_of(tensors, is_floating, &Tensor::dtype)) return;
  const ErrorContext context(transform);
  fail<DTypeError>(
      "can differentiate only with respect to {}, got {}; write 1.0 for 1, or convert with "
      "to(lm::float64)",
      floating_dtypes(), tensors[0].dtype());
}

void require_like(const char* transform, std::string_view noun, const TensorList& tensors, std::string_view other_noun,
                  const TypeList& others) {
  require_usable(transform, tensors);
  const ErrorContext context(transform);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const TensorType& type = type_of(tensors[i]);
    if (type == others[i]) continue;
    const std::string which = tensors.size() == 1 ? text("the {}", noun) : text("tensor {} of the {}", i, noun);
    const std::string problem = text("{} is {}, but it must be like the {}, {}", which, type, other_noun, others[i]);
    if (type.shape != others[i].shape) fail<ShapeError>("{}", problem);
    if (type.dtype != others[i].dtype) fail<DTypeError>("{}", problem);
    fail<DeviceError>("{}", problem);
  }
}

void require_chunk_size(const char* transform, const std::optional<std::int64_t>& chunk_size) {
  const ErrorContext context(transform);
  if (chunk_size && *chunk_size < 1) fail<ValueError>("chunk_size must be at least 1, got {}", *chunk_size);
}

FlatResult call_user(const char* transform, FlatFunction f, const TensorList& arguments) {
  const UserCall call(transform);
  FlatResult result = f(arguments);
  if (tracing.nan_watch != nullptr) tracing.nan_watch->raise_failure();
  require_usable(transform, result.values);
  require_usable(transform, result.aux);
  return result;
}

TensorList call_user(const char* transform, ListFunctionRef f, const TensorList& arguments) {
  const UserCall call(transform);
  TensorList results = f(arguments);
  if (tracing.nan_watch != nullptr) tracing.nan_watch->raise_failure();
  require_usable(transform, results);
  return results;
}

void require_real_result(const char* transform, const Tensor& result) {
  if (!is_complex_tensor(result)) return;
  const ErrorContext context(transform);
  fail<DTypeError>("the result must be real, got a complex one; take real(z) or abs(z), or use vjp or jacobian");
}

bool AnyContentsOfOneKind::tensors(const Tensor& a, const Tensor& b) const {
  if (is_complex_tensor(a) == is_complex_tensor(b) || !a.defined()) return true;
  const ErrorContext context(transform);
  fail<DTypeError>("{} has {} tensor where {} has {} one; convert one of them with to(dtype)", got,
                   is_complex_tensor(a) ? "a complex" : "a real", wanted,
                   is_complex_tensor(a) ? "a real" : "a complex");
}

void fail_structure(const char* transform, const char* got, const char* wanted) {
  const ErrorContext context(transform);
  fail<ValueError>("{} must have the structure of {}: the same lengths, keys and optionals", got, wanted);
}

}  // namespace lamina::detail
