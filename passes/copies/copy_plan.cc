#include "hlov/passes/copies/copy_plan.h"

namespace hlov::copies {
namespace {

std::string NameOfStep(StepId step, const ComputationPlan& plan) {
  if (plan.IsPlannedCopy(step)) return NameOf({.step = step}, plan);
  return plan.instruction(step).name;
}

// What follows "..., which".
std::string Clause(const Obstacle& obstacle, const ComputationPlan& plan) {
  using enum Obstacle::Kind;
  switch (obstacle.kind) {
    case kConstant: return "is a constant";
    case kUndonatedParameter: return "is a parameter that is not donated";
    case kLiveInCaller: return "is still needed outside";
    case kLiveOut: return "is also a result";
    case kAlreadyOverwritten: return "is already overwritten";
    case kRivalUpdate: return absl::StrCat(NameOf(obstacle.other, plan), " overwrites too");
    case kLateReader: return absl::StrCat(NameOfStep(obstacle.other.step, plan), " still reads");
    case kLiveAtDefinition: return "is still read when that is written";
    case kPinnedElsewhere: return absl::StrCat("is not that of ", NameOf(obstacle.other, plan));
    case kOwnedByCaller: return "belongs to the caller";
  }
  HLOV_UNREACHABLE();
}

std::string NameOfResult(int leaf, StepLeaf value, const ComputationPlan& plan) {
  return absl::StrCat("result ", leaf, " of ", plan.computation->name(), " (", NameOf(value, plan),
                      ")");
}

std::string Sentence(const WouldOverwrite& reason, const ComputationPlan& plan) {
  const std::string writer = reason.written_leaf
                                 ? NameOf({reason.writer, *reason.written_leaf}, plan)
                                 : NameOfStep(reason.writer, plan);
  return absl::StrCat(writer, " would overwrite ", NameOf(reason.old_value, plan), ", which ",
                      Clause(reason.obstacle, plan));
}

std::string Sentence(const WouldReturnWrongBuffer& reason, const ComputationPlan& plan) {
  return absl::StrCat(NameOfResult(reason.result_leaf, reason.value, plan),
                      " would share the buffer of ", NameOf(reason.owner, plan), ", which ",
                      Clause(reason.obstacle, plan));
}

std::string Sentence(const WouldReturnBufferTwice& reason, const ComputationPlan& plan) {
  return absl::StrCat(NameOfResult(reason.result_leaf, reason.value, plan),
                      " would share its buffer with another result that is ",
                      NameOf(reason.value, plan));
}

}  // namespace

std::string NameOf(StepLeaf value, const ComputationPlan& plan) {
  if (plan.IsPlannedCopy(value.step)) {
    return absl::StrCat("a copy of ", NameOf(plan.copy(value.step).source, plan));
  }
  return Position{&plan.instruction(value.step), value.leaf}.ToString();
}

std::string Explain(const CopyReason& reason, const ComputationPlan& plan) {
  return std::visit([&](const auto& each) { return Sentence(each, plan); }, reason);
}

}  // namespace hlov::copies
