#pragma once

#include "lamina/ops.hpp"
