#include "hlov/proofs/buffers/buffers.h"

#include "hlov/core/ir/async.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/proofs/buffers/hazard_replay.h"
#include "hlov/proofs/replay.h"

namespace hlov {
namespace {

// What the proof assumes of a module, beyond its being verified.
absl::Status CheckInScopeOfProof(const Module& module) {
  HLOV_RETURN_IF_ERROR(CheckSharingIsKnown(module));
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      for (const Overwrite& overwrite : Overwrites(*op)) {
        if (overwrite.is_nested) {
          return Unsupported("hlov does not follow the elements of the nested update in ",
                             Describe(*op));
        }
        const Instruction* update = overwrite.update;
        if (update && !SameElementOrder(update->operand_shape(0), update->shape.leaf(0)))
          return Unsupported(Describe(*update), " changes the layout of what it updates in place");
      }
    }
  }
  return VerifyLayouts(module);
}

}  // namespace

Judgement CheckBuffers(const Module& module, const BufferPlan* plan, const CheckOptions& options) {
  Samples samples(module, options);
  return CheckBuffers(module, plan, options, samples);
}

Judgement CheckBuffers(const Module& module, const BufferPlan* plan, const CheckOptions& options,
                       Samples& samples, absl::string_view inputs_noun) {
  const MemoryUnderTest subject{
      .module = module, .plan = plan, .samples = samples, .inputs_noun = inputs_noun};
  // This may leave a start without a done, which the proof does not cover.
  if (const std::optional<std::string> read = FindReadInFlight(module))
    return Refuted({.description = *read, .witness = AnyArguments(module, options.seed)});
  if (const absl::Status in_scope = CheckInScopeOfProof(module); !in_scope.ok())
    return ReplayHazard({.description = std::string(in_scope.message())}, subject, options);

  const MemoryMap memory(module, plan);
  if (const std::optional<MemoryMap::Fault>& fault = memory.fault()) {
    if (plan && plan->may_be_cut_short && fault->is_missing_slice)
      return Unknown(fault->message + ", and its file may have been cut short");
    // The memory interpreter stops at this before it runs anything, on any input.
    return Refuted({.description = fault->message, .witness = AnyArguments(module, options.seed)});
  }

  if (const std::optional<Hazard> hazard = FindHazard(module, memory, options))
    return ReplayHazard(*hazard, subject, options);
  return DoubleCheckSafety(subject, options);
}

}  // namespace hlov
