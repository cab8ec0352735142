// The limit on nesting, and the guard of the stack.
#include <pthread.h>

#include <exception>

#include "tests/limits/hosts.hpp"
#include "tests/support/testing.hpp"

using namespace lamina::testing;

namespace {

constexpr std::size_t small_stack = 256 << 10;
constexpr std::size_t usual_stack = 8 << 20;
constexpr std::size_t ample_stack = 256 << 20;  // Even a sanitizer's frames reach the limit in this.

// Waits for the thread, and throws what `work` threw.
void on_thread(std::size_t stack_bytes, const std::function<void()>& work) {
  std::exception_ptr thrown;
  std::function<void()> guarded = [&] {
    try {
      work();
    } catch (...) {
      thrown = std::current_exception();
    }
  };
  const auto start = [](void* function) -> void* {
    return (*static_cast<std::function<void()>*>(function))(), nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, start, &guarded) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  if (thrown) std::rethrow_exception(thrown);
}

Tensor same(const Tensor& x) { return x; }

// f, under `levels` calls of a transform.
VectorFunction nested(int levels, const std::function<Tensor(const VectorFunction&, const Tensor&)>& transformed,
                      const VectorFunction& f) {
  if (levels == 0) return f;
  return [=](const Tensor& x) { return transformed(nested(levels - 1, transformed, f), x); };
}

Tensor in_vmap(const VectorFunction& f, const Tensor& x) {
  return lm::vmap([&](const Tensor& scale) { return scale * f(x); })(lm::ones({1}))[0];
}
Tensor in_jit(const VectorFunction& f, const Tensor& x) { return lm::jit(f)(x); }
Tensor in_cond(const VectorFunction& f, const Tensor& x) { return lm::cond(x > 0, f, same, x); }
Tensor in_grad(const VectorFunction& f, const Tensor& x) {
  return lm::grad([&](const Tensor& scale) { return scale * f(x); })(tensor(1.0));
}

Tensor sine(const Tensor& x) { return sin(x); }

}  // namespace

TEST_CASE("transforms nest 1000 deep, and no deeper") {
  const Tensor x = tensor(0.5);
  for (const auto transformed : {in_vmap, in_jit, in_cond, in_grad}) {
    Tensor y;
    on_thread(ample_stack, [&] { y = nested(1000, transformed, sine)(x); });
    CHECK(near(y, sin(x)));
    CHECK(throws<lm::TransformError>([&] { on_thread(ample_stack, [&] { nested(1001, transformed, sine)(x); }); },
                                     "nested more than 1000 deep"));
  }
}

TEST_CASE("a function that calls itself is refused on any stack, and the thread goes on") {
  // What each level hands on is concrete. Derivatives of derivatives would double the work at every level.
  const Tensor x = tensor({0.5, 1.5});
  for (const Host& host : hosts()) {
    if (host.name == std::string_view("tree_map")) continue;             // It is only a loop in the caller's own code.
    if (std::string_view(host.name).ends_with("Kernel::run")) continue;  // A workspace refuses its second entry.
    for (const std::size_t stack_bytes : {small_stack, usual_stack}) {
      CAPTURE(host.name, stack_bytes);
      VectorFunction f;
      f = host.around([&](const Tensor&) { return f(x); });
      std::string message;
      Tensor afterwards;
      on_thread(stack_bytes, [&] {
        try {
          f(x);
        } catch (const lm::TransformError& error) {
          message = error.what();
        }
        afterwards = nested(3, in_vmap, sine)(x);
      });
      CHECK(message.find("transforms and control flow are nested") != std::string::npos);
      CHECK(near(afterwards, sin(x)));
    }
  }
}

TEST_CASE("a jit function cannot recurse on a tensor's value") {
  VectorFunction factorial;
  const VectorFunction step = [&](const Tensor& n) {
    return lm::cond(n > 1, [&] { return n * factorial(n - 1); }, [] { return tensor(1.0); });
  };
  factorial = step;
  CHECK(equal(factorial(tensor(5.0)), tensor(120.0)));
  factorial = lm::jit(step);
  CHECK(throws<lm::TransformError>([&] { factorial(tensor(5.0)); }, "lm::scan or lm::while_loop"));
}

TEST_CASE("a deeply nested program is differentiated and compiled, or refused if the stack is too small") {
  const VectorFunction f = lm::jit(nested(100, in_cond, sine));
  const Tensor x = tensor(0.5);
  Tensor y;
  on_thread(usual_stack, [&] { y = lm::jit(lm::grad(f))(x); });
  CHECK(near(y, cos(x)));
  CHECK(
      throws<lm::TransformError>([&] { on_thread(small_stack / 2, [&] { lm::grad(f)(x); }); }, "this thread's stack"));
}

TEST_CASE("recordings that are nested one at a time count too") {
  const auto deepen = [] {
    std::vector<VectorFunction> functions{sine};
    for (std::size_t i = 0; i < 5000; i += 100) {
      const VectorFunction inner = [&functions, last = functions.size() - 1](const Tensor& x) {
        return functions[last](x);
      };
      functions.emplace_back(lm::jit(nested(100, in_cond, inner)));
      lm::graph_of(functions.back(), tensor(0.5));
    }
  };
  CHECK(throws<lm::TransformError>([&] { on_thread(ample_stack, deepen); }, "nested more than"));
}
