#include "hlov/passes/fusion/access_table.h"

namespace hlov {

AccessId AccessTable::OfOperand(AccessId access, const Instruction& op, int operand) {
  if (op.operand_shape(operand).rank() == 0) return kScalar;
  if (IsReadAtResultIndex(op, operand)) return access;
  const auto [entry, is_new] = by_use_.try_emplace({access, op.index, operand});
  if (is_new) entry->second = Derive(access, op, operand);
  return entry->second;
}

AccessId AccessTable::Derive(AccessId access, const Instruction& op, int operand) {
  std::optional<IndexMap> step = OperandIndexMap(op, operand);
  // A read under a guard or in a fold is emitted in a scope of its own, and shares with no other.
  if (!step || !step->IsTotalFunction()) {
    const auto id = static_cast<AccessId>(accesses_.size());
    accesses_.push_back({.base = id});
    return id;
  }
  const Access& outer = accesses_[access];
  if (outer.map) {
    std::optional<IndexMap> composed = Compose(*outer.map, *step);
    if (composed) return Intern(outer.base, *std::move(composed));
  }
  return Intern(access, *std::move(step));
}

AccessId AccessTable::Intern(AccessId base, IndexMap map) {
  if (map.IsIdentity()) return base;
  const auto [entry, is_new] = by_map_.try_emplace({base, map}, accesses_.size());
  if (is_new) accesses_.push_back({.base = base, .map = std::move(map)});
  return entry->second;
}

}  // namespace hlov
