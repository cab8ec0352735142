// The transforms one by one, each compared with the result worked out on paper.
#include <iostream>
#include <lamina/lamina.hpp>
#include <string_view>

namespace lm = lamina;
using lm::Tensor;

namespace {

// Prints a result, and throws if it is not the expected one.
void show(std::string_view title, const Tensor& result, const Tensor& expected) {
  std::cout << title << '\n' << result << "\n\n";
  lm::check(lm::isclose(result, expected), "that is not the expected result");
}

// A struct that lists its fields can be an argument or a result, as can tuples, vectors and maps of tensors.
struct Line {
  Tensor slope, offset;
  LAMINA_FIELDS(slope, offset)
};

}  // namespace

int main() {
  const Tensor x = lm::tensor({1.0, 2.0, 3.0});
  const Tensor v = lm::tensor({1.0, 0.0, -1.0});

  // A transform takes a function and returns a function.
  const auto cubes = [](const Tensor& y) { return lm::sum(y * y * y); };
  show("grad: the gradient of one number", lm::grad(cubes)(x), 3 * x * x);
  show("hessian: its second derivatives", lm::hessian(cubes)(x), lm::diag(6 * x));
  show("hvp: the Hessian times a vector, without the Hessian", lm::hvp(cubes, x, v), 6 * x * v);

  const auto f = [](const Tensor& y) { return lm::sin(y) * lm::sum(y * y); };
  const Tensor jacobian = lm::diag(lm::cos(x) * lm::sum(x * x)) + lm::outer(lm::sin(x), 2 * x);
  show("jacfwd: the Jacobian by columns, best for few inputs", lm::jacfwd(f)(x), jacobian);
  show("jacrev: the Jacobian by rows, best for few outputs", lm::jacrev(f)(x), jacobian);

  const auto [value, tangent] = lm::jvp(f, x, v);
  show("jvp: the Jacobian times a vector", tangent, lm::matmul(jacobian, v));
  const auto [same_value, pullback] = lm::vjp(f, x);
  show("vjp: a vector times the Jacobian", std::get<0>(pullback(v)), lm::matmul(v, jacobian));

  // Write a function for one example, and let vmap add the batch. `none` marks an argument that the examples share.
  const Tensor rows = lm::stack({x, v});
  const auto distance = [](const Tensor& a, const Tensor& b) { return lm::linalg::vector_norm(a - b); };
  show("vmap: the distance from each row to x", lm::vmap(distance, {.in_dims = {0, lm::none}})(rows, x),
       lm::sqrt(lm::tensor({0.0, 20.0})));

  // Transforms stack, in any order.
  show("vmap of grad: a gradient for each row", lm::vmap(lm::grad(cubes))(rows), 3 * rows * rows);
  show("grad of grad of grad", lm::grad(lm::grad(lm::grad(cubes)))(lm::tensor(2.0)), lm::tensor(6.0));

  // A gradient has the structure of its argument. with_aux carries out a result that is not differentiated.
  const auto loss = [](const Line& line, const Tensor& at) {
    const Tensor residuals = line.slope * at + line.offset - at;
    return lm::with_aux(lm::sum(residuals * residuals), residuals);
  };
  const Line line{lm::tensor(1.0), lm::tensor(0.5)};
  const auto [gradient, residuals] = lm::grad(loss)(line, x);
  show("grad of a struct: its slope", gradient.slope, lm::tensor(6.0));
  show("with_aux: the residuals", residuals, lm::full({3}, 0.5));
  const Line next = lm::tree_map([](const Tensor& p, const Tensor& g) { return p - 0.1 * g; }, line, gradient);
  show("tree_map: the offset after a descent step", next.offset, lm::tensor(0.2));

  // The side that `where` does not select adds nothing to a derivative, not even the NaN of sqrt(-1).
  const auto guarded = [](const Tensor& y) { return lm::sum(lm::where(y > 0, lm::sqrt(y), 0)); };
  show("grad through where", lm::grad(guarded)(v), lm::tensor({0.5, 0.0, 0.0}));

  const auto report = lm::gradcheck(f, x);
  std::cout << "gradcheck: both modes against finite differences, to second order\n" << report << '\n';
  return report ? 0 : 1;
}
