#include "src/cuda/launch.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "src/compiler/c/expressions.hpp"
#include "src/compiler/cuda/text.hpp"
#include "src/core/fail.hpp"
#include "src/cuda/allocations.hpp"
#include "src/cuda/devices.hpp"
#include "src/primitives/views.hpp"

namespace lamina::detail::gpu {
namespace {

constexpr std::string_view elements_source =
#include "cuda/elements.inc"
    ;
constexpr std::size_t max_rank = 6;  // As in elements.cuh.

// Whether a tensor has more axes that cannot be merged than Elements holds.
bool is_too_tangled(const Tensor& x) {
  return x.shape().size() > max_rank && merged_axes(dense(x), x.shape().size()).size() > max_rank;
}

Tensor untangled(const Tensor& x) {
  if (!is_too_tangled(x)) return x;
  Tensor copy = empty(type_of(x));
  map_into(copy, Argument::compiled("[](auto x) { return x; }"), {x});
  return copy;
}

class Kernels {
 public:
  const void* find(Device device, std::string_view library, std::string_view function, const std::string& parameters,
                   const std::string& body) {
    const std::string key = text("{} {}{}", device.index, parameters, body);
    std::unique_lock lock(mutex_);
    if (const auto found = loaded_.find(key); found != loaded_.end()) return found->second.kernel;
    lock.unlock();  // Other threads go on while this one compiles.

    const auto [name, definition] = compiler::cuda_c::define_kernel(function, parameters, body);
    Loaded loaded{load_source(driver_of(device),
                              compiler::cuda_c::complete_source(text("{}\n{}", elements_source, library), definition))};
    loaded.kernel = loaded.library->kernel(name);
    lock.lock();
    return loaded_.try_emplace(key, std::move(loaded)).first->second.kernel;
  }

 private:
  struct Loaded {
    std::unique_ptr<const Library> library;
    const void* kernel = nullptr;
  };

  std::mutex mutex_;
  std::unordered_map<std::string, Loaded> loaded_;
};

}  // namespace

// With 2^(s - 1) < d <= 2^s and m = ceil(2^(63 + s) / d), n / d is m n >> (63 + s) for all n from 0 to below 2^63.
IntList divisor_words(std::int64_t divisor) {
  __extension__ using Wide = unsigned __int128;
  const auto d = static_cast<std::uint64_t>(std::max<std::int64_t>(divisor, 1));
  const auto shift = static_cast<std::int64_t>(std::bit_width(d - 1));
  return {divisor, static_cast<std::int64_t>(((Wide{1} << (63 + shift)) + d - 1) / d), shift};
}

Argument::Argument(const Tensor& x)
    : code(text("Elements<{}>", compiler::c::type_name(x.dtype()))), tensor(untangled(x)) {
  const Dense& stored = dense(tensor);
  auto axes = merged_axes(stored, stored.strides.size());
  words = {0, 0, std::max<std::int64_t>(std::ssize(axes), 1)};
  if (stored.is_splat) std::memcpy(&words[1], stored.data, size_of(x.dtype()));
  else if (stored.numel > 0) words[0] = reinterpret_cast<std::intptr_t>(stored.data);
  axes.resize(max_rank, {1, 0});
  for (const StridedAxis& axis : axes) words.append(divisor_words(axis.size));
  for (const StridedAxis& axis : axes) words.push_back(axis.stride);
}

Argument Argument::pointer(const Tensor& x) {
  Argument argument(text("{}*", compiler::c::type_name(x.dtype())), {reinterpret_cast<std::intptr_t>(dense(x).data)});
  argument.tensor = x;
  return argument;
}

void launch(std::string_view library, std::string_view function, Grid grid, const std::vector<Argument>& arguments) {
  if (grid.blocks == 0) return;
  std::string parameters;
  std::string passed;
  SmallVector<void*, 16> values;
  for (const Argument& argument : arguments) {
    const std::string name = text("a{}", values.size());
    passed.append(passed.empty() ? "" : ", ").append(argument.words.empty() ? argument.code : name);
    if (argument.words.empty()) continue;
    parameters += text("{}{} {}", values.empty() ? "" : ", ", argument.code, name);
    values.push_back(const_cast<std::int64_t*>(argument.words.data()));
  }
  static Kernels& kernels = *new Kernels();  // Never destroyed, since CUDA may end first.
  const Device device = arguments.begin()->tensor.device();
  const void* kernel = kernels.find(device, library, function, parameters, text("{}({});\n", function, passed));
  driver_of(device).launch(kernel, grid.blocks, grid.threads, values.data());
}

void map_into(const Tensor& out, const Argument& function, const TensorList& operands) {
  if (!is_too_tangled(out) && std::ranges::none_of(operands, is_too_tangled)) {
    std::vector<Argument> arguments{out, out.numel(), function};
    arguments.insert(arguments.end(), operands.begin(), operands.end());
    return launch("", "map", grid_for(out.numel()), arguments);
  }
  const std::int64_t axis = std::ranges::min_element(out.shape()) - out.shape().begin();
  for (std::int64_t i = 0; i < out.shape()[axis]; ++i) {
    const SliceAxis slice{axis, {.start = i, .size = 1, .drops_axis = true}};
    TensorList slices;
    for (const Tensor& operand : operands) slices.push_back(view_of(slice, operand));
    map_into(view_of(slice, out), function, slices);
  }
}

}  // namespace lamina::detail::gpu
