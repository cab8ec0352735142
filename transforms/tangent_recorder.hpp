#pragma once

#include "src/dispatch/recorder.hpp"

namespace lamina::detail {

// Records what is done to its tracers, the tangents, and lets all else go by. Control flow that mixes the two is split.
class TangentRecorder final : public Recorder {
 public:
  using Recorder::RecordingKind;

  explicit TangentRecorder(const char* transform, RecordingKind kind = RecordingKind::Tape)
      : Recorder(transform, kind) {}

  TensorList process(const Primitive& primitive, const Inputs& inputs) override;
};

// Binds the part of a primitive that needs no tangent, and appends the rest to the recorder.
TensorList split_rule(const Cond& op, TangentRecorder& recorder, const Inputs& inputs);
TensorList split_rule(const Scan& op, TangentRecorder& recorder, const Inputs& inputs);
TensorList split_rule(const While& op, TangentRecorder& recorder, const Inputs& inputs);
TensorList split_rule(const Sweeps& op, TangentRecorder& recorder, const Inputs& inputs);
TensorList split_rule(const ClosedCall& op, TangentRecorder& recorder, const Inputs& inputs);
TensorList split_rule(const CustomCall& op, TangentRecorder& recorder, const Inputs& inputs);

}  // namespace lamina::detail
