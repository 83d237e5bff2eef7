// Turns terms back into HLO, as one side of a region.
#pragma once

#include "hlov/core/ir/builder.h"
#include "hlov/proofs/values/terms/term.h"

namespace hlov {

enum class RegionNames : uint8_t {
  // Nothing that is particular to one place, so that equal regions are equal text.
  kCanonical,
  // The modules' own names and source lines, for people.
  kOwn,
};

class RegionWriter {
 public:
  // Gives the empty module its entry.
  RegionWriter(Module& module, RegionNames names);

  // The next parameter. `producer` is the original's instruction that has its value, if any.
  void AddInput(const Term& term, const Instruction* producer);
  // The operands must have been added.
  void AddTerm(const Term& term, const Terms& operands);
  void SetRoot(const Term& term);

 private:
  Instruction* WriteTerm(const Term& term, const InstructionList& leaves);
  Instruction* WriteChoice(const InstructionList& selector_and_branches);
  Instruction* WriteOp(const Instruction& op, const InstructionList& leaves);
  Computation* Import(const Computation& original);
  void AdoptNameAndSource(const Instruction& source, Instruction& op);

  Module& module_;
  Builder builder_;
  RegionNames names_;
  absl::flat_hash_map<const Term*, Instruction*> values_;
  absl::flat_hash_map<const Computation*, Computation*> imported_;
};

}  // namespace hlov
