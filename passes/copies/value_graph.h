// The facts that copy insertion plans from: the SSA values of one computation, with their def-use
// edges. Tuples and the other ops that only forward buffers are looked through.
//
// Nothing here depends on a decision, and a graph does not change once it is built.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "hlov/core/analysis/dataflow.h"
#include "hlov/core/analysis/in_place.h"

namespace hlov::copies {

struct Value;

struct Use {
  Instruction* user = nullptr;
  OperandLeaf operand;
  // The value that the user must write over the used one. Null if it only reads.
  const Value* update = nullptr;
};

struct Value {
  // Its place in ValueGraph::values().
  int index = 0;
  // The same in the graph of every computation that sees the value.
  ValueId id = kNoValue;
  // For a live-in value, the parameter through which it comes in.
  Position definition;
  bool is_constant = false;
  bool is_live_in = false;
  // The caller reads it afterwards, as a result or as a loop's predicate.
  bool is_live_out = false;
  // Being allowed to write to its buffer could save a copy, here or in a callee: it is the target
  // of an update, or a result.
  bool gains_from_donation = false;
  // The leaf of the root that it is, or that updates in place turn it into. If there are several,
  // the first that was found.
  std::optional<int> final_result;
  absl::InlinedVector<Use, 2> uses;
};

// A value that must be written over another: the result of a dynamic-update-slice or the like, or
// a slot that a loop changes.
struct Update {
  const Value* old_value = nullptr;
  const Value* new_value = nullptr;
  OperandLeaf target;
};

// An op that has updates, or runs computations that may.
struct InPlaceOp {
  Instruction* instruction = nullptr;
  std::vector<Update> updates;
};

// A leaf of the root that needs a buffer to itself. A leaf that the caller only forwards, such as
// a slot that a loop passes through, is not one.
struct Result {
  int leaf = 0;
  const Value* value = nullptr;
  // The live-in value in whose buffer it must end: the same slot of a loop's state, or the
  // parameter that is donated to an output. Null if any buffer will do.
  const Value* pinned_to = nullptr;
};

// Every callee returns at `leaf` what it returns at `same_as`, so the two share a buffer.
struct RepeatedResult {
  int leaf = 0;
  int same_as = 0;
};

class ValueGraph {
 public:
  // The graph of the entry, which holds those of its callees. The call graph must be flat.
  static std::unique_ptr<const ValueGraph> OfEntry(const Module& module, const Dataflow& dataflow);

  Computation& computation() const { return computation_; }
  // These three are in the order of the computation's instructions, and of their leaves.
  const std::deque<Value>& values() const { return values_; }
  const std::vector<InPlaceOp>& in_place_ops() const { return in_place_ops_; }
  const std::vector<Result>& results() const { return results_; }
  const std::vector<RepeatedResult>& repeated_results() const { return repeated_results_; }

  // Null if this computation does not see the value.
  const Value* Find(ValueId id) const;
  // Null for a token or an empty array.
  const Value* At(Position position) const { return Find(dataflow_[position]); }

  // The graphs of the callees of a while, conditional or call.
  const std::vector<std::unique_ptr<ValueGraph>>& Callees(const Instruction& op) const {
    return callees_.at(&op);
  }
  bool AnyCalleeGainsFromDonation(const Instruction& op, ValueId id) const;

 private:
  ValueGraph(Computation& computation, const Dataflow& dataflow)
      : computation_(computation), dataflow_(dataflow) {}

  // `pinned_to` says, for a leaf of the root, in which value's buffer it must end.
  void Build(absl::Span<const int> result_leaves,
             const absl::flat_hash_map<int, ValueId>& pinned_to);
  void AddValues(Instruction& op);
  void AddCallees(Instruction& op);
  std::vector<Update> UpdatesOf(Instruction& op) const;
  void AddUses(Instruction& op, absl::Span<const Update> updates);
  bool Reads(const Instruction& op, int operand, ValueId id) const;
  void PropagateFinalResults();
  Value* MutableAt(Position position);

  Computation& computation_;
  const Dataflow& dataflow_;
  std::deque<Value> values_;
  absl::flat_hash_map<ValueId, Value*> by_id_;
  std::vector<InPlaceOp> in_place_ops_;
  std::vector<Result> results_;
  std::vector<RepeatedResult> repeated_results_;
  absl::flat_hash_map<const Instruction*, std::vector<std::unique_ptr<ValueGraph>>> callees_;
};

}  // namespace hlov::copies
