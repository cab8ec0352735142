// Every public op, on the GPU against the CPU.
#include "tests/cuda/on_gpu.hpp"
#include "tests/laws/laws.hpp"
#include "tests/laws/property.hpp"

using namespace lm::testing;

namespace {

void try_on_row(const Row& row, const std::string& name, int trials, const std::function<void(Rng&)>& law) {
  const auto report = falsify(row.op + ", " + name, trials, [&] {
    Rng rng(choose_seed());
    law(rng);
  });
  if (report) FAIL_CHECK(*report);
  else SUCCEED();
}

}  // namespace

TEST_CASE("every op equals the CPU's, alone and under each transform", "[ops]") {
  for (const Row& row : op_table()) {
    for (const Transform inner : {Transform::None, Transform::Jvp, Transform::Vjp, Transform::Vmap}) {
      try_on_row(row, "GPU " + std::to_string(static_cast<int>(inner)), 4, [&](Rng& rng) {
        const Subject subject = under(inner, subject_of(row, Data::Smooth, rng), rng);
        const Function strided = [&](const Tensors& x) { return subject.f(choose_strides(x)); };
        step(subject.description,
             [&] { expect_as_on_cpu(strided, subject.f, subject.arguments, precision_of(subject)); });
      });
    }
  }
}

// Whatever an op refuses on the CPU, it refuses in the same words.
TEST_CASE("every op equals the CPU's in every dtype", "[ops]") {
  for (const Row& row : op_table()) {
    for (const lm::DType dtype : {lm::boolean, lm::int32, lm::int64, lm::float32}) {
      try_on_row(row, "GPU in " + to_string(dtype), 1, [&](Rng& rng) {
        Draw d(choose, rng, Data::Smooth);
        const Call call(row.op, row.generate(d));
        Tensors x = call.tensors();
        // Rounding would make matrices singular, and bools unsorted.
        if (x.empty() || ((row.op.starts_with("linalg.") || row.op == "searchsorted") && dtype != lm::float32)) return;
        const lm::DType replaced = x[0].dtype();
        for (Tensor& argument : x)
          if (argument.dtype() == replaced) argument = argument.to(dtype);
        step(to_string(call), [&] {
          if (const auto refusal = refusal_of(call, x)) expect_refusal(refusal_of(call, moved(x, gpu)), *refusal);
          else expect_as_on_cpu(call, call, x, 2e-4);
        });
      });
    }
  }
}

// A few rows share one program, to save compiling.
TEST_CASE("every op equals the CPU's when it is fused", "[fused-ops]") {
  constexpr std::size_t rows_together = 12;
  const std::vector<Row>& table = op_table();
  for (std::size_t first = 0; first < table.size(); first += rows_together) {
    try_on_row(table[first], "GPU jit from row " + std::to_string(first), 1, [&](Rng& rng) {
      std::vector<Subject> subjects;
      Tensors arguments;
      std::string description = "jit of";
      for (std::size_t i = first; i < std::min(first + rows_together, table.size()); ++i) {
        const Subject plain = subject_of(table[i], Data::Smooth, rng);
        const Subject& subject =
            subjects.emplace_back(under(i % 2 == 0 ? Transform::Vjp : Transform::Vmap, plain, rng));
        arguments = joined(arguments, picked(subject.arguments, subject.traceable));
        description += "\n" + subject.description;
      }
      const Function all = [&](const Tensors& x) {
        Tensors results;
        std::size_t next = 0;
        for (const Subject& subject : subjects) {
          const Function f = restricted(subject.f, moved(subject.arguments, x[0].device()), subject.traceable);
          results = joined(results, f(part(x, next, subject.traceable.size())));
          next += subject.traceable.size();
        }
        return results;
      };
      step(description, [&] { expect_as_on_cpu(lm::jit(all), all, arguments, 1e-9); });
    });
  }
}
