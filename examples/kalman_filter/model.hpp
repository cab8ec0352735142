#pragma once

#include <Eigen/Geometry>
#include <cmath>

// A vehicle on a plane that measures its distances to three beacons. It is plain Eigen, and knows nothing of lamina.
namespace vehicle {

// x, y, heading, speed and rate of turn.
template <class T>
using State = Eigen::Vector<T, 5>;

template <class T>
State<T> move(const State<T>& state, const T& dt) {
  using std::abs, std::cos, std::sin;
  const T turn = state[4] * dt;
  Eigen::Vector2<T> arc(1, turn / 2);  // Where an arc of length 1 ends.
  if (abs(turn) > 1e-6) arc << sin(turn) / turn, 2 * sin(turn / 2) * sin(turn / 2) / turn;
  State<T> next = state;
  next.template head<2>() += Eigen::Rotation2D<T>(state[2]) * arc * (state[3] * dt);
  next[2] += turn;
  return next;
}

template <class T>
Eigen::Vector3<T> distances(const State<T>& state) {
  const Eigen::Matrix<double, 2, 3> beacons{{-30, 40, 10}, {-20, -10, 60}};
  return (beacons.cast<T>().colwise() - state.template head<2>()).colwise().norm();
}

}  // namespace vehicle
