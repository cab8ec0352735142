#pragma once

#include <utility>

namespace lamina::detail {

// The friend of each public class that only the library may construct.
struct Factory {
  template <class T, class... Parts>
  static T make(Parts&&... parts) {
    return T(std::forward<Parts>(parts)...);
  }
};

}  // namespace lamina::detail
