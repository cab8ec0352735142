// A check never traps, which would leave the GPU unusable. It writes to an error slot that the host reads later.
#include <cstring>
#include <map>

#include "src/cuda/devices.hpp"
#include "src/cuda/elementwise.hpp"
#include "src/cuda/launch.hpp"
#include "src/cuda/shape.hpp"
#include "src/primitives/failed_check.hpp"

namespace lamina::detail::gpu {
namespace {

constexpr std::string_view check_code =
#include "cuda/elementwise_check.inc"
    ;

// The slot's first word is the lowest of (number of the check << element_bits) + element, as in elementwise_check.cuh.
constexpr int element_bits = 48;
static_assert(max_numel <= std::int64_t{1} << element_bits);
constexpr std::int64_t no_failure = INT64_MAX;
constexpr std::size_t max_queued = 4096;

class ErrorSlot {
 public:
  void queue(const Check& op, const Inputs& inputs) {
    if (queued_.size() == max_queued) raise_failure();
    if (!words_.defined() || words_.numel() < std::ssize(inputs)) {
      raise_failure();
      words_ = filled_memory({{inputs.size() + 4}, int64, inputs[0].device()}, no_failure);
    }
    const std::int64_t number = std::ssize(queued_);
    std::vector<DType>& dtypes = queued_.emplace_back(Queued{op, {}}).dtypes;
    for (std::size_t i = 1; i < inputs.size(); ++i) dtypes.push_back(inputs[i].dtype());

    const Argument slot = Argument::pointer(words_);
    launch(check_code, "find_failure", grid_for(inputs[0].numel()), {slot, number, inputs[0], inputs[0].numel()});
    for (std::int64_t i = 1; i < std::ssize(inputs); ++i)
      launch(check_code, "keep_failing_value", grid_for(1), {slot, number, i, inputs[i]});
  }

  void raise_failure() {
    if (queued_.empty()) return;
    std::vector<std::int64_t> words(words_.numel());
    driver_of(words_.device()).download(words.data(), dense(words_).data, std::span(words).size_bytes());
    const std::vector<Queued> queued = std::exchange(queued_, {});
    if (words[0] == no_failure) return;
    words_ = Tensor();
    const Queued& failed = queued[words[0] >> element_bits];
    std::vector<std::string> values;
    values.reserve(failed.dtypes.size());
    for (const DType dtype : failed.dtypes) values.push_back(element_text(&words[1 + values.size()], dtype));
    raise(failed.op, values);
  }

 private:
  struct Queued {
    Check op;
    std::vector<DType> dtypes;  // Of its values.
  };

  Tensor words_;
  std::vector<Queued> queued_;
};

// Behind a pointer, to take little of the thread-local memory that the library reserves.
std::map<int, ErrorSlot>& slots_by_device() {
  thread_local const auto slots = std::make_unique<std::map<int, ErrorSlot>>();
  return *slots;
}

}  // namespace

TensorList kernel(const Check& op, const Inputs& inputs) {
  const Dense& ok = dense(inputs[0]);
  if (ok.numel > 0 && !(ok.is_splat && *ok.elements<bool>())) slots_by_device()[ok.type.device.index].queue(op, inputs);
  return {};
}

void raise_failed_check() {
  for (auto& [device, slot] : slots_by_device()) slot.raise_failure();
}

}  // namespace lamina::detail::gpu
