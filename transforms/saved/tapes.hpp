#pragma once

#include "transforms/saved/values.hpp"

namespace lamina::detail::saved {

Json tape_json(const TapeProgram& tape, ArrayWriter& arrays);
TapePtr tape_in(const Json& tape, const ArrayReader& arrays);

}  // namespace lamina::detail::saved
