// Where a buffer plan puts each position of a module. The plan names only the positions that define
// a value, and this follows the dataflow from the others.
#pragma once

#include "hlov/core/analysis/dataflow.h"
#include "hlov/core/runtime/compiled_module.h"

namespace hlov::codegen {

class SliceMap {
 public:
  // The module and the plan must outlive it.
  static absl::StatusOr<SliceMap> Create(const Module& module, const BufferPlan& plan);

  const BufferPlan& plan() const { return *plan_; }
  // Null for a leaf without bytes.
  const BufferPlan::Slice* SliceOf(Position position) const;
  bool IsTemporary(const BufferPlan::Slice& slice) const;

  // What the runtime needs to know to put constants and arguments in place, and to find results.
  ExecutableLayout MakeExecutableLayout() const;

 private:
  SliceMap(const Module& module, const BufferPlan& plan)
      : module_(&module), plan_(&plan), dataflow_(module) {}

  void AppendPorts(Instruction* holder, std::vector<ExecutableLayout::Port>& ports) const;

  const Module* module_;
  const BufferPlan* plan_;
  Dataflow dataflow_;
  // By ValueId.
  std::vector<const BufferPlan::Slice*> slices_;
};

}  // namespace hlov::codegen
