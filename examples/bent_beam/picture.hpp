#pragma once

#include <cmath>
#include <ostream>

#include "beam.hpp"

// Draws the faces of the beam that look at the viewer, as SVG. Each is shaded by its cube's number in [0, 1].
class Picture {
 public:
  explicit Picture(std::ostream& out) : out_(out) {
    out_
        << R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 480 270" width="600"><title>A beam at rest, and bent by its weight</title>)"
        << '\n'
        << R"(<rect width="480" height="270" fill="white"/>)" << '\n';
  }
  Picture(const Picture&) = delete;
  Picture& operator=(const Picture&) = delete;
  ~Picture() { out_ << "</svg>\n"; }

  void draw(const lamina::Tensor& positions, const lamina::Tensor& shades, const char* edges) const {
    constexpr std::int64_t n = Beam::side;
    const lamina::Tensor view = lamina::tensor({{20.0, 0.0}, {7.0, -6.0}, {0.0, -20.0}});
    const std::vector<std::int64_t> pixels =
        round(matmul(positions, view) + lamina::tensor({25.0, 90.0})).to_vector<std::int64_t>();
    const std::vector<double> shade = shades.to_vector<double>();
    const auto face = [&](std::int64_t cube, std::int64_t first, std::int64_t along, std::int64_t across) {
      out_ << R"(<polygon points=")";
      for (const std::int64_t node : {first, first + along, first + along + across, first + across})
        out_ << pixels[2 * node] << ',' << pixels[2 * node + 1] << ' ';
      out_ << R"svg(" fill="hsl(20,90%,)svg" << std::lround(100 - 55 * shade[cube]) << R"svg(%)"/>)svg" << '\n';
    };
    const auto cube = [](std::int64_t x, std::int64_t y, std::int64_t z) { return (x * n + y) * n + z; };
    out_ << R"(<g stroke-width="0.6" stroke=")" << edges << "\">\n";
    for (std::int64_t i = 0; i < n * n; ++i)
      face(cube(Beam::length - 1, i / n, i % n), Beam::node(Beam::length, i / n, i % n), Beam::node(0, 1, 0), 1);
    for (std::int64_t i = 0; i < Beam::length * n; ++i) {
      face(cube(i / n, i % n, n - 1), Beam::node(i / n, i % n, n), Beam::node(1, 0, 0), Beam::node(0, 1, 0));
      face(cube(i / n, 0, i % n), Beam::node(i / n, 0, i % n), Beam::node(1, 0, 0), 1);
    }
    out_ << "</g>\n";
  }

 private:
  std::ostream& out_;
};
