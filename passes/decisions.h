// Counts the rules that fire and the choices that passes make, so that a fuzzer can tell which of
// them it hardly tests. No pass reads the counts.
#pragma once

#include <absl/strings/string_view.h>

#include <map>
#include <string>
#include <vector>

namespace hlov {

// Row: constant, name.
#define HLOV_DECISIONS(ROW)                                                    \
  ROW(kMergesOps, "cse: merges two ops")                                       \
  ROW(kMergesCallers, "cse: merges two ops with callees")                      \
  ROW(kFoldsConstant, "constant_folding: folds an op")                         \
  ROW(kInlinesBranch, "simplify-conditional: inlines a branch")                \
  ROW(kRemovesLoop, "simplify-while-loops: removes a loop of no trips")        \
  ROW(kInlinesLoop, "simplify-while-loops: inlines a loop of one trip")        \
  ROW(kSinksConstant, "simplify-while-loops: sinks a constant")                \
  ROW(kForwardsSlot, "simplify-while-loops: forwards an invariant result")     \
  ROW(kRemovesSlots, "simplify-while-loops: removes dead slots")               \
  ROW(kSwapsDot, "transpose-folding: swaps the sides of a dot")                \
  ROW(kSplitsReduce, "reduce-splitter: splits a reduce")                       \
  ROW(kJoinsStages, "stage-fusion: joins kernels")                             \
  ROW(kHoists, "licm: hoists an op")                                           \
  ROW(kHoistsCaller, "licm: hoists an op with callees")                        \
  ROW(kKeepsEffect, "licm: keeps an invariant effect or barrier")              \
  ROW(kKeepsLoop, "licm: keeps an invariant loop")                             \
  ROW(kKeepsUnsafeCaller, "licm: keeps an op for what its callee holds")       \
  ROW(kKeepsInflating, "licm: keeps an op that inflates")                      \
  ROW(kRebuildsState, "licm: rebuilds the old state for its users")            \
  ROW(kUndoesLayoutCopy, "layout: removes a copy of an earlier run")           \
  ROW(kMakesBitcast, "layout: turns an op into a bitcast")                     \
  ROW(kCopiesLayout, "layout: copies into another layout")                     \
  ROW(kBitcastsLayout, "layout: bitcasts into another layout")                 \
  ROW(kSharesLayoutCopy, "layout: shares a copy")                              \
  ROW(kUpdatesInPlace, "copies: updates in place")                             \
  ROW(kCopiesUnwritable, "copies: copies a target that may not be written")    \
  ROW(kCopiesForBetterClaim, "copies: copies a target that another needs")     \
  ROW(kCopiesForRival, "copies: gives a rival update a copy")                  \
  ROW(kCopiesForLateReader, "copies: gives a late reader a copy")              \
  ROW(kCopiesForeignResult, "copies: copies a result out of another's buffer") \
  ROW(kCopiesInterferingResult, "copies: copies a result that interferes")     \
  ROW(kCoalescesResult, "copies: writes a result into its pinned buffer")      \
  ROW(kCoalescesInCallees, "copies: coalesces through a branch or call")       \
  ROW(kDonatesOperand, "copies: donates an operand to a callee")               \
  ROW(kPinsResult, "copies: pins a result to a donated operand")               \
  ROW(kSeparatesTarget, "copies: gives a fused update its own target")

namespace decisions {
#define HLOV_ROW(constant, name) inline constexpr absl::string_view constant = name;
HLOV_DECISIONS(HLOV_ROW)
#undef HLOV_ROW
}  // namespace decisions

// Those above, and the rules of the algebraic simplifier.
std::vector<std::string> AllDecisions();

// These do nothing unless the thread has a log.
void NoteDecision(absl::string_view name);
void NoteAlgebraicRule(absl::string_view rule);

// By name.
using DecisionCounts = std::map<std::string, int64_t>;

// While it lives, this thread's decisions are added to `counts`.
class DecisionLog {
 public:
  explicit DecisionLog(DecisionCounts& counts);
  DecisionLog(const DecisionLog&) = delete;
  DecisionLog& operator=(const DecisionLog&) = delete;
  ~DecisionLog();

 private:
  DecisionCounts* outer_;
};

}  // namespace hlov
