#include "src/cuda/elementwise.hpp"
#include "src/cuda/linalg_matrices.hpp"
#include "src/cuda/products.hpp"
#include "src/cuda/shape.hpp"
#include "src/scalar/exponential.hpp"

namespace lamina::detail::gpu {
namespace {

// A block takes about as long over a matrix of this side as the launches do that spread one over the GPU.
constexpr std::int64_t min_spread_side = 64;

const std::string& exponential_library() {
  static const std::string& library = linalg_library(
#include "cuda/linalg_exp.inc"
  );
  return library;
}

// Spreads one exponential over the GPU. The host goes through the algorithm as a member of the team that has no work:
// at each barrier it launches the phase that ends there (see PhasedTeam), and it gives the products to cuBLAS.
class SpreadExponential {
 public:
  // `work` is [jets * terms, n, n], and has each matrix transposed.
  SpreadExponential(Tensor work, std::int64_t terms) : work_(std::move(work)), terms_(terms) {}

  Tensor run() {
    std::vector<double> places(work_.shape()[0]);  // A matrix of side 1 stands for each of the GPU's.
    const auto matrix = [&](const scalar::MatrixView<double>& x) { return slice_at(work_, 0, x.data - places.data()); };
    const auto add_product = [&](const auto& a, const auto& b, const auto& sum, const Host& team) {
      team.wait();
      multiply_into(matrix(sum), matrix(b), matrix(a), {1, n_, n_, n_}, true);
    };
    double one = 0;
    return transposed(matrix(scalar::Exponential(1, terms_, places.data(), &one, Host{this}, add_product).run()));
  }

 private:
  struct Host {
    void wait() const { owner->launch_phase(); }
    double largest(double /*own*/) const { return wait(), owner->read_maximum(); }

    SpreadExponential* owner;
    std::int64_t rank = INT64_MAX, size = 1;
  };

  void launch_phase() {
    launch(exponential_library(), "exponentiate_phase", grid_for(std::min(terms_ * n_ * n_, max_threads)),
           {Argument::pointer(work_), Argument::pointer(ones_), Argument::pointer(maxima_), n_, terms_, phase_++});
  }

  double read_maximum() {
    double value = 0;
    driver_of(work_.device()).download(&value, row_of<std::int64_t>(maxima_, maxima_read_++), sizeof(value));
    return value;
  }

  static constexpr std::int64_t max_threads = 1 << 16;  // Each goes through all the phases.

  Tensor work_;
  std::int64_t terms_, n_ = work_.shape()[1];
  Tensor ones_ = empty({{n_}, float64, work_.device()});
  Tensor maxima_ = filled_memory({{scalar::exponential_norms}, int64, work_.device()}, 0);
  std::int64_t phase_ = 0, maxima_read_ = 0;
};

}  // namespace

Tensor kernel(const MatrixExp& /*op*/, const Inputs& inputs) {
  const Matrices out(type_of(inputs[0]));
  if (out.tensor.numel() == 0) return out.tensor;
  const std::int64_t n = out.rows;
  const std::int64_t terms = std::int64_t{1} << (inputs.size() - 1);
  const std::int64_t axis = out.tensor.ndim() - 2;
  const Tensor work = out.empty_for_each({scalar::exponential_jets * terms, n, n}, float64);
  copy_into(work, constant_like(work, 0));
  for (std::size_t k = 0; k < inputs.size(); ++k)
    copy_into(slice_at(work, axis, (std::int64_t{1} << k) / 2), transposed(inputs[k]));
  if (const std::int64_t spans = n / min_spread_side; out.suits_library() && out.count <= spans * spans * spans) {
    const Tensor jets = reshaped(work, {out.count, work.shape()[axis], n, n});
    const Tensor results = transposed(reshaped(transposed(out.tensor), {out.count, n, n}));
    for (std::int64_t i = 0; i < out.count; ++i)
      copy_into(slice_at(results, 0, i), SpreadExponential(slice_at(jets, 0, i), terms).run());
    return out.tensor;
  }
  launch(
      exponential_library(), "exponentiate", out.team_grid(),
      {out.data(), Argument::pointer(work), Argument::pointer(out.empty_for_each({n}, float64)), terms, out.batch()});
  return out.tensor;
}

}  // namespace lamina::detail::gpu
