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
  double* per_key = &total.per_attended_key;
  const Overloaded count{
      [&](const op::Linear& op) {
        for (const auto& target : op.targets) *per_row += size(target.projection.weight);
      },
      [&](const op::Attention& op) { *per_key += program.width(op.queries) + program.width(op.output); },
      [&](const op::LatentAttention& op) {
        for (const auto& head : op.heads) {
          *per_row += size(head.absorb) + size(head.expand);
          *per_key += program.caches[index(op.cache)].key_width + program.matrix(head.expand).columns;
        }
      },
      [&](const op::GatedFfn& op) { *per_row += 3 * size(op.gate.weight); },
      [&](const op::Route& op) { *per_row += size(op.router); },
      [&](const op::Experts&) {
        const double routed = 3 * area(program.expert_shape()) * program.experts_per_token;
        *per_row += routed;
        total.in_experts += routed;
      },
      [&](const op::KeepOutputs&) {
        per_row = &total.per_output;
        per_key = &total.per_output_key;
      },
      [&](const op::Logits& op) { *per_row += size(op.head.weight); },
      [](const auto&) {}};
  for (const Op& op : program.ops) std::visit(count, op);
  return total;
}

}  // namespace ballast
