// Positions that share a buffer must agree on its layout. An op that computes its result element by
// element can read and write any layouts, so there is nothing to check of it.
#include "hlov/core/ir/async.h"
#include "hlov/core/ir/check_each.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/shape_inference.h"
#include "hlov/core/ir/verifier.h"

namespace hlov {
namespace {

// Whether the instructions of a computation have buffers of their own.
enum class Context : uint8_t { kSequenced, kFused };

absl::Status CheckSameLayout(const Shape& actual, const Shape& wanted, absl::string_view what) {
  if (actual == wanted || absl::c_equal(actual.leaves(), wanted.leaves(), SameElementOrder)) {
    return absl::OkStatus();
  }
  return Invalid(what, " is ", actual.ToString(), ", but must be laid out as ", wanted.ToString());
}

absl::Status CheckCalleeLayouts(const Instruction& op) {
  for (int64_t i = 0; i < std::ssize(op.callees); ++i) {
    const Computation& callee = *op.callees[i];
    for (const Instruction* parameter : callee.parameters()) {
      const Instruction* argument = ArgumentFor(op, i, parameter->parameter_number);
      HLOV_RETURN_IF_ERROR(CheckSameLayout(parameter->shape, argument->shape, parameter->name));
    }
    const bool is_loop_condition = op.Is(Opcode::kWhile) && i == 0;
    if (is_loop_condition) continue;
    const Shape result = IsStart(op) ? InFlight(op).result : op.shape;
    HLOV_RETURN_IF_ERROR(CheckSameLayout(callee.root()->shape, result, callee.root()->name));
  }
  return absl::OkStatus();
}

absl::Status CheckUpdateLayouts(const Instruction& op) {
  for (int i = 0; i < op.shape.leaf_count(); ++i) {
    HLOV_RETURN_IF_ERROR(CheckSameLayout(op.operand_shape(i), op.shape.leaf(i), "the target"));
  }
  return absl::OkStatus();
}

absl::Status CheckCustomCallLayouts(const Instruction& op) {
  for (int i = 0; i < op.operand_count(); ++i) {
    HLOV_RETURN_IF_ERROR(
        CheckSameLayout(op.operand_shape(i), CustomCallOperandShape(op, i), op.operand(i)->name));
  }
  return CheckSameLayout(op.shape, CustomCallResultShape(op), "the result");
}

// True if the result is made of the operands' own buffers. Checkers rely on this, so it does not
// read the compiler's Storage column.
bool ForwardsOperandBuffers(const Instruction& op) {
  constexpr Opcode kForwarding[] = {
      Opcode::kAddDependency, Opcode::kGetTupleElement, Opcode::kOptBarrier, Opcode::kRecvDone,
      Opcode::kSend,          Opcode::kTuple,           Opcode::kWhile};
  // A copy of a tuple is shallow.
  if (op.Is(Opcode::kCopy)) return op.shape.is_tuple();
  return absl::c_linear_search(kForwarding, op.opcode);
}

absl::Status CheckPairLayouts(const Instruction& op) {
  // The shape rules carry the layouts of operands into a start, and that of its result to the done.
  HLOV_RETURN_IF_ERROR(CheckSameLayout(op.shape, *InferShape(op), "the result"));
  if (op.Is(Opcode::kAllReduceStart) && op.shape.leaf_count() == op.operand_count())
    return CheckUpdateLayouts(op);
  return op.Is(Opcode::kAsyncStart) ? CheckCalleeLayouts(op) : absl::OkStatus();
}

absl::Status CheckLayouts(const Instruction& op, Context context) {
  if (Family(op.opcode) == OpFamily::kControl) HLOV_RETURN_IF_ERROR(CheckCalleeLayouts(op));
  if (IsAsync(op.opcode)) return CheckPairLayouts(op);
  // The shape rules of these carry the operands' layouts over.
  if (ForwardsOperandBuffers(op)) return CheckSameLayout(op.shape, *InferShape(op), "the result");
  const bool is_update = op.Is(Opcode::kDynamicUpdateSlice) || op.Is(Opcode::kScatter);
  if (is_update && context == Context::kSequenced) return CheckUpdateLayouts(op);
  if (op.Is(Opcode::kCustomCall)) return CheckCustomCallLayouts(op);
  if (op.Is(Opcode::kOutfeed)) {
    return CheckSameLayout(op.operand_shape(0), OutfeedShape(op), "the data");
  }
  return absl::OkStatus();
}

absl::Status CheckEntryLayouts(const Module& module) {
  const EntryLayout layout = module.entry_layout();
  for (const Instruction* parameter : module.entry()->parameters()) {
    const Shape& declared = layout.parameters[parameter->parameter_number];
    HLOV_RETURN_IF_ERROR(CheckSameLayout(parameter->shape, declared, Describe(*parameter)));
  }
  return CheckSameLayout(module.entry()->root()->shape, layout.result, "the entry's result");
}

}  // namespace

absl::Status VerifyLayouts(const Module& module) {
  std::vector<Computation*> callers_first = module.PostOrder();
  absl::c_reverse(callers_first);
  // Reducers and the like get no entry here. They have no buffers, so their layouts need not agree.
  absl::flat_hash_map<const Computation*, Context> contexts = {
      {module.entry(), Context::kSequenced}};
  for (const Computation* computation : callers_first) {
    if (!contexts.contains(computation)) continue;
    const Context context = contexts.at(computation);
    HLOV_RETURN_IF_ERROR(CheckEachInstruction(
        *computation, [&](const Instruction& op) { return CheckLayouts(op, context); }));
    for (const Instruction* op : computation->instructions()) {
      if (Family(op->opcode) != OpFamily::kControl && !op->Is(Opcode::kAsyncStart)) continue;
      for (const Computation* callee : op->callees) {
        contexts[callee] = op->Is(Opcode::kFusion) ? Context::kFused : Context::kSequenced;
      }
    }
  }
  return CheckEntryLayouts(module);
}

absl::Status VerifyFusionLayouts(const Module& module) {
  const auto check_fusion = [](const Instruction& op) {
    return op.Is(Opcode::kFusion) ? CheckCalleeLayouts(op) : absl::OkStatus();
  };
  for (const Computation* computation : module.PostOrder()) {
    HLOV_RETURN_IF_ERROR(CheckEachInstruction(*computation, check_fusion));
  }
  return absl::OkStatus();
}

}  // namespace hlov
