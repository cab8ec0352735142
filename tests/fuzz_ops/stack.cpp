// Within a stack, every function has one more argument and one more result: a float64 scalar, the carrier. Every level
// traces it, so each has something to transform. Derivatives are added to it, so no outer level drops them as unused.
#include "tests/fuzz_ops/stack.hpp"

#include <algorithm>
#include <array>

#include "lamina/lamina.hpp"
#include "tests/fuzz_ops/extremes.hpp"
#include "tests/laws/agreement.hpp"

namespace lamina::testing {
namespace {

using Kind = Level::Kind;

// Of the stacks that make machine code, which takes a hundred times as long as any other, one in this many is kept.
constexpr std::int64_t machine_code_rarity = 8;

bool is_huge(const Tensor& x) { return x.numel() >= least_huge_size; }

Tensor total_of(const Tensors& tensors) {
  Tensor total = tensor(0.0);
  for (const Tensor& x : tensors)
    if (is_floating(x.dtype())) total += sum(x);
  return total;
}

Tensors carrying(Tensors values, const Tensors& derivatives) {
  values.back() += total_of(derivatives);
  return values;
}

Tensors carrying_blocks(const std::pair<Tensors, std::vector<Tensors>>& value_and_jacobian) {
  Tensors values = value_and_jacobian.first;
  for (const Tensors& blocks : value_and_jacobian.second) values = carrying(values, blocks);
  return values;
}

Tensors under_vmap(const Level& level, const Function& f, Tensors x) {
  for (Tensor& each : x) {
    const Tensor one = unsqueeze(each, level.dim);
    each = broadcast_to(one, with_size(one.shape(), level.dim, level.count));
    if (each.numel() < 1000) each = each.contiguous();
  }
  return example_of(batched(f, InDims(x.size(), level.dim), level.dim)(x), level.dim, 0);
}

Tensors under(const Level& level, const Function& f, const Tensors& x) {
  switch (level.kind) {
    case Kind::Jvp: {
      const auto [values, tangents] = jvp(f, x, ones_like(x));
      expect_types(tangents, values);
      return carrying(values, tangents);
    }
    case Kind::Vjp: {
      const auto [values, pullback] = vjp(f, x);
      const auto [gradients] = pullback(ones_like(values));
      expect_types(gradients, x);
      return carrying(values, gradients);
    }
    case Kind::Grad: {
      const auto [gradients, values] = grad([&](const Tensors& point) {
        const Tensors results = f(point);
        return with_aux(total_of(results), results);
      })(x);
      expect_types(gradients, x);
      return carrying(values, gradients);
    }
    case Kind::JacFwd: return carrying_blocks(value_and_jacfwd(f)(x));
    case Kind::JacRev: return carrying_blocks(value_and_jacrev(f)(x));
    case Kind::Vmap: return under_vmap(level, f, x);
    case Kind::Jit: return compiled(f)(x);
    case Kind::Checkpoint: return checkpoint(f)(x);
    case Kind::Cond: return cond(level.count == 1 ? x.back() > 0 : x.back() < 0, f, f, x);
    case Kind::Scan: break;
  }
  const auto body = [&](const Tensors& carry, const Tensor& /*step*/) { return std::pair(carry, f(carry)); };
  return example_of(scan(body, x, level.count).second, 0, 0);
}

// Inside another transform jit only records. Outside all others, checkpoint, cond and scan are plain C++.
bool makes_machine_code(const Stack& stack) {
  const auto first = std::ranges::find_if(stack, [](const Level& level) {
    return level.kind != Kind::Checkpoint && level.kind != Kind::Cond && level.kind != Kind::Scan;
  });
  return first != stack.end() && first->kind == Kind::Jit;
}

Level draw_level(const Tensors& tensors, Draw& d) {
  Level level{d.one_of({Kind::Jvp, Kind::Jvp, Kind::Vjp, Kind::Grad, Kind::JacFwd, Kind::JacRev, Kind::Vmap, Kind::Vmap,
                        Kind::Vmap, Kind::Jit, Kind::Jit, Kind::Jit, Kind::Checkpoint, Kind::Cond, Kind::Scan}),
              {},
              d.between(1, 3),
              d.between(-1, 0)};
  // An unusable argument is the transform's error, not the op's. A huge constant takes no memory in machine code, so
  // nothing would stop a loop over it.
  for (std::size_t i = 0; i < tensors.size(); ++i)
    if (is_usable(tensors[i]) && (d.between(0, 3) > 0 || (level.kind == Kind::Jit && is_huge(tensors[i]))))
      level.passed.push_back(i);
  level.passed.push_back(tensors.size());
  return level;
}

}  // namespace

Stack draw_stack(const Tensors& tensors, Draw& d) {
  for (;;) {
    Stack stack;
    for (std::int64_t depth = d.between(1, 4); depth > 0; --depth) stack.push_back(draw_level(tensors, d));
    if (!makes_machine_code(stack) || d.between(1, machine_code_rarity) == 1) return stack;
  }
}

Tensors run_under(const Stack& stack, const Function& f, const Tensors& tensors) {
  Function whole = [&](const Tensors& x) { return joined(f(part(x, 0, tensors.size())), {x.back()}); };
  for (std::size_t i = stack.size(); i-- > 0;) {
    whole = [level = &stack[i], inner = whole](const Tensors& x) {
      return under(*level, restricted(inner, x, level->passed), picked(x, level->passed));
    };
  }
  const Tensors results = whole(joined(tensors, {tensor(1.0)}));
  return part(results, 0, results.size() - 1);
}

std::string to_string(const Stack& stack) {
  constexpr std::array names{"jvp", "vjp", "grad", "jacfwd", "jacrev", "vmap", "jit", "checkpoint", "cond", "scan"};
  std::string text;
  for (const Level& level : stack) {
    text += text.empty() ? "" : " / ";
    text += names.at(static_cast<std::size_t>(level.kind));
    text += to_string(IntList(level.passed.begin(), level.passed.end() - 1));
    if (level.kind == Kind::Vmap || level.kind == Kind::Scan) text += " of " + std::to_string(level.count);
    if (level.kind == Kind::Vmap) text += " at " + std::to_string(level.dim);
  }
  return text;
}

}  // namespace lamina::testing
