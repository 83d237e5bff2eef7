#include "hlov/proofs/buffers/fusions_in_place.h"

#include "hlov/core/ir/builder.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/memory/sharing.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/proofs/samples.h"

namespace hlov {
namespace {

// One instruction is cheap to run, and its fault may need just the right start indices.
constexpr int kLeastRuns = 100;

using ComputationCopies = absl::flat_hash_map<const Computation*, Computation*>;

// Copies the computation, and all that it calls, into `module`.
Computation* Import(const Computation& original, Module& module, ComputationCopies& copies) {
  if (const auto known = copies.find(&original); known != copies.end()) return known->second;
  Computation* copy = module.CloneComputation(original);
  for (Instruction* op : copy->instructions()) {
    for (Computation*& callee : op->callees) callee = Import(*callee, module, copies);
  }
  copies[&original] = copy;
  return copy;
}

// A module that runs only the fusion, on fresh copies of its operands. That is the most that copy
// insertion can do for it.
Module Isolate(const Instruction& fusion) {
  Module alone("fusion_alone");
  ComputationCopies copies;
  Instruction clone = fusion;
  clone.callees = {Import(*fusion.callee(), alone, copies)};
  clone.control_predecessors.clear();
  alone.source_name = fusion.parent->module().source_name;
  alone.source_tables = fusion.parent->module().source_tables;
  alone.is_for_xla_gpu = fusion.parent->module().is_for_xla_gpu;
  alone.ReserveName(fusion.name);

  Builder builder(*alone.AddComputation("main"));
  for (Instruction*& operand : clone.operands) {
    Instruction* parameter = builder.Parameter(operand->shape);
    InstructionList leaves;
    for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf)
      leaves.push_back(builder.Op(Opcode::kCopy, {builder.Leaf(parameter, leaf)}));
    operand = builder.Assemble(operand->shape, leaves);
  }
  Computation& entry = builder.computation();
  entry.set_root(entry.AddNamed(std::move(clone)));
  alone.set_entry(&entry);
  alone.is_scheduled = true;
  return alone;
}

Judgement CheckAlone(const Instruction& fusion, CheckOptions options) {
  options.first_input.reset();
  if (options.runs > 0) options.runs = std::max(options.runs, kLeastRuns);
  const Module alone = Isolate(fusion);
  Samples samples(alone, options);
  return CheckBuffers(alone, /*plan=*/nullptr, options, samples, /*inputs_noun=*/"operands");
}

std::vector<const Instruction*> UpdatingFusions(const Module& module) {
  std::vector<const Instruction*> fusions;
  for (const Computation* computation : ComputationsRunInMemory(module)) {
    for (const Instruction* op : computation->instructions()) {
      if (op->Is(Opcode::kFusion) && !Overwrites(*op).empty()) fusions.push_back(op);
    }
  }
  return fusions;
}

// A fusion counts as old if its computation has kept its name and size. One that this misses is
// still checked with the whole module, after copy insertion.
std::vector<const Instruction*> NewUpdatingFusions(const Module& before, const Module& after) {
  absl::flat_hash_set<std::pair<absl::string_view, int>> old;
  for (const Instruction* fusion : UpdatingFusions(before))
    old.emplace(fusion->callee()->name(), fusion->callee()->size());
  std::vector<const Instruction*> fusions = UpdatingFusions(after);
  std::erase_if(fusions, [&](const Instruction* fusion) {
    return old.contains({fusion->callee()->name(), fusion->callee()->size()});
  });
  return fusions;
}

}  // namespace

bool HasNewUpdatingFusion(const Module& before, const Module& after) {
  return !NewUpdatingFusions(before, after).empty();
}

Judgement CheckFusionsInPlace(const Module& before, const Module& after,
                              const CheckOptions& options) {
  Judgement weakest = Proved();
  for (const Instruction* fusion : NewUpdatingFusions(before, after)) {
    Judgement judgement = CheckAlone(*fusion, options);
    if (judgement.verdict > weakest.verdict) weakest = std::move(judgement);
  }
  if (weakest.verdict <= Verdict::kTested) return weakest;

  // If the module came with such a fusion, the step may only have renamed it. Copy insertion then
  // has to repair it, by changing the fusion itself.
  for (const Instruction* fusion : UpdatingFusions(before)) {
    if (CheckAlone(*fusion, options).verdict == Verdict::kProved) continue;
    return Unknown(absl::StrCat("the module already had a fusion that is unsafe alone, ",
                                Describe(*fusion), ", so the step cannot be blamed"));
  }
  return weakest;
}

}  // namespace hlov
