// Where the mandatory layout constraints come from: signatures, channels, ops that expose their
// bytes, and the back end.
#pragma once

#include "hlov/passes/layout/layout_assignment.h"
#include "hlov/passes/layout/layout_constraints.h"

namespace hlov {

// The layouts of any computation's parameters and result. An unset one is still free.
using Signature = EntryLayout;
using Signatures = absl::flat_hash_map<const Computation*, Signature>;

inline bool IsSendOrRecv(const Instruction& op) {
  return op.Is(Opcode::kSend) || op.Is(Opcode::kRecv);
}

Shape RowMajorWhereUnset(const Shape& shape);

class LayoutRequirements {
 public:
  // It keeps the references, and sees the tables as they fill.
  LayoutRequirements(const LayoutOptions& options, const Signatures& signatures,
                     const ChannelLayouts& channels)
      : options_(options), signatures_(signatures), channels_(channels) {}

  // Sets the mandatory constraints in the order in which they are to spread: parameters, ops,
  // result. The computation's own signature counts if it is known, and those of its callees must
  // be.
  absl::Status AddTo(LayoutConstraints& constraints, const Computation& computation) const;

  // Checks that each op has the layouts that it requires.
  absl::Status CheckOps(const Computation& computation) const;

 private:
  std::optional<RequiredLayouts> RequiredByOp(const Instruction& op) const;
  absl::Status AddForOp(LayoutConstraints& constraints, Instruction& op) const;
  absl::Status AddForLoop(LayoutConstraints& constraints, Instruction& loop) const;
  absl::Status AddForCallees(LayoutConstraints& constraints, Instruction& op) const;
  absl::Status AddForChannel(LayoutConstraints& constraints, Instruction& op) const;

  const LayoutOptions& options_;
  const Signatures& signatures_;
  const ChannelLayouts& channels_;
};

}  // namespace hlov
