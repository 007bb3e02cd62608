#include "program/program.h"

#include "base/overloaded.h"

namespace ballast {

int Program::experts_per_layer() const {
  return expert_layers.empty() ? 0 : static_cast<int>(expert_layers.front().experts.size());
}

MatrixRef Program::expert_shape() const {
  return expert_layers.empty() ? MatrixRef{} : expert_layers.front().experts.front()[index(ExpertPart::gate)];
}

Arithmetic count_arithmetic(const Program& program) {
  const auto area = [](const MatrixRef& matrix) { return static_cast<double>(matrix.rows) * matrix.columns; };
  const auto size = [&](MatrixId id) { return area(program.matrix(id)); };
  Arithmetic total;
  double* per_row = &total.per_token;
  const Overloaded count{
      [&](const op::Linear& op) {
        for (const auto& target : op.targets) *per_row += size(target.projection.weight);
      },
      [&](const op::Attention& op) {
        total.per_attended_key += program.width(op.queries) + program.width(op.output);
      },
      [&](const op::LatentAttention& op) {
        for (const auto& head : op.heads) {
          *per_row += size(head.absorb) + size(head.expand);
          total.per_attended_key += 2 * program.width(op.latents) + program.width(op.rotated_keys);
        }
      },
      [&](const op::GatedFfn& op) { *per_row += 3 * size(op.gate.weight); },
      [&](const op::Route& op) { *per_row += size(op.router); },
      [&](const op::Experts&) { *per_row += 3 * area(program.expert_shape()) * program.experts_per_token; },
      [&](const op::KeepOutputs&) { per_row = &total.per_output; },
      [&](const op::Logits& op) { *per_row += size(op.head.weight); },
      [](const auto&) {}};
  for (const Op& op : program.ops) std::visit(count, op);
  return total;
}

}  // namespace ballast
