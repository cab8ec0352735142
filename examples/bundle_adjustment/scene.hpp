#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace bundle {

// A rotation vector, a translation, the focal length, and two coefficients of radial distortion.
using Camera = std::array<double, 9>;
using Point = std::array<double, 3>;

struct Observation {
  std::size_t camera, point;
  std::array<double, 2> pixel;
};

struct Scene {
  std::vector<Camera> cameras;
  std::vector<Point> points;
  std::vector<Observation> observations;
};

}  // namespace bundle
