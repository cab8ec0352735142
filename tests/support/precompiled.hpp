#pragma once

// What nearly every test parses.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <random>
#include <set>
#include <sstream>
#include <thread>
#include <variant>

#include "lamina/lamina.hpp"
#include "tests/support/catch.hpp"
