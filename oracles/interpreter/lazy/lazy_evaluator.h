// Runs a module on lazy arrays.
//
// Control flow and effects happen at once, and compute only what decides them: a loop's counter,
// say, and none of the arrays that it carries. Everything else waits until an element is read.
//
// Of several devices it is the first, and what it gets from the others is open.
#pragma once

#include <absl/container/node_hash_map.h>

#include "hlov/oracles/interpreter/lazy/combiner.h"
#include "hlov/oracles/interpreter/lazy/lazy_array.h"

namespace hlov {

struct LazyEvent {
  // Such as `outfeed` or `send on channel 2`.
  std::string what;
  LazyArrays data;
  bool is_custom_call = false;
};

class LazyEvaluator {
 public:
  // Shown a loop's state at each test of its condition, with the number of trips that are behind
  // it. Not called once the trips are open.
  using LoopWatch = std::function<void(const Instruction& loop, const LazyArrays& state,
                                       int64_t trips, bool ended)>;

  // The module must be verified.
  LazyEvaluator(const Module& module, LazyHeap& heap) : heap_(heap), effects_(module) {}

  // `arguments` are the leaves of all parameters.
  LazyArrays Run(const Computation& computation, absl::Span<LazyArray* const> arguments);
  // The value of every instruction.
  std::vector<LazyArrays> RunAll(const Computation& computation,
                                 absl::Span<LazyArray* const> arguments);
  LazyArrays Evaluate(const Instruction& op, const LazyArrays& operands);
  LazyArrays Zeros(const Shape& shape);

  const std::vector<LazyEvent>& events() const { return events_; }
  // The first op whose result was read but cannot be computed, if any. Its elements are open.
  const Instruction* unknown_op() const { return unknown_op_; }
  // The outermost loop that was running when the heap failed, if any.
  const Instruction* unfinished_loop() const { return unfinished_loop_; }

  // By event, what the host supplies to an infeed or a receive. Otherwise the values are seeded.
  std::vector<Leaves> supplied;
  LoopWatch watch_loops;
  // Shown each op on arrays with its operands, under the same rule.
  std::function<void(const Instruction& op, const LazyArrays& operands)> watch_ops;

 private:
  LazyArrays EvaluateArrayOp(const Instruction& op, const LazyArrays& operands);
  LazyArrays EvaluateStructure(const Instruction& op, const LazyArrays& operands);
  LazyArrays EvaluateLoop(const Instruction& loop, LazyArrays state);
  LazyArrays EvaluateConditional(const Instruction& op, const LazyArrays& operands);
  LazyArrays EvaluateEffect(const Instruction& op, const LazyArrays& operands);
  LazyArrays EvaluateAsync(const Instruction& op, const LazyArrays& operands);
  LazyArrays AfterOpenChoice(const Instruction& op, LazyArrays results);
  LazyArrays Unknown(const Instruction& op);
  Combiner& CombinerFor(const Computation& computation);

  LazyHeap& heap_;
  Effects effects_;
  absl::node_hash_map<const Computation*, Combiner> combiners_;
  absl::flat_hash_map<const Instruction*, LazyArrays> constants_;
  std::vector<LazyEvent> events_;
  const Instruction* unknown_op_ = nullptr;
  const Instruction* unfinished_loop_ = nullptr;
  // How many of the loops and conditionals around the current op might have gone another way.
  int open_choices_ = 0;
};

// The error for a run that needed the value of LazyEvaluator::unknown_op().
absl::Status CannotCompute(const Instruction& op);

}  // namespace hlov
