#pragma once

#include <bit>
#include <optional>
#include <span>
#include <vector>

#include "lamina/real.hpp"
#include "src/core/dtypes.hpp"
#include "src/dispatch/layer.hpp"
#include "transforms/scalar/serials.hpp"

// Reals and Bools as the library sees them, and the records that layers keep of them.
namespace lamina::detail {

// What a Real or a Bool holds, outside any box.
struct ScalarValue {
  // None in a constant that takes the dtype of what it meets.
  std::optional<DType> dtype() const {
    return dtype_code == 0 ? none : std::optional(static_cast<DType>(dtype_code - 1));
  }
  DType dtype_or_float64() const { return dtype_code == 0 ? float64 : static_cast<DType>(dtype_code - 1); }
  // Where the number's tensors are. Its value is always here.
  Device device() const { return device_code == 0 ? cpu : cuda(device_code - 1); }
  void set_dtype(std::optional<DType> dtype) { dtype_code = dtype ? static_cast<unsigned>(*dtype) + 1 : 0; }
  void set_device(Device device);

  double value = 0;  // NaN if it is batched or recorded.
  // The place. A constant has a serial only inside `branches`.
  std::uint64_t serial : serial_bits = 0, device_code : device_bits = 0, dtype_code : dtype_bits = 0;
  bool is_variable : 1 = false, is_boxed : 1 = false;
};
using ScalarValues = std::span<const ScalarValue>;

// Where a layer keeps the operations on its Reals. The operands may be constants, or belong to layers further out.
class ScalarRecord : public Layer::Scalars {
 public:
  // Gives the serial of y = op(operands).
  virtual std::uint64_t append(ScalarOp op, ScalarValues operands, const ScalarValue& y) = 0;
  // Gives that of the first element. The others follow.
  virtual std::uint64_t append_elements(const Tensor& tracer, bool is_readable) = 0;
  // The numbers as a tensor of this type.
  virtual Tensor close(ScalarValues numbers, const TensorType& type) = 0;

  bool holds(std::uint64_t serial) const { return serials.contains(serial); }
  // Whether a NaN among its variables is their value.
  virtual bool has_values() const { return false; }
  // Whether it also takes operations on constants, which may differ from one path through the code to another.
  virtual bool follows_constants() const { return false; }

  const Layer& layer() const { return layer_; }

  SerialRange serials;
  // Those that `lookup` has read at its positions, in float64 and in the dtype that it gave.
  struct Table {
    Tensor numbers, typed;
  };
  std::vector<Table> tables;

 protected:
  explicit ScalarRecord(const Layer& layer) : layer_(layer) {}

 private:
  const Layer& layer_;
};

inline ScalarRecord* record_in(const Layer* layer) {
  return layer != nullptr ? static_cast<ScalarRecord*>(layer->scalars.get()) : nullptr;
}
// The record on this thread's layers that holds a serial, or null.
ScalarRecord* find_record(std::uint64_t serial);
// That of a variable. It is a TransformError if there is none.
ScalarRecord& record_of(const ScalarValue& variable);

// 0, with the dtype that the numbers mix to, and the one device that those with a dtype may have.
ScalarValue common_label(ScalarValues numbers);

inline double rounded_to(DType dtype, double value) {
  return with_element_type(dtype, [&]<class T>() { return static_cast<double>(static_cast<T>(value)); });
}

// The op on 0-d tensors of any dtypes.
Tensor bind_op(ScalarOp op, std::span<const Tensor> operands);

// The element at a row-major position, as a 0-d tensor.
Tensor element_at(const Tensor& tensor, std::int64_t position);
// Their values alone.
Tensor values_as_tensor(ScalarValues numbers, const TensorType& type);

}  // namespace lamina::detail
