#pragma once

// The functions that neither libm nor SLEEF has. They use only what C99 has, so that generated code can mirror them.
namespace lamina::detail::host {

double erfinv(double y);

// Derivative number n of digamma, for a whole n >= 0.
double polygamma(double n, double x);

// Derivative number n of sin(pi x) / (pi x), for a whole n >= 0.
double sinc_derivative(double n, double x);

}  // namespace lamina::detail::host
