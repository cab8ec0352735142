#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/nn.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/ops/reduction.hpp"
#include "src/ops/validation.hpp"

namespace lamina::nn {

using namespace detail;

namespace {

void require_reduction(std::string_view reduction) {
  if (reduction != "mean" && reduction != "sum" && reduction != "none")
    fail<ValueError>(R"(reduction must be "mean", "sum" or "none", got "{}")", reduction);
}

Tensor reduce_losses(const Tensor& losses, std::string_view reduction) {
  if (reduction == "none") return losses;
  return reduction == "sum" ? sum(losses) : mean(losses);
}

// -share log p. A class with no share adds nothing, even if it is impossible.
Tensor surprise(const Tensor& shares, const Tensor& log_probabilities) {
  return -shares * where((shares == 0) & (log_probabilities == -infinity), 0, log_probabilities);
}

Tensor class_loss(const Tensor& log_probabilities, const Tensor& target, const std::optional<Tensor>& weight,
                  std::int64_t ignore_index, std::string_view reduction, double smoothing) {
  const std::int64_t classes = log_probabilities.shape().back();
  const Tensor counts = target != ignore_index;
  check_values(ErrorKind::Index, ~counts | ((target >= 0) & (target < classes)),
               text("target {{}} is out of range for {} classes", classes), {target});

  Tensor shares = convert(counts, log_probabilities.dtype());
  Tensor losses = -bind(Gather{target.ndim(), target.ndim()}, log_probabilities, target);
  if (weight) {
    shares = zero_outside(counts, bind(Gather{0, 0}, *weight, target));
    losses = surprise(shares, -losses);
  }
  if (smoothing > 0) {
    const Tensor spread = smoothing / static_cast<double>(classes) *
                          sum(weight ? surprise(*weight, log_probabilities) : -log_probabilities, -1);
    losses = smoothing < 1 ? (1 - smoothing) * losses + spread : spread;
  }
  losses = zero_outside(counts, losses);
  return reduction == "mean" ? sum(losses) / sum(shares) : reduce_losses(losses, reduction);
}

}  // namespace

Tensor cross_entropy(const Tensor& input, const Tensor& target, const std::optional<Tensor>& weight,
                     std::int64_t ignore_index, std::string_view reduction, double label_smoothing) {
  const OpScope op("nn::cross_entropy", input, target, weight);
  require_floating("input", input);
  require_reduction(reduction);
  if (!(label_smoothing >= 0) || label_smoothing > 1)
    fail<ValueError>("label_smoothing must be from 0 to 1, got {}", label_smoothing);
  if (input.ndim() == 0) fail<ShapeError>("input must be [classes] or [batch, classes, ...], got shape []");
  const std::int64_t axis = input.ndim() == 1 ? 0 : 1;
  const std::int64_t classes = input.shape()[axis];
  if (weight) {
    require_same_dtype("input", input, "weight", *weight);
    if (weight->shape() != Shape{classes})
      fail<ShapeError>("weight must have shape [{}], one for each class, got {}", classes, weight->shape());
  }
  const bool holds_classes = target.shape() != input.shape();
  if (holds_classes && target.shape() != erased(input.shape(), axis))
    fail<ShapeError>("target must have shape {} for classes or {} for probabilities, got {}",
                     erased(input.shape(), axis), input.shape(), target.shape());
  if (holds_classes) require_integer("a target of classes", target);
  else require_floating("a target of probabilities", target);
  if (!holds_classes && ignore_index >= 0)
    fail<ValueError>("ignore_index needs a target of classes, got {} with probabilities", ignore_index);

  const Tensor log_probabilities = move_axis(log_softmax(input, axis), axis, -1);
  if (holds_classes)
    return class_loss(log_probabilities, convert(target, int64), weight, ignore_index, reduction, label_smoothing);
  Tensor probabilities = move_axis(target, axis, -1);
  if (label_smoothing > 0)
    probabilities = (1 - label_smoothing) * probabilities + label_smoothing / static_cast<double>(classes);
  return reduce_losses(sum(surprise(weight ? probabilities * *weight : probabilities, log_probabilities), -1),
                       reduction);
}

Tensor mse_loss(const Tensor& input, const Tensor& target, std::string_view reduction) {
  const OpScope op("nn::mse_loss", input, target);
  require_reduction(reduction);
  if (!is_floating(target.dtype())) require_floating("input", input);
  return reduce_losses(square(input - target), reduction);
}

}  // namespace lamina::nn
