#include "hlov/core/ir/verifier.h"
#include "hlov/core/linalg/lapack_calls.h"
#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

absl::Status CallCustom(const HostSpec& spec, void* const* operands, void* const* results,
                        Host* host) {
  const auto arrays = [](const Shape& shape, void* const* addresses) {
    std::vector<BufferView> views;
    for (int leaf = 0; leaf < shape.leaf_count(); ++leaf) {
      if (shape.leaf(leaf).is_token()) continue;
      views.push_back({shape.leaf(leaf), static_cast<std::byte*>(addresses[leaf])});
    }
    return views;
  };
  const std::vector<BufferView> inputs = arrays(spec.operands, operands);
  const std::vector<BufferView> outputs = arrays(spec.result, results);
  if (IsLapackCall(spec.target)) return RunLapackCall(spec.target, spec.config, inputs, outputs);
  return host->CustomCall(spec.target, inputs, outputs);
}

// An outfeed or a send. The data is the first operand.
absl::Status GiveToHost(const HostSpec& spec, void* const* operands, Host& host) {
  const Shape& shape = spec.operands.element(0);
  Leaves data;
  for (int leaf = 0; leaf < shape.leaf_count(); ++leaf)
    data.push_back(Literal::FromMemory(shape.leaf(leaf), static_cast<std::byte*>(operands[leaf])));
  if (spec.opcode == Opcode::kSend) return host.Send(spec.channel, std::move(data));
  return host.Outfeed(std::move(data));
}

// An infeed or a recv-done. The data is the first element of the result.
absl::Status TakeFromHost(const HostSpec& spec, void* const* results, Host& host) {
  const Shape& shape = spec.result.element(0);
  const bool is_infeed = spec.opcode == Opcode::kInfeed;
  HLOV_ASSIGN_OR_RETURN(const Leaves data,
                        is_infeed ? host.Infeed(shape) : host.Receive(spec.channel, shape));
  HLOV_RETURN_IF_ERROR(VerifyArguments({shape}, data));
  for (int leaf = 0; leaf < shape.leaf_count(); ++leaf)
    data[leaf].ToMemory(shape.leaf(leaf), static_cast<std::byte*>(results[leaf]));
  return absl::OkStatus();
}

absl::Status CallHost(const HostSpec& spec, void* const* addresses, Host* host) {
  if (!host && !IsLapackCall(spec.target)) return NeedsHost(spec.target);
  void* const* operands = addresses;
  void* const* results = addresses + spec.operands.leaf_count();
  if (spec.opcode == Opcode::kCustomCall) return CallCustom(spec, operands, results, host);
  if (spec.opcode == Opcode::kOutfeed || spec.opcode == Opcode::kSend)
    return GiveToHost(spec, operands, *host);
  return TakeFromHost(spec, results, *host);
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const HostSpec& spec) {
  return [spec](void* const* addresses, const RunOptions& options) {
    std::unique_lock<std::mutex> lock;
    if (options.device) lock = options.device->LockShared();
    return Prefixed(CallHost(spec, addresses, options.host), spec.instruction, ": ");
  };
}

}  // namespace hlov
