// Layout assignment. Afterwards every mandatory constraint holds, and VerifyLayouts accepts the
// module. It makes few copies, but not always the fewest.
//
// Within one computation there are three steps:
//
//   1. Require: collect the mandatory constraints (layout_requirements.h).
//   2. Propagate: spread them to their neighbours as preferences, and make whatever is still free
//      row-major (layout_constraints.h, by the rules of layout_rules.h).
//   3. Apply: write the layouts into the shapes, and copy an operand that does not have the layout
//      that its user must have (apply_layouts.h).
//
// Across computations there are two rounds. The first goes from callees to callers and edits
// nothing: it lets the constraints of each computation flow out to its signature, that is its
// parameters and result, and leaves the rest free. The second goes back down. Each caller settles
// what is still free, and its callees take that as mandatory.
//
// Example. The header asks for x as {1,0} and for the result as {1,0}, and the custom call in `f`
// needs its operand and result as {0,1}:
//
//   f    { p = f32[2,3] parameter(0)   ROOT c = custom-call(p) }
//   main { x = f32[2,3] parameter(0)   n = negate(x)   y = call(n), to_apply=f
//          ROOT t = f32[3,2] transpose(y) }
//
// The first round finds the signature ({0,1}) -> {0,1} for f. In the second, main requires that of
// the call's operand and of y. The constraint on x comes first and spreads to n, which so becomes
// {1,0}, and the call gets a copy of n. From y, t prefers {1,0}, under which it moves no byte, so
// it becomes a bitcast. Then f is settled with the signature that it asked for, and needs no copy.
#include "hlov/passes/layout/layout_assignment.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/passes/decisions.h"
#include "hlov/passes/layout/apply_layouts.h"
#include "hlov/passes/layout/layout_constraints.h"
#include "hlov/passes/layout/layout_requirements.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// Removes what an earlier run left behind: copies that only change a layout, and the tuples that
// were rebuilt around them.
bool UndoLayoutCopies(Computation& computation) {
  const std::vector<bool> has_control_edges = HasControlEdges(computation);
  return Rewrite(computation, [&](Instruction& op, Builder&) -> Instruction* {
    if (!op.Is(Opcode::kCopy) && !op.Is(Opcode::kGetTupleElement)) return nullptr;
    if (has_control_edges[op.index]) return nullptr;
    Instruction* source = op.operand(0);
    if (op.Is(Opcode::kCopy)) {
      if (op.shape == source->shape) return nullptr;
      NoteDecision(decisions::kUndoesLayoutCopy);
      return source;
    }
    if (!source->Is(Opcode::kTuple) || !source->control_predecessors.empty()) return nullptr;
    return source->operand(op[attr::kIndex]);
  });
}

// The entry and the callees of control ops. Reducers and the like hold only scalars.
std::vector<Computation*> CallersFirst(const Module& module) {
  std::vector<Computation*> order = {module.entry()};
  for (size_t next = 0; next < order.size(); ++next) {
    for (const Instruction* op : order[next]->instructions()) {
      if (Family(op->opcode) == OpFamily::kControl)
        absl::c_copy(op->callees, std::back_inserter(order));
    }
  }
  return order;
}

std::vector<Computation*> CalleesFirst(const Module& module) {
  std::vector<Computation*> order = CallersFirst(module);
  absl::c_reverse(order);
  return order;
}

bool HasAllLayouts(const Signature& signature) {
  const auto has_layout = [](const Shape& shape) { return shape.has_layout(); };
  return has_layout(signature.result) && absl::c_all_of(signature.parameters, has_layout);
}

// A send or recv, and the layouts that its own computation would like for the data.
struct ChannelEnd {
  const Instruction* op = nullptr;
  Shape preferred;
};

class LayoutAssigner {
 public:
  LayoutAssigner(Module& module, const LayoutOptions& options)
      : module_(module), options_(options), requirements_(options, signatures_, channels_) {
    if (options.channels) channels_ = *options.channels;
  }

  absl::StatusOr<bool> Run() {
    for (Computation* computation : CalleesFirst(module_))
      changed_ |= UndoLayoutCopies(*computation);

    signatures_[module_.entry()] = module_.entry_layout();
    for (const Computation* computation : CalleesFirst(module_))
      HLOV_RETURN_IF_ERROR(FindPreferences(*computation));
    ChooseChannelLayouts();

    const Effects effects(module_);
    for (Computation* computation : CallersFirst(module_))
      HLOV_RETURN_IF_ERROR(Settle(*computation, effects));
    if (changed_) module_.RemoveUnusedComputations();
    if (!HasAllLayouts(signatures_.at(module_.entry()))) DeclareEntryLayout();

    const absl::Status check = CheckResult();
    if (!check.ok()) {
      return absl::InternalError(
          absl::StrCat("layout assignment broke a constraint: ", check.message()));
    }
    if (options_.channels) *options_.channels = channels_;
    return changed_;
  }

 private:
  // The first round, for one computation. Of all signatures, only the entry's is known ahead.
  absl::Status FindPreferences(const Computation& computation) {
    LayoutConstraints constraints(computation);
    HLOV_RETURN_IF_ERROR(requirements_.AddTo(constraints, computation));
    constraints.Spread();
    for (Instruction* op : computation.instructions()) {
      if (!IsSendOrRecv(*op)) continue;
      channel_ends_.push_back({.op = op, .preferred = constraints.ShapeOf(op).element(0)});
    }
    if (&computation == module_.entry()) return absl::OkStatus();

    Signature& signature = signatures_[&computation];
    for (Instruction* parameter : computation.parameters())
      signature.parameters.push_back(constraints.ShapeOf(parameter));
    signature.result = constraints.ShapeOf(computation.root());
    return absl::OkStatus();
  }

  // Receives choose first, since a send can always be given a copy.
  void ChooseChannelLayouts() {
    for (const Opcode opcode : {Opcode::kRecv, Opcode::kSend}) {
      for (const ChannelEnd& end : channel_ends_) {
        if (!end.op->Is(opcode)) continue;
        channels_.try_emplace((*end.op)[attr::kChannelId], RowMajorWhereUnset(end.preferred));
      }
    }
  }

  // The second round, for one computation, whose caller has been settled.
  absl::Status Settle(Computation& computation, const Effects& effects) {
    LayoutConstraints constraints(computation);
    HLOV_RETURN_IF_ERROR(requirements_.AddTo(constraints, computation));
    constraints.Complete();

    const int size_before = computation.size();
    changed_ |= ApplyLayouts(computation, constraints, signatures_.at(&computation).result);
    for (const Instruction* op : computation.instructions()) {
      if (Family(op->opcode) == OpFamily::kControl) SettleSignaturesOfCallees(*op);
      if (op->Is(Opcode::kAsyncStart)) MakeRowMajor(*op->callee());
    }
    if (computation.size() > size_before) RemoveDeadInstructions(computation, effects);
    return absl::OkStatus();
  }

  void SettleSignaturesOfCallees(const Instruction& op) {
    for (int i = 0; i < std::ssize(op.callees); ++i) {
      Signature& signature = signatures_.at(op.callees[i]);
      for (int p = 0; p < std::ssize(signature.parameters); ++p)
        signature.parameters[p] = ArgumentFor(op, i, p)->shape;
      const bool is_condition = op.Is(Opcode::kWhile) && op.callees[i] == op.condition();
      if (!is_condition) signature.result = op.shape;
    }
  }

  // As the pair that wraps it is.
  void MakeRowMajor(const Computation& wrapped) {
    for (Instruction* op : wrapped.instructions()) {
      const Shape shape = op->shape.WithRowMajorLayouts();
      if (!op->shape.has_layout() || op->shape != shape) changed_ = true;
      op->shape = shape;
    }
  }

  void DeclareEntryLayout() {
    // Without a header, entry_layout() reads the parameters and the root.
    module_.declared_entry_layout.reset();
    module_.declared_entry_layout = module_.entry_layout();
    changed_ = true;
  }

  absl::Status CheckResult() const {
    for (const Computation* computation : CalleesFirst(module_))
      HLOV_RETURN_IF_ERROR(requirements_.CheckOps(*computation));
    return VerifyLayouts(module_);
  }

  Module& module_;
  const LayoutOptions& options_;
  Signatures signatures_;
  ChannelLayouts channels_;
  const LayoutRequirements requirements_;
  std::vector<ChannelEnd> channel_ends_;
  bool changed_ = false;
};

}  // namespace

absl::StatusOr<bool> AssignLayouts(Module& module, const LayoutOptions& options) {
  Module laid_out = module.Clone();
  HLOV_ASSIGN_OR_RETURN(const bool changed, LayoutAssigner(laid_out, options).Run());
  if (changed) module = std::move(laid_out);
  return changed;
}

}  // namespace hlov
