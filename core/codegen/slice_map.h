// Where a buffer plan puts each value, in the form that the back ends ask for.
#pragma once

#include "hlov/core/analysis/dataflow.h"
#include "hlov/core/runtime/compiled_module.h"

namespace hlov::codegen {

class SliceMap {
 public:
  // The module and the plan must outlive it.
  static absl::StatusOr<SliceMap> Of(const Module& module, const BufferPlan& plan);

  // Null for a leaf without bytes.
  const BufferPlan::Slice* SliceOf(Position position) const;
  bool IsTemporary(const BufferPlan::Slice& slice) const {
    return plan_->allocations[slice.allocation].kind == BufferPlan::Allocation::Kind::kTemporary;
  }
  ExecutableLayout Layout() const;

 private:
  SliceMap(const Module& module, const BufferPlan& plan)
      : module_(&module), plan_(&plan), dataflow_(module) {}

  const Module* module_;
  const BufferPlan* plan_;
  Dataflow dataflow_;
  // By value.
  std::vector<const BufferPlan::Slice*> slices_;
};

// The leaves of the operands and then of the result, which is how routines take them.
std::vector<Position> OperandsAndResults(Instruction& op);

// As in the interpreter, the context word of a send or receive, and what has yet to arrive, read as
// zero.
std::vector<Position> ZeroedLeaves(Instruction& op);

// False for what only names buffers. Not for control flow.
bool TakesWork(const Instruction& op);

}  // namespace hlov::codegen
