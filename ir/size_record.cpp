#include "ir/size_record.h"

#include <algorithm>

#include "support/messages.h"

namespace qport {
namespace {

bool has_its_operands(const SizeStep& step) {
  const size_t count = step.node.inputs.size();
  switch (step.kind) {
    case SizeStep::Kind::Input:
    case SizeStep::Kind::Constant: return count == 0;
    case SizeStep::Kind::SizesOf:
    case SizeStep::Kind::Regrouped: return count == 1;
    case SizeStep::Kind::Followed: return count == 2;
    case SizeStep::Kind::Arithmetic:
    case SizeStep::Kind::Operation: break;
  }
  return count > 0;
}

}  // namespace

void fix_input_sizes(Graph& graph, std::string reason) {
  SizeRecord record = graph.size_record ? *graph.size_record : SizeRecord{};
  if (!record.fixed_because.empty()) return;
  record.fixed_because = std::move(reason);
  graph.size_record = std::make_shared<const SizeRecord>(std::move(record));
}

void verify(const SizeRecord& record) {
  bool sound = std::ranges::is_sorted(record.ties, {}, &SizeTie::step);
  for (size_t index = 0; index < record.steps.size(); ++index) {
    const SizeStep& step = record.steps[index];
    check_type(step.tensor.type);
    sound &= has_its_operands(step);
    for (const TensorId operand : step.node.inputs) sound &= operand < index;
  }
  for (const SizeTie& tie : record.ties) {
    sound &=
        tie.step < record.steps.size() && (tie.kind != SizeTie::Kind::SameShape || tie.other <= tie.step);
  }
  for (const Port& origin : record.origins) sound &= origin.tensor < record.steps.size();
  for (const Port& output : record.outputs) sound &= output.tensor < record.steps.size();
  require(sound, "its record of the source's sizes is damaged");
}

}  // namespace qport
