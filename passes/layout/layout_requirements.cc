#include "hlov/passes/layout/layout_requirements.h"

#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/verifier.h"

namespace hlov {
namespace {

// The layouts of `shape`, and those of `fallback` where it has none.
Shape FillUnsetLayouts(const Shape& shape, const Shape& fallback) {
  return shape.MapLeaves([&](const Shape& leaf, int number) {
    return leaf.has_layout() ? leaf : fallback.leaf(number);
  });
}

// These three constrain the leaves for which `shape` has a layout.
absl::Status RequireOfBuffers(LayoutConstraints& constraints, Instruction& op, const Shape& shape) {
  for (int leaf = 0; leaf < shape.leaf_count(); ++leaf) {
    if (!shape.leaf(leaf).has_layout()) continue;
    HLOV_RETURN_IF_ERROR(
        constraints.SetBuffer({&op, leaf}, shape.leaf(leaf), Strength::kMandatory));
  }
  return absl::OkStatus();
}

absl::Status RequireOfOperand(LayoutConstraints& constraints, Instruction& op, int operand,
                              const Shape& shape) {
  for (int leaf = 0; leaf < shape.leaf_count(); ++leaf) {
    if (!shape.leaf(leaf).has_layout()) continue;
    HLOV_RETURN_IF_ERROR(
        constraints.SetOperand(op, {operand, leaf}, shape.leaf(leaf), Strength::kMandatory));
  }
  return absl::OkStatus();
}

absl::Status RequireOfResult(LayoutConstraints& constraints, const Shape& shape) {
  for (int leaf = 0; leaf < shape.leaf_count(); ++leaf) {
    if (!shape.leaf(leaf).has_layout()) continue;
    HLOV_RETURN_IF_ERROR(constraints.SetResult(leaf, shape.leaf(leaf), Strength::kMandatory));
  }
  return absl::OkStatus();
}

RequiredLayouts AsWritten(const Instruction& op) {
  RequiredLayouts required{.result = op.shape};
  for (const Instruction* operand : op.operands) required.operands.push_back(operand->shape);
  return required;
}

RequiredLayouts AllRowMajor(const Instruction& op) {
  RequiredLayouts required{.result = op.shape.WithRowMajorLayouts()};
  for (const Instruction* operand : op.operands)
    required.operands.push_back(operand->shape.WithRowMajorLayouts());
  return required;
}

RequiredLayouts RequiredByCustomCall(const Instruction& op) {
  RequiredLayouts required{.result = CustomCallResultShape(op)};
  for (int i = 0; i < op.operand_count(); ++i)
    required.operands.push_back(CustomCallOperandShape(op, i));
  return required;
}

bool IsHostTransfer(const Instruction& op) {
  const auto* flag = std::get_if<std::string>(op.attributes.Find("is_host_transfer"));
  return flag && *flag == "true";
}

bool HaveSameElementOrders(const Shape& a, const Shape& b) {
  return absl::c_equal(a.leaves(), b.leaves(), SameElementOrder);
}

bool HasLayouts(const Instruction& op, const RequiredLayouts& required) {
  for (int i = 0; i < std::ssize(required.operands); ++i) {
    if (!HaveSameElementOrders(required.operands[i], op.operand_shape(i))) return false;
  }
  return HaveSameElementOrders(required.result, op.shape);
}

}  // namespace

Shape RowMajorWhereUnset(const Shape& shape) {
  return FillUnsetLayouts(shape, shape.WithRowMajorLayouts());
}

absl::Status LayoutRequirements::AddTo(LayoutConstraints& constraints,
                                       const Computation& computation) const {
  const auto known = signatures_.find(&computation);
  const Signature* signature = known == signatures_.end() ? nullptr : &known->second;
  if (signature) {
    for (int i = 0; i < std::ssize(signature->parameters); ++i) {
      HLOV_RETURN_IF_ERROR(
          RequireOfBuffers(constraints, *computation.parameter(i), signature->parameters[i]));
    }
  }
  for (Instruction* op : computation.instructions()) {
    if (op->Is(Opcode::kWhile)) {
      HLOV_RETURN_IF_ERROR(AddForLoop(constraints, *op));
    } else if (Family(op->opcode) == OpFamily::kControl) {
      HLOV_RETURN_IF_ERROR(AddForCallees(constraints, *op));
    } else if (IsSendOrRecv(*op)) {
      HLOV_RETURN_IF_ERROR(AddForChannel(constraints, *op));
    }
    HLOV_RETURN_IF_ERROR(AddForOp(constraints, *op));
  }
  return signature ? RequireOfResult(constraints, signature->result) : absl::OkStatus();
}

// These ops see or show their bytes, so their meaning depends on their layouts.
std::optional<RequiredLayouts> LayoutRequirements::RequiredByOp(const Instruction& op) const {
  if (op.Is(Opcode::kBitcast)) return AsWritten(op);
  if (op.Is(Opcode::kOpaque)) return AsWritten(op);
  // An update works in the fusion's buffer, so no copy may come before or after it there.
  if (op.Is(Opcode::kFusion)) {
    const Instruction& root = *op.callee()->root();
    if (root.Is(Opcode::kDynamicUpdateSlice) || root.Is(Opcode::kScatter) ||
        root.Is(Opcode::kSelectAndScatter)) {
      RequiredLayouts required = AllRowMajor(op);
      const auto asked = signatures_.find(op.callee());
      if (asked == signatures_.end()) return required;
      // A bitcast inside may have asked for other layouts.
      for (int i = 0; i < op.operand_count(); ++i)
        required.operands[i] = RowMajorWhereUnset(asked->second.parameters[i]);
      required.result = RowMajorWhereUnset(asked->second.result);
      return required;
    }
  }
  if (op.Is(Opcode::kCustomCall)) return RequiredByCustomCall(op);
  if (IsAsync(op.opcode) || ExchangesData(op)) return AllRowMajor(op);
  if (op.Is(Opcode::kInfeed)) return RequiredLayouts{.result = op.shape};
  if (op.Is(Opcode::kOutfeed) && op.attributes.Find(attr::kOutfeedShape))
    return RequiredLayouts{.operands = {OutfeedShape(op)}, .result = op.shape};
  if (options_.required_by_backend) return options_.required_by_backend(op);
  return std::nullopt;
}

absl::Status LayoutRequirements::AddForOp(LayoutConstraints& constraints, Instruction& op) const {
  const std::optional<RequiredLayouts> required = RequiredByOp(op);
  if (!required) return absl::OkStatus();
  for (int i = 0; i < std::ssize(required->operands); ++i) {
    HLOV_RETURN_IF_ERROR(
        RequireOfOperand(constraints, op, i, RowMajorWhereUnset(required->operands[i])));
  }
  return RequireOfBuffers(constraints, op, RowMajorWhereUnset(required->result));
}

// Each slot has one layout. The body's result has the first say, and the condition the last.
absl::Status LayoutRequirements::AddForLoop(LayoutConstraints& constraints,
                                            Instruction& loop) const {
  const Signature& body = signatures_.at(loop.body());
  const Signature& condition = signatures_.at(loop.condition());
  Shape state = FillUnsetLayouts(body.result, body.parameters[0]);
  state = FillUnsetLayouts(state, condition.parameters[0]);
  HLOV_RETURN_IF_ERROR(RequireOfOperand(constraints, loop, /*operand=*/0, state));
  return RequireOfBuffers(constraints, loop, state);
}

// For a call, fusion or conditional. Where branches disagree on the result, the first one decides.
absl::Status LayoutRequirements::AddForCallees(LayoutConstraints& constraints,
                                               Instruction& op) const {
  Shape result = op.shape.WithoutLayouts();
  for (int i = 0; i < std::ssize(op.callees); ++i) {
    const Signature& callee = signatures_.at(op.callees[i]);
    result = FillUnsetLayouts(result, callee.result);
    for (int p = 0; p < std::ssize(callee.parameters); ++p) {
      const int operand = op.Is(Opcode::kConditional) ? i + 1 : p;
      HLOV_RETURN_IF_ERROR(RequireOfOperand(constraints, op, operand, callee.parameters[p]));
    }
  }
  return RequireOfBuffers(constraints, op, result);
}

absl::Status LayoutRequirements::AddForChannel(LayoutConstraints& constraints,
                                               Instruction& op) const {
  // The host's end of a transfer has the layout that the text gives.
  if (op.Is(Opcode::kRecv) && IsHostTransfer(op))
    HLOV_RETURN_IF_ERROR(RequireOfBuffers(constraints, op, RowMajorWhereUnset(op.shape)));

  const int64_t id = op[attr::kChannelId];
  const auto channel = channels_.find(id);
  if (channel == channels_.end()) return absl::OkStatus();
  const Shape& carried = channel->second;
  const Shape& data = op.shape.element(0);
  if (!carried.Compatible(data)) {
    return Invalid(Describe(op), ": channel ", id, " carries ", carried.ToString(), ", not ",
                   data.ToString());
  }
  // The data makes up the first leaves of a recv.
  if (op.Is(Opcode::kRecv)) return RequireOfBuffers(constraints, op, carried);
  return RequireOfOperand(constraints, op, /*operand=*/0, carried);
}

absl::Status LayoutRequirements::CheckOps(const Computation& computation) const {
  for (const Instruction* op : computation.instructions()) {
    const std::optional<RequiredLayouts> required = RequiredByOp(*op);
    const bool breaks_op = required && !HasLayouts(*op, *required);
    const bool breaks_channel =
        IsSendOrRecv(*op) &&
        !HaveSameElementOrders(channels_.at((*op)[attr::kChannelId]), op->shape.element(0));
    if (breaks_op || breaks_channel)
      return Invalid(Describe(*op), " lacks the layouts that it needs");
  }
  return absl::OkStatus();
}

}  // namespace hlov
