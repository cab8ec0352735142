#include "tests/laws/subject.hpp"

#include <algorithm>
#include <utility>

#include "tests/calls/expect.hpp"
#include "tests/calls/free_signs.hpp"
#include "tests/laws/property.hpp"

namespace lamina::testing {
namespace {

// Fixes the free signs of qr, eigh and svd, and drops the columns that they leave open.
Tensors canonical(const std::string& op, const Tensors& results) {
  if (std::ranges::any_of(results, is_complex, &Tensor::dtype)) return as_real(results);
  Tensors references;
  for (const Tensor& x : results)
    references.push_back(x.ndim() < 2 ? x : unsqueeze(cos(arange(x.size(-2), int64, x.device())), -1));
  return determined_part(op, with_signs_of(op, results, references));
}

// Every subject has an argument to batch, even if its op has none.
Tensors padded(const Call& call, const Tensors& tensors) {
  for (std::size_t i = 0; i < tensors.size(); ++i)
    if (!call.decides_shape(i)) return tensors;
  return joined(tensors, {tensor(0, int64, drawing_device())});
}

std::string listed(const Positions& positions) { return to_string(IntList(positions)); }

Subject under_derivative(Transform mode, const Subject& subject, Rng& rng) {
  const Positions wrt = choose_some(floating_positions(subject.arguments));
  const Tensors inputs = picked(subject.arguments, wrt);
  const bool forward = mode == Transform::Jvp;
  Subject result = subject;
  result.description = (forward ? "jvp in " : "vjp in ") + listed(wrt) + " of " + subject.description;
  result.f = derivative(mode, subject.f, subject.arguments.size(), wrt);
  const Tensors seeds = forward ? inputs : subject.results;
  result.draw = [draw = subject.draw, seeds](Rng& source) {
    const Tensors arguments = draw(source);
    return joined(arguments, random_like(seeds, source));
  };
  result.arguments = joined(subject.arguments, random_like(seeds, rng));
  result.results = joined(subject.results, forward ? subject.results : inputs);
  for (const std::size_t i : floating_positions(seeds)) result.traceable.push_back(subject.arguments.size() + i);
  return result;
}

Tensor choose_strides(const Tensor& x) {
  if (choose(3) == 0) return x;
  Rng unused;
  Draw d(choose, unused, Data::Smooth);
  const Dims from = d.dims(x.shape());
  const Dims order = d.permutation(x.shape());
  const Dims to(order.begin(), order.begin() + from.size());
  const Dims flipped = d.dims(x.shape());
  Tensor stored = movedim(flip(x, flipped), from, to);
  if (d.flag()) {
    const std::int64_t gap = d.dim(concatenated(x.shape(), {1}));
    stored = select(stack({full_like(stored, 1), stored}, gap).contiguous(), gap, 1);
  } else {
    stored = stored.contiguous();
  }
  return flip(movedim(stored, to, from), flipped);
}

}  // namespace

Subject subject_of(const Call& call) {
  const std::size_t count = call.tensors().size();
  const bool refused = refusal_of(call, call.tensors()).has_value();
  Subject subject{call.op(), to_string(call), {}, {}, padded(call, call.tensors()), {}, {}};
  subject.is_symmetric = takes_symmetric_matrix(call);
  subject.is_complex = std::ranges::any_of(call.arguments(), &Argument::holds_parts);
  subject.f = [=](const Tensors& x) {
    Tensors results = call(part(x, 0, count));
    if (count == 0) results[0] = results[0].to(x[0].device());  // The op has no tensor to follow.
    return refused ? Tensors{} : canonical(call.op(), results);
  };
  subject.draw = [arguments = subject.arguments](Rng&) { return arguments; };
  if (!refused) subject.results = subject.f(subject.arguments);
  for (std::size_t i = 0; i < subject.arguments.size(); ++i)
    if (i == count || !call.decides_shape(i)) subject.traceable.push_back(i);
  return subject;
}

Subject subject_of(const Row& row, Data data, Rng& rng) {
  std::vector<std::int64_t> choices;
  Draw first([&](std::int64_t count) { return choices.emplace_back(choose(count)); }, rng, data);
  const Call call(row.op, row.generate(first));
  step("the row drew " + to_string(call), [&] { call(call.tensors()); });

  Subject subject = subject_of(call);
  subject.draw = [=](Rng& source) {
    std::size_t next = 0;
    Draw again([&](std::int64_t) { return choices.at(next++); }, source, data);
    Tensors tensors = Call(row.op, row.generate(again)).tensors();
    for (std::size_t i = 0; i < tensors.size(); ++i)
      if (call.decides_shape(i)) tensors[i] = call.tensors()[i];
    return padded(call, tensors);
  };
  // Finite differences must stay among the symmetric matrices.
  if (data == Data::Smooth && subject.is_symmetric)
    subject.f = [f = subject.f](const Tensors& x) { return f({symmetric_part(x[0])}); };
  return subject;
}

Subject under(Transform transform, const Subject& subject, Rng& rng) {
  if (transform == Transform::None) return subject;
  if (transform != Transform::Vmap) return under_derivative(transform, subject, rng);
  return under_vmap(subject, choose_batching(subject, choose(4) == 0 ? 1 : 2), rng);
}

Function derivative(Transform mode, const Function& f, std::size_t arity, const Positions& wrt) {
  return [=](const Tensors& x) {
    const Function g = restricted(f, part(x, 0, arity), wrt);
    const Tensors arguments = joined(picked(x, wrt), part(x, arity, x.size() - arity));
    return mode == Transform::Jvp ? forward_mode(g)(arguments) : reverse_mode(g, wrt.size())(arguments);
  };
}

Batching choose_batching(const Subject& subject, std::size_t size) {
  Batching batching{InDims(subject.arguments.size()), -choose(2), size};
  const std::int64_t inner = choose(2) == 0 ? 1 : -2;
  for (const std::size_t i : choose_some(subject.traceable)) {
    const std::int64_t place = choose(subject.arguments[i].ndim() == 0 ? 2 : 3);
    batching.in_dims[i] = place == 2 ? inner : -place;
  }
  return batching;
}

Tensors batch_of(const std::vector<Tensors>& examples, const Batching& batching) {
  Tensors batch = stacked(examples, batching.in_dims);
  for (std::size_t i = 0; i < batch.size(); ++i)
    if (const auto dim = batching.in_dims[i]) batch[i] = narrow(batch[i], *dim, 0, Dim(batching.size));
  return batch;
}

Subject under_vmap(const Subject& subject, const Batching& batching, Rng& rng) {
  std::string dims;
  for (const auto dim : batching.in_dims) dims += (dims.empty() ? "" : ", ") + (dim ? std::to_string(*dim) : "none");
  Subject result = subject;
  result.description = "vmap over " + std::to_string(batching.size) + " at [" + dims + "] to " +
                       std::to_string(batching.out_dim) + " of " + subject.description;
  result.f = batched(subject.f, batching.in_dims, batching.out_dim);
  const auto batch_with = [draw = subject.draw, batching](const Tensors& first, Rng& source) {
    std::vector<Tensors> examples{first};
    while (examples.size() < batching.size) examples.push_back(draw(source));
    return batch_of(examples, batching);
  };
  result.draw = [draw = subject.draw, batch_with](Rng& source) { return batch_with(draw(source), source); };
  result.arguments = batch_with(subject.arguments, rng);
  for (Tensor& x : result.results)
    x = zeros(with_size(unsqueeze(x, batching.out_dim).shape(), batching.out_dim, Dim(batching.size)), x.dtype(),
              x.device());
  return result;
}

Positions floating_positions(const Tensors& tensors) {
  Positions positions;
  for (std::size_t i = 0; i < tensors.size(); ++i)
    if (is_floating(tensors[i].dtype())) positions.push_back(i);
  return positions;
}

Positions choose_some(const Positions& positions) {
  if (positions.size() < 2) return positions;
  const std::size_t certain = positions[static_cast<std::size_t>(choose(std::ssize(positions)))];
  Positions some;
  for (const std::size_t i : positions)
    if (i == certain || choose(2) == 1) some.push_back(i);
  return some;
}

Tensors choose_strides(const Tensors& tensors) {
  Tensors views;
  for (const Tensor& x : tensors) views.push_back(choose_strides(x));
  return views;
}

}  // namespace lamina::testing
