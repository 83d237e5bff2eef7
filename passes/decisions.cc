#include "hlov/passes/decisions.h"

#include "hlov/passes/simplify/algebraic_rules.h"

namespace hlov {
namespace {

thread_local DecisionCounts* current_counts = nullptr;

std::string NameOfRule(absl::string_view rule) { return absl::StrCat("algsimp: ", rule); }

}  // namespace

std::vector<std::string> AllDecisions() {
#define HLOV_ROW(constant, name) name,
  std::vector<std::string> names = {HLOV_DECISIONS(HLOV_ROW)};
#undef HLOV_ROW
  for (const AlgebraicRule& rule : AlgebraicRules()) names.push_back(NameOfRule(rule.name));
  return names;
}

void NoteDecision(absl::string_view name) {
  if (current_counts != nullptr) ++(*current_counts)[std::string(name)];
}

void NoteAlgebraicRule(absl::string_view rule) {
  if (current_counts != nullptr) NoteDecision(NameOfRule(rule));
}

DecisionLog::DecisionLog(DecisionCounts& counts) : outer_(std::exchange(current_counts, &counts)) {}

DecisionLog::~DecisionLog() { current_counts = outer_; }

}  // namespace hlov
