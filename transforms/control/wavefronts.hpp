#pragma once

#include "src/graph/graph.hpp"

namespace lamina::detail {

// Loop skewing. Two nested scans that fill a table cell by cell wait for each cell's result. Where that is slow, a band
// of rows goes at a time, each a few columns behind the one before, so that its cells are independent and fill lanes.
// The graph is only for running: its derivatives would save and mask the lanes that are off the table.
GraphPtr with_wavefronts(const GraphPtr& graph);

}  // namespace lamina::detail
