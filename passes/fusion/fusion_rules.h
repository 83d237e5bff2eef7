// What may be fused in one computation, whether or not it pays.
#pragma once

#include "hlov/core/analysis/dataflow.h"
#include "hlov/passes/fusion/fusion.h"

namespace hlov {

// Bounds the code of one kernel, and the searches that decide what goes into it.
inline constexpr size_t kMaxKernelMembers = 400;

class FusionRules {
 public:
  // `overwritten` is OverwrittenValues of the module.
  FusionRules(const Computation& computation, const Dataflow& dataflow,
              const std::vector<bool>& overwritten, const FusionOptions& options);

  const Computation& computation() const { return computation_; }
  const FusionCosts& costs() const { return options_.costs; }

  bool IsLibraryCall(const Instruction& op) const { return options_.is_library_call(op); }
  bool TakesBias(const Instruction& dot) const {
    return options_.takes_bias && options_.takes_bias(dot);
  }
  bool IsTiledProduct(const Instruction& op) const { return options_.tiling.Applies(op); }
  // An instruction with control edges must stay where they can hold it.
  bool IsPinned(const Instruction& op) const { return pinned_[op.index]; }

  // True if generated code computes the op, so that its operands can be computed there too.
  bool CanLeadKernel(const Instruction& op) const;
  bool CanBeInlined(const Instruction& op) const;

  // Fusing such a read could put it after the update, which would cost a copy of the whole array.
  bool IsSmallReadOfOverwritten(const Instruction& op) const;
  // True if the operand has to be in memory before the update starts: it is a target, or computing
  // it inside the update could read a target at an element other than the one being written.
  bool MustPrecede(const Instruction& update, int operand) const;

 private:
  bool MayReadTarget(const Instruction& update, Instruction* operand) const;

  const Computation& computation_;
  const Dataflow& dataflow_;
  const std::vector<bool>& overwritten_;
  const FusionOptions& options_;
  std::vector<bool> pinned_;
};

}  // namespace hlov
