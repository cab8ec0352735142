#include "lamina/dlpack.hpp"

#include "tests/support/testing.hpp"

namespace {

struct Foreign {
  Foreign() {
    managed.dl_tensor = {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 64, 1}, shape.data(), nullptr, 0};
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensor* self) { ++static_cast<Foreign*>(self->manager_ctx)->deletions; };
  }

  std::vector<double> values = lm::linspace(0, 39, 40).to_vector<double>();
  std::array<std::int64_t, 2> shape{2, 3}, strides{};
  DLManagedTensor managed{};  // NOLINT(bugprone-invalid-enum-default-initialization): the constructor sets it.
  int deletions = 0;
};

}  // namespace

TEST_CASE("a tensor goes through DLPack with its strides, and without a copy") {
  const Tensor base = reshape(lm::linspace(0, 5, 6), {2, 3});
  for (const Tensor& x : {base, transpose(base, 0, 1), flip(base, 1), broadcast_to(base[0], {4, 3}), base[1][2],
                          lm::zeros({0, 3}), base > 2, base.to(lm::int32), base.to(lm::int64), base.to(lm::float32)})
    CHECK(equal(lm::from_dlpack(lm::to_dlpack(x)), x));

  DLManagedTensor* const managed = lm::to_dlpack(transpose(base, 0, 1));
  CHECK(managed->dl_tensor.data == base.data<double>());
  CHECK(lm::IntList(std::span(managed->dl_tensor.strides, 2)) == lm::IntList{1, 3});
  managed->deleter(managed);
  CHECK(throws<lm::TransformError>(
      [&] { lm::jit([](const Tensor& x) { return lm::from_dlpack(lm::to_dlpack(x)); })(base); }, "to_dlpack"));
}

TEST_CASE("foreign memory is never written, and is released with its last view") {
  Foreign foreign;
  foreign.strides = {-3, 2};
  foreign.managed.dl_tensor.strides = foreign.strides.data();
  foreign.managed.dl_tensor.byte_offset = 4 * sizeof(double);
  Tensor row = lm::from_dlpack(&foreign.managed)[1];
  CHECK(equal(row, tensor({1.0, 3.0, 5.0})));
  CHECK(foreign.deletions == 0);
  row = Tensor();
  CHECK(foreign.deletions == 1);

  Foreign table;
  table.shape = {40, 1};
  const auto write = [](const Tensor& carry, const Tensor& i) {
    return std::pair{index_put(carry, {i}, -1), lm::none};
  };
  CHECK(lm::scan(write, lm::from_dlpack(&table.managed), 3).first[2].item<double>() == -1);
  CHECK(table.values[2] == 2);
}

TEST_CASE("a bad DLPack tensor is refused, and stays the caller's") {
  const auto refusal = [](const std::function<void(Foreign&, DLTensor&)>& spoil) {
    Foreign foreign;
    spoil(foreign, foreign.managed.dl_tensor);
    const std::string message = message_of<lm::Error>([&] { lm::from_dlpack(&foreign.managed); });
    return foreign.deletions == 0 && message.starts_with("from_dlpack: ") ? message : "";
  };
  const std::vector<std::pair<std::string, std::function<void(Foreign&, DLTensor&)>>> cases{
      {"16 bits", [](Foreign&, DLTensor& x) { x.dtype.bits = 16; }},
      {"4 lanes", [](Foreign&, DLTensor& x) { x.dtype.lanes = 4; }},
      {"device type 4", [](Foreign&, DLTensor& x) { x.device.device_type = kDLOpenCL; }},
      {"cuda:99", [](Foreign&, DLTensor& x) { x.device = {kDLCUDA, 99}; }},
      {"-1", [](Foreign&, DLTensor& x) { x.ndim = -1; }},
      {"dims", [](Foreign&, DLTensor& x) { x.ndim = 1000; }},
      {"null", [](Foreign&, DLTensor& x) { x.shape = nullptr; }},
      {"null", [](Foreign&, DLTensor& x) { x.data = nullptr; }},
      {"aligned", [](Foreign&, DLTensor& x) { x.byte_offset = 3; }},
      {"-2", [](Foreign& own, DLTensor&) { own.shape = {-2, 1}; }},
      {"elements", [](Foreign& own, DLTensor&) { own.shape = {INT64_MAX, 4}; }},
      {"strides", [](Foreign& own, DLTensor& x) { x.strides = (own.strides = {INT64_MIN, 1}).data(); }}};
  for (const auto& [cause, spoil] : cases) {
    CAPTURE(cause);
    CHECK(refusal(spoil).find(cause) != std::string::npos);
  }
  CHECK(throws<lm::ValueError>([] { lm::from_dlpack<DLManagedTensor>(nullptr); }, "null"));
}
