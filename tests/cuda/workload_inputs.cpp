#include "tests/cuda/workload_inputs.hpp"

namespace {

namespace lm = lamina;
using lm::Tensor;
using std::int64_t;

Arrays loaded;

// Different at each call.
Tensor between(double low, double high, const lm::Shape& shape, lm::DType dtype = lm::float64) {
  static int64_t seed = 1000;
  return low + lm::random::uniform(lm::random::key(++seed), shape, dtype) * (high - low);
}

Tensor centred(const lm::Shape& shape, lm::DType dtype = lm::float64) { return between(-1, 1, shape, dtype); }

Arrays perceptron(int64_t batch, const lm::Shape& widths, lm::DType dtype) {
  Arrays made{{"x", centred({batch, widths[0]}, dtype)},
              {"source", centred({batch})},
              {"label", lm::arange(batch) % widths[3]}};
  for (std::size_t i = 1; i < widths.size(); ++i) {
    made["w" + std::to_string(i)] = centred({widths[i - 1], widths[i]}, dtype) / 4;
    made["b" + std::to_string(i)] = centred({widths[i]}, dtype);
  }
  return made;
}

Arrays observations(int64_t batch, bool is_full) {
  const int64_t cameras = is_full ? 100 : 30;
  const int64_t points = is_full ? 20000 : 70;
  return {{"cameras", centred({cameras, 9}) + lm::tensor({1, 1, 1, 0, 0, 6, 500, 0, 0})},
          {"points", centred({points, 3})},
          {"camera_index", lm::arange(batch) % cameras},
          {"point_index", lm::arange(batch) % points},
          {"observed", centred({batch, 2})}};
}

Arrays populations(int64_t batch, bool is_full) {
  return {{"p", between(0.5, 1.5, {batch, 4})},
          {"y0", between(0.5, 2, {batch, 2})},
          {"target", between(0.5, 2, {batch, 2})},
          {"end", lm::tensor(is_full ? 8.0 : 1.0)},
          {"tolerance", lm::tensor(1e-4)}};
}

Arrays deformations(int64_t batch, bool /*is_full*/) {
  return {{"f", centred({batch, 3, 3}) / 4 + lm::eye(3)}, {"lame", centred({2})}};
}

Arrays atoms(int64_t batch, bool /*is_full*/) {
  return {{"x", centred({batch, 3}) / 10 + reshape(lm::arange(batch), {batch, 1})}};
}

Arrays mixture(int64_t batch, bool /*is_full*/) {
  return {{"x", centred({batch, 20})},
          {"alpha", centred({25})},
          {"mu", centred({25, 20})},
          {"log_diag", centred({25, 20}) / 10},
          {"lower", centred({25, 20, 20}) / 10}};
}

Arrays field(int64_t batch, bool /*is_full*/) { return perceptron(batch, {2, 32, 32, 1}, lm::float64); }

Arrays encoder(int64_t batch, bool is_full) {
  return perceptron(batch, is_full ? lm::Shape{256, 512, 512, 64} : lm::Shape{24, 40, 36, 20}, lm::float32);
}

Arrays classifier(int64_t batch, bool is_full) {
  return perceptron(batch, is_full ? lm::Shape{128, 256, 256, 10} : lm::Shape{24, 40, 36, 10}, lm::float32);
}

Arrays images(int64_t batch, bool is_full) {
  const int64_t side = is_full ? 32 : 16;
  Arrays made = perceptron(batch, is_full ? lm::Shape{400, 120, 84, 10} : lm::Shape{16, 24, 20, 10}, lm::float32);
  made["x"] = centred({batch, 1, side, side}, lm::float32);
  made["kernel1"] = centred({6, 1, 5, 5}, lm::float32) / 4;
  made["bias1"] = centred({6}, lm::float32);
  made["kernel2"] = centred({16, 6, 5, 5}, lm::float32) / 8;
  made["bias2"] = centred({16}, lm::float32);
  return made;
}

}  // namespace

bench::Tensors bench::Folder::load(const Names& names) const {
  Tensors tensors;
  for (const std::string& name : names) tensors.push_back(loaded.at(name).to(device));
  return tensors;
}

bench::Workload workload_on(bench::Workload (*load)(const bench::Folder&), Arrays arrays, lm::Device device) {
  loaded = std::move(arrays);
  return load({"", device});
}

const std::vector<BatchedWorkload>& batched_workloads() {
  static const std::vector<BatchedWorkload> all{
      {"ba", bench::ba, observations, 600, 100000},
      {"ensemble", bench::ensemble, populations, 70, 10000},
      {"hencky", bench::hencky, deformations, 20, 20000},
      {"lj_hessian", bench::lj_hessian, atoms, 20, 100},
      {"pinn", bench::pinn, field, 300, 4096},
      {"gmm", bench::gmm, mixture, 300, 10000},
      {"mlp_jacobian", bench::mlp_jacobian, encoder, 18, 32, 1e-4},
      {"per_sample_grads", bench::per_sample_grads, classifier, 50, 128, 1e-4},
      {"lenet", bench::lenet, images, 18, 64, 1e-4}};
  return all;
}
