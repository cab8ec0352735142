#include <iostream>

#include "tests/conformance/runner.hpp"

int main(int argc, char** argv) { return lamina::testing::run_conformance({argv + 1, argv + argc}, std::cout); }
