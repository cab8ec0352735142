// Where a Real or a Bool is copied, assigned and read. One that jit watches points to a box with a tensor. So it is
// followed, and may become a hidden argument, as a captured Tensor is.
#include <atomic>
#include <bit>

#include "src/dispatch/watch.hpp"
#include "src/ops/building_blocks.hpp"
#include "transforms/scalar/path_recorder.hpp"

namespace lamina::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "the fields of a ScalarValue must be those of a place");
static_assert(place_of_constant(dtype_table.back().dtype) < static_cast<std::int64_t>(TapeCursor{}.first));

struct ScalarBox {
  Tensor tensor;  // Undefined unless the number is a constant with a dtype.
  std::int64_t place;
};

ScalarBox& box_at(std::int64_t place) { return *std::bit_cast<ScalarBox*>(-place); }

std::int64_t place_of(const ScalarValue& x) { return std::bit_cast<ScalarFields>(x).place; }

ScalarValue unboxed(double value, std::int64_t place) {
  return std::bit_cast<ScalarValue>(ScalarFields{value, place < 0 ? box_at(place).place : place});
}

ScalarBox contents_for(const ScalarValue& x) {
  const bool is_typed_constant = x.dtype() && !x.is_variable && x.serial == 0;
  return {is_typed_constant ? filled({{}, x.dtype_or_float64(), x.device()}, x.value) : Tensor(), place_of(x)};
}

}  // namespace

void ScalarHandle::watch() const {
  const Watch* const watch = tracing.innermost_watch;
  const std::atomic_ref shared_place(fields_.place);
  std::int64_t place = shared_place.load(std::memory_order_acquire);
  if (watch == nullptr || place < 0 || watch->is_local(this, nullptr)) return;
  const ScalarValue x = unboxed(value(), place);
  const ScalarRecord* record = x.serial != 0 ? find_record(x.serial) : nullptr;
  if (record != nullptr && watch->surrounds(record->layer().id())) return;
  const std::int64_t boxed = -std::bit_cast<std::int64_t>(new ScalarBox(contents_for(x)));
  if (!shared_place.compare_exchange_strong(place, boxed)) release(boxed);  // Another thread was first.
}

ScalarValue ScalarAccess::read_box(ScalarFields fields) {
  const ScalarValue x = unboxed(fields.value, fields.place);
  const Tensor tensor = box_at(fields.place).tensor;
  return tensor.defined() && !is_concrete(tensor) ? elements_of(tensor)[0] : x;
}

ScalarFields ScalarAccess::fields_of(const ScalarValue& number) {
  PathRecorder* follower = number.serial == 0 && least_plain_word != 0 ? follower_of_copies(number) : nullptr;
  return {number.value, place_of(number) | static_cast<std::int64_t>(follower != nullptr ? follower->copy(number) : 0)};
}

std::int64_t ScalarHandle::place_of_new(double constant) { return ScalarAccess::fields_of({constant}).place; }

ScalarFields ScalarHandle::copy_of(ScalarFields other) {
  ScalarValue x = ScalarAccess::read(other);
  if (PathRecorder* follower = follower_of_copies(x)) x.serial = follower->copy(x);
  return {x.value, place_of(x)};
}

void ScalarHandle::assign(ScalarFields other) {
  ScalarValue x = ScalarAccess::read(other);
  if (PathRecorder* follower = follower_of_copies(x)) x.serial = follower->assign(unboxed(0, place()).serial, x);
  if (place() < 0) box_at(place()) = contents_for(x);
  fields_ = {x.value, place() < 0 ? place() : place_of(x)};
}

void ScalarHandle::release(std::int64_t place) noexcept { delete &box_at(place); }

}  // namespace lamina::detail
