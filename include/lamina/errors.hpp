#pragma once

#include <memory>
#include <stdexcept>

#include "lamina/shape.hpp"

namespace lamina {

namespace detail {
struct ErrorAccess;
}

// The base of all that lamina throws. A message starts with the name of the function that was called.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;

  // If values failed a check: the index of the example in each vmap around it, the outermost first.
  IntList example() const { return example_ ? *example_ : IntList(); }

 private:
  friend struct detail::ErrorAccess;

  std::shared_ptr<const IntList> example_;  // Copying an exception must not throw.
};

// Sizes or ranks that do not fit, or a dim out of range.
struct ShapeError : Error {
  using Error::Error;
};

// A dtype that the op does not take.
struct DTypeError : Error {
  using Error::Error;
};

// An index or a class out of range.
struct IndexError : Error {
  using Error::Error;
};

// Any other bad value, a bad file, or a failed `check`.
struct ValueError : Error {
  using Error::Error;
};

// A matrix that is singular, or not positive definite.
struct LinalgError : Error {
  using Error::Error;
};

// Mixed devices, a device that is not there, or one that is out of memory.
struct DeviceError : Error {
  using Error::Error;
};

// Something that a transform cannot do. The message names the way out.
struct TransformError : Error {
  using Error::Error;
};

}  // namespace lamina
