// The planner's working state for one computation: which values share a buffer so far, who reads
// each, and the order that must hold. It records every copy and edge in a ComputationPlan, and
// leaves the choice of them to its callers.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "hlov/passes/copies/copy_plan.h"
#include "hlov/passes/copies/step_order.h"
#include "hlov/passes/copies/value_graph.h"

namespace hlov::copies {

struct PlacedValue;

// Holds a sequence of values, each written over the one before. Only the ends matter: the first
// says whose memory it is, and the last is what the next write would destroy.
struct Buffer {
  PlacedValue* first = nullptr;
  PlacedValue* last = nullptr;
  // The leaf of the root that must end in this buffer.
  std::optional<int> pinned_result;
  // It holds a result when the computation ends, so no other value may go there.
  bool holds_result = false;
};

// A use as the plan so far leaves it. The reader may be a planned copy.
struct Read {
  StepId reader = 0;
  OperandLeaf operand;
  // The value that the reader must write over the one that it reads. Null if it only reads.
  PlacedValue* update = nullptr;
};

// A value of the graph, or a planned copy, with what has been decided about it.
struct PlacedValue {
  // All at their defaults for a planned copy.
  const Value& facts;
  StepLeaf definition;
  Buffer* buffer = nullptr;
  // This computation may write to its memory: it is made here and no constant, or it is donated.
  bool is_writable = false;
  bool is_overwritten = false;
  absl::InlinedVector<Read, 2> reads;
};

struct PlacedResult {
  int leaf = 0;
  PlacedValue* value = nullptr;
  // The live-in value in whose buffer it must end. Null if any buffer will do.
  PlacedValue* pinned_to = nullptr;
};

class Coalescing {
 public:
  // Starts with each value in a buffer of its own, here and in all callees.
  explicit Coalescing(const ValueGraph& graph);

  const ValueGraph& graph() const { return graph_; }
  const ComputationPlan& plan() const { return plan_; }
  const StepOrder& order() const { return order_; }
  const std::vector<std::unique_ptr<Coalescing>>& Callees(const Instruction& op) const {
    return callees_.at(&op);
  }

  PlacedValue& operator[](const Value& value) { return values_[value.index]; }
  // Null if this computation does not see the value.
  PlacedValue* Find(ValueId id);
  std::vector<PlacedResult>& results() { return results_; }
  PlacedResult& ResultAt(int leaf);

  // What a step names as one of its operand leaves, before any redirect.
  StepLeaf OperandOf(StepId reader, OperandLeaf operand) const;
  // The readers of `value` that always run after `step`.
  absl::flat_hash_set<StepId> ReadersAfter(const PlacedValue& value, StepId step) const;
  // What forbids any write over `value`, wherever its readers run.
  std::optional<Obstacle> WhyNotWritable(const PlacedValue& value) const;

  // Demands that a result end in the buffer of a live-in value, which becomes writable.
  static void Pin(PlacedResult& result, PlacedValue& live_in);
  // Records that `value` is written over the last value of `buffer`.
  static void Append(Buffer& buffer, PlacedValue& value);

  // Plans a copy of `value`, in a new buffer. `source` is one of the places that hold the value,
  // and the copy runs after it.
  PlacedValue& AddCopy(PlacedValue& value, StepLeaf source, CopyReason reason);
  // Makes a read take `copy` instead. The caller takes it off the list of the old value.
  void RedirectRead(const Read& read, PlacedValue& copy);
  // Makes the root return a copy of the result's value instead.
  void CopyResult(PlacedResult& result, CopyReason reason);
  // Plans a control edge, unless the order holds already. It must not close a cycle.
  void RequireOrder(StepId before, StepId after);
  void OrderReadersBefore(const PlacedValue& value, StepId writer);
  void ElideCopy(StepId copy) { plan_.elided_copies.push_back(copy); }

  // Moves the plans of the callees and then this computation's into `plan`.
  void Finish(CopyPlan& plan);

 private:
  PlacedValue& AddValue(const Value& facts, StepLeaf definition);
  StepLeaf SkipTuples(StepLeaf place) const;

  const ValueGraph& graph_;
  ComputationPlan plan_;
  StepOrder order_;
  // Those of the graph by index, and then the planned copies.
  std::deque<PlacedValue> values_;
  std::deque<Buffer> buffers_;
  std::vector<PlacedResult> results_;
  absl::flat_hash_map<const Instruction*, std::vector<std::unique_ptr<Coalescing>>> callees_;
  // The edges that stand in for operands that were redirected, so that each is planned once.
  absl::flat_hash_set<std::pair<StepId, StepId>> operand_edges_;
};

}  // namespace hlov::copies
