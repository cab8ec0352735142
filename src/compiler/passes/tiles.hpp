#pragma once

#include <cstdint>
#include <map>

#include "src/compiler/ir/schedule.hpp"

namespace lamina::detail::compiler {

// For each buffer whose accesses in the body all follow the tiled axis along one dim, that dim. Each tile has its own
// part of such a buffer.
using TiledDims = std::map<Id, std::int64_t>;
TiledDims tiled_dims(const Schedule& schedule, const Tiles& tiles);

}  // namespace lamina::detail::compiler
