#include "hlov/proofs/values/terms/records.h"

#include "hlov/core/ir/verifier.h"

namespace hlov::symbolic {

namespace {

// An rng and the fetch of the generator's state are one effect.
Opcode KindOf(const Instruction& op) { return op.Is(Opcode::kRng) ? Opcode::kRngState : op.opcode; }

}  // namespace

EffectSet::EffectSet(int effect) : effects_(std::make_shared<std::set<int>>(std::set{effect})) {}

bool EffectSet::Includes(const EffectSet& other) const {
  if (!other.effects_ || effects_ == other.effects_) return true;
  return effects_ && absl::c_includes(*effects_, *other.effects_);
}

void EffectSet::Add(const EffectSet& other) {
  if (Includes(other)) return;
  if (!effects_) {
    effects_ = other.effects_;
    return;
  }
  auto both = std::make_shared<std::set<int>>(*other.effects_);
  both->insert(effects_->begin(), effects_->end());
  effects_ = std::move(both);
}

void Scope::Fail(std::string reason) {
  if (!first_failure_) first_failure_ = std::move(reason);
}

void Scope::RequireEffectsMatched() {
  for (const Record& record : records_) {
    if (record.has_effects() && !record.is_matched)
      Fail(absl::StrCat("nothing stands for the effect of ", Describe(*record.op)));
  }
}

ProofStatus Scope::status() const {
  return first_failure_ ? ProofStatus::Failure(*first_failure_) : ProofStatus::Success();
}

Context Context::ForCallee(const Instruction& site, int callee, EffectSet preceding) const {
  Context inside = *this;
  inside.preceding_effects = std::move(preceding);
  if (frame) inside.frame = frame->Enter(site, callee, side);
  return inside;
}

void RecordBook::AddEffect(Record& record, EffectSet& preceding) {
  record.effect_number = effect_count_;
  ++effect_count_;
  record.preceding_effects = preceding;
  preceding.Add(EffectSet(*record.effect_number));
}

void RecordBook::Match(Record& record, EffectSet& preceding) {
  record.is_matched = true;
  if (record.has_effects()) preceding.Add(EffectSet(*record.effect_number));
}

std::vector<Record*> RecordBook::Candidates(const Instruction& op, Scope& scope, Reach reach) {
  std::vector<Record*> candidates;
  for (Scope* each = &scope; each != nullptr; each = each->outer()) {
    for (Record& record : each->records()) {
      if (KindOf(*record.op) == KindOf(op)) candidates.push_back(&record);
    }
    if (reach == Reach::kOwnScope) break;
  }
  const auto is_unmatched = [](const Record* record) { return !record->is_matched; };
  const auto is_namesake = [&](const Record* record) { return record->op->name == op.name; };
  const auto end_of_unmatched = absl::c_stable_partition(candidates, is_unmatched);
  std::stable_partition(candidates.begin(), end_of_unmatched, is_namesake);
  return candidates;
}

bool RecordBook::IsPlacedLike(const Record& record, const Instruction& op,
                              const PathCondition& path, const EffectSet& preceding) {
  if (!Implies(path, record.path)) return false;
  if (!record.has_effects()) return true;
  if (record.is_matched || !Implies(record.path, path)) return false;
  if (preceding.Includes(record.preceding_effects)) return true;
  if (record.op->name == op.name) may_have_lost_order_ = true;
  return false;
}

bool RecordBook::Implies(const PathCondition& premise, const PathCondition& conclusion) {
  for (const BranchChoice& wanted : conclusion) {
    const auto is_wanted = [&](const BranchChoice& given) {
      return given.branch == wanted.branch && given.branch_count == wanted.branch_count &&
             terms_.Equal(given.selector, wanted.selector);
    };
    if (absl::c_none_of(premise, is_wanted)) return false;
  }
  return true;
}

}  // namespace hlov::symbolic
