#include "hlov/oracles/interpreter/host_ops.h"

#include "hlov/core/ir/buffer_plan.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/linalg/lapack_calls.h"
#include "hlov/oracles/interpreter/leaves.h"

namespace hlov {
namespace {

std::vector<BufferView> WithoutTokens(std::vector<BufferView> views) {
  std::erase_if(views, [](const BufferView& view) { return view.shape.is_token(); });
  return views;
}

}  // namespace

absl::StatusOr<Leaves> EvaluateCustomCall(const Instruction& call, LeafSpan operands, Host* host) {
  const std::string target = CustomCallTarget(call);
  const bool is_lapack = IsLapackCall(target);
  if (host == nullptr && !is_lapack) return NeedsHost(target);
  std::vector<std::vector<std::byte>> memory;
  const auto allocate = [&](const Shape& shape) {
    // How a library rounds may depend on the alignment, and two runs must agree.
    size_t space = shape.byte_size() + kBufferAlignment;
    void* data = memory.emplace_back(space).data();
    std::align(kBufferAlignment, shape.byte_size(), data, space);
    return BufferView{.shape = shape, .data = static_cast<std::byte*>(data)};
  };

  std::vector<BufferView> inputs;
  std::vector<size_t> first_leaf_of_operand;
  for (int i = 0; i < call.operand_count(); ++i) {
    first_leaf_of_operand.push_back(inputs.size());
    const Shape shape = CustomCallOperandShape(call, i);
    for (const Shape& leaf : shape.leaves()) {
      const BufferView view = allocate(leaf);
      operands[inputs.size()].ToMemory(leaf, view.data);
      inputs.push_back(view);
    }
  }

  std::vector<BufferView> outputs;
  const Shape result = CustomCallResultShape(call);
  for (const Shape& leaf : result.leaves()) outputs.push_back(allocate(leaf));
  for (const LeafAlias& alias : DeclaredAliases(call)) {
    const BufferView& input = inputs[first_leaf_of_operand[alias.operand] + alias.operand_leaf];
    outputs[alias.output_leaf].data = input.data;
  }

  if (is_lapack) {
    HLOV_RETURN_IF_ERROR(RunLapackCall(target, call[attr::kBackendConfig], inputs, outputs));
  } else {
    HLOV_RETURN_IF_ERROR(host->CustomCall(target, WithoutTokens(inputs), WithoutTokens(outputs)));
  }
  Leaves results;
  for (const BufferView& view : outputs) {
    results.push_back(Literal::FromMemory(view.shape, view.data));
  }
  return results;
}

absl::StatusOr<Leaves> EvaluateTransferToHost(const Instruction& op, LeafSpan operands,
                                              Host* host) {
  if (host == nullptr) return NeedsHost(/*target=*/"");
  // The last operand is a token.
  const Leaves data = CopyLeaves(operands.first(operands.size() - 1));
  Leaves results = ZeroLeaves(op.shape);
  if (op.Is(Opcode::kSend)) {
    HLOV_RETURN_IF_ERROR(host->Send(op[attr::kChannelId], data));
    // A send's result is the tuple (data, context, token).
    absl::c_copy(data, results.begin());
  } else {
    HLOV_RETURN_IF_ERROR(host->Outfeed(data));
  }
  return results;
}

absl::StatusOr<Leaves> EvaluateTransferFromHost(const Instruction& op, Host* host) {
  if (host == nullptr) return NeedsHost(/*target=*/"");
  // The result is the tuple (data, token).
  const Shape& shape = op.shape.element(0);
  const absl::StatusOr<Leaves> data =
      op.Is(Opcode::kInfeed) ? host->Infeed(shape) : host->Receive(op[attr::kChannelId], shape);
  HLOV_RETURN_IF_ERROR(data.status());
  HLOV_RETURN_IF_ERROR(VerifyArguments({shape}, *data));
  Leaves results = ZeroLeaves(op.shape);
  absl::c_copy(*data, results.begin());
  return results;
}

}  // namespace hlov
