// The members of Tensor, apart from indexing.
#include <cstring>

#include "lamina/ops/elementwise.hpp"
#include "src/cpu/shape.hpp"
#include "src/cuda/checks.hpp"
#include "src/cuda/devices.hpp"
#include "src/dispatch/complex.hpp"
#include "src/dispatch/devices.hpp"
#include "src/ops/validation.hpp"

namespace lamina {

using namespace detail;

namespace {

const Tensor& value_for_reading(const Tensor& tensor) {
  return read_value(tensor, "reading a tensor into C++ needs its value",
                    "keep it a tensor, and branch with lm::where, lm::cond or lm::while_loop");
}

// The row-major form of a concrete tensor, which lives as long as the tensor does.
const Dense& kept_row_major(const Tensor& tensor) {
  const Dense& source = dense(tensor);
  if (source.is_row_major) return source;
  const Dense* kept = source.row_major_copy.load(std::memory_order_acquire);
  if (kept != nullptr) return *kept;
  const Tensor copy = row_major_copy_on_device(tensor);
  if (!source.row_major_copy.compare_exchange_strong(kept, &dense(copy), std::memory_order_acq_rel)) return *kept;
  dense(copy).retain();
  return dense(copy);
}

}  // namespace

bool cuda_available() { return gpu::device_count() > 0; }

void synchronize() {
  const ErrorContext context("synchronize");
  gpu::synchronize_devices();
  gpu::raise_own_failure();
  gpu::raise_abandoned_failure();
}

Tensor& Tensor::operator+=(const Operand& other) & { return *this = add(*this, other); }
Tensor& Tensor::operator-=(const Operand& other) & { return *this = sub(*this, other); }
Tensor& Tensor::operator*=(const Operand& other) & { return *this = mul(*this, other); }
Tensor& Tensor::operator/=(const Operand& other) & { return *this = div(*this, other); }
Tensor& Tensor::operator%=(const Operand& other) & { return *this = remainder(*this, other); }
Tensor& Tensor::operator&=(const Operand& other) & { return *this = bitwise_and(*this, other); }
Tensor& Tensor::operator|=(const Operand& other) & { return *this = bitwise_or(*this, other); }
Tensor& Tensor::operator^=(const Operand& other) & { return *this = bitwise_xor(*this, other); }

std::int64_t Tensor::size(Dim dim) const {
  const OpScope op("size");
  if (ndim() == 0) fail<ShapeError>("a 0-d tensor has no dim {}", dim);
  return shape()[checked_axis(dim, ndim())];
}

Tensor Tensor::to(DType dtype) const {
  const OpScope op("to", *this);
  return convert(*this, dtype);
}

Tensor Tensor::to(Device device) const {
  const OpScope op("to", *this);
  require_device(device);
  return move_to(*this, device);
}

void Tensor::read(const char* caller, void* destination, std::size_t count, DType dtype) const {
  const OpScope op(caller, *this);
  if (static_cast<std::int64_t>(count) != numel())
    fail<ShapeError>("there is room for exactly {} element{}, but shape {} has {}", count, count == 1 ? "" : "s",
                     shape(), numel());
  const Tensor value = convert(move_to(from_stored(value_for_reading(*this)), cpu), dtype);
  if (count == 0) return;
  // The destination may be memory that the tensor borrows, so a strided one is gathered elsewhere first.
  std::memmove(destination, dense(host::row_major(value_for_reading(value))).data, count * size_of(dtype));
}

Tensor::operator bool() const {
  const OpScope op("operator bool", *this);
  if (numel() != 1) fail<ShapeError>("needs one element, got shape {}; reduce it with lm::all or lm::any", shape());
  return item<bool>();
}

Tensor Tensor::contiguous() const {
  const OpScope op("contiguous", *this);
  if (is_untraced_complex(*this)) return from_interleaved(interleaved(*this).contiguous());
  return is_concrete(*this) ? share(kept_row_major(*this)) : *this;
}

const void* Tensor::row_major_data(DType dtype) const {
  const OpScope op("data", *this);
  if (dtype != this->dtype())
    fail<DTypeError>("asked for {} elements of a {} tensor; convert it with to(dtype)", dtype, this->dtype());
  if (device() != cpu) fail<DeviceError>("the elements are on {}; move them with to(lm::cpu)", device());
  return kept_row_major(value_for_reading(*this)).data;
}

}  // namespace lamina
