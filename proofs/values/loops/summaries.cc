#include "hlov/proofs/values/loops/summaries.h"

#include "hlov/core/ir/op_views.h"

namespace hlov::symbolic {
namespace {

// One slot, over the trip whose number is `trip`.
struct SlotChange {
  const Term* initial;
  const Term* before;
  const Term* after;
  const Term* trip;
};

const Term* AsScatter(const SlotChange& change, TermTable& terms) {
  // Comparing makes terms, and that may add to the list.
  const Terms scatters = terms.scatters();
  for (const Term* scatter : scatters) {
    // One that depends on the trip is a part of the loop.
    if (scatter->is_open) continue;
    const Instruction& op = *scatter->op;
    const IntList windows = Pick(op.operands.back()->shape.dimensions(), IndexedWindows(op).batch);
    if (scatter->shape != change.initial->shape || Product(windows) != *change.trip->trip_count)
      continue;
    // Such a scatter rounds once, where the loop rounds on each trip.
    if (IsNarrowSum(op) && terms.floats() == FloatModel::kBits) continue;
    if (!terms.Equal(scatter->arguments[0], change.initial)) continue;
    if (terms.MayStandFor(terms.OneWindowOf(*scatter, change.before, change.trip), change.after))
      return scatter;
  }
  return nullptr;
}

const Term* AsRows(const SlotChange& change, TermTable& terms) {
  const Shape& shape = change.initial->shape;
  const Shape indices = shape.WithType(ElementType::kS64);
  for (int64_t d = 0; d < shape.rank(); ++d) {
    if (shape.dimension(d) < *change.trip->trip_count) continue;
    const Term* row = terms.Synthesize(Opcode::kIota, indices, {}, {{attr::kIotaDimension, d}});
    const Term* trip = terms.Synthesize(Opcode::kBroadcast, indices, {change.trip});
    const Term* is_own_row = terms.Synthesize(Opcode::kCompare, shape.WithType(ElementType::kPred),
                                              {row, trip}, {{attr::kDirection, Direction::kEq}});
    const Term* other_rows =
        terms.Synthesize(Opcode::kSelect, shape, {is_own_row, change.before, change.after});
    // ElementBuilder refuses the summary if the row turns out to depend on an array that changes.
    if (terms.Equal(change.before, other_rows))
      return terms.WrittenByRows(change.initial, change.after, change.trip, d);
  }
  return nullptr;
}

}  // namespace

Terms SummarizeArrays(const Counters& counters, int64_t trip_count, StepSide side,
                      SymbolicRun& run) {
  TermTable& terms = run.terms();
  const Terms& initial = counters.initial();
  Terms summaries(initial.size(), nullptr);
  if (trip_count == 0) return summaries;

  const Term* trip = terms.NewTripVariable(trip_count);
  Terms state = counters.After(trip);
  std::vector<int> changing;
  for (const SlotClass& each : counters.invariant()) {
    for (const int slot : each.slots) {
      if (each.keeps_initial_value) state[slot] = each.initial;
      if (state[slot]) continue;
      state[slot] = terms.NewOpenVariable(initial[slot]->shape);
      changing.push_back(slot);
    }
  }
  Scope scratch;
  const Terms next_state = run.Execute(*counters.loop().body(), state, Context::Detached(scratch));
  for (const int slot : changing) {
    const Shape& shape = initial[slot]->shape;
    if (!shape.is_array() || !shape.is_plain() || shape.element_count() == 0) continue;
    const SlotChange change = {
        .initial = initial[slot], .before = state[slot], .after = next_state[slot], .trip = trip};
    // A scatter may leave open what a loop does not, so only a result may be taken for one.
    if (side == StepSide::kResult) summaries[slot] = AsScatter(change, terms);
    if (!summaries[slot]) summaries[slot] = AsRows(change, terms);
  }
  return summaries;
}

}  // namespace hlov::symbolic
