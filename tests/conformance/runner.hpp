#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace lamina::testing {

// lamina-conformance [--device cpu|cuda] FOLDER [OP...]. The exit status is 0 if every case passes.
int run_conformance(const std::vector<std::string>& arguments, std::ostream& out);

}  // namespace lamina::testing
