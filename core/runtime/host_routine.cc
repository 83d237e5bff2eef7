#include "hlov/core/ir/verifier.h"
#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

std::vector<BufferView> Views(const Shape& shape, void* const* addresses) {
  std::vector<BufferView> views;
  for (const Shape& leaf : shape.leaves())
    views.push_back({leaf, static_cast<std::byte*>(*addresses++)});
  return views;
}

absl::Status CallHost(const HostSpec& spec, void* const* addresses, Host* host) {
  if (!host) return NeedsHost(spec.target);
  void* const* results = addresses + spec.operands.leaf_count();
  if (spec.opcode == Opcode::kCustomCall) {
    const auto arrays = [](std::vector<BufferView> views) {
      std::erase_if(views, [](const BufferView& view) { return view.shape.is_token(); });
      return views;
    };
    return host->CustomCall(spec.target, arrays(Views(spec.operands, addresses)),
                            arrays(Views(spec.result, results)));
  }
  if (spec.opcode == Opcode::kOutfeed || spec.opcode == Opcode::kSend) {
    Leaves data;
    for (const BufferView& view : Views(spec.operands.element(0), addresses)) {
      data.push_back(Literal::FromMemory(view.shape, view.data));
    }
    return spec.opcode == Opcode::kSend ? host->Send(spec.channel, std::move(data))
                                        : host->Outfeed(std::move(data));
  }
  const Shape& shape = spec.result.element(0);
  HLOV_ASSIGN_OR_RETURN(const Leaves data, spec.opcode == Opcode::kInfeed
                                               ? host->Infeed(shape)
                                               : host->Receive(spec.channel, shape));
  HLOV_RETURN_IF_ERROR(VerifyArguments({shape}, data));
  for (int leaf = 0; leaf < shape.leaf_count(); ++leaf) {
    data[leaf].ToMemory(shape.leaf(leaf), static_cast<std::byte*>(results[leaf]));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const HostSpec& spec) {
  return [spec](void* const* addresses, const RunOptions& options) {
    return Prefixed(CallHost(spec, addresses, options.host), spec.instruction, ": ");
  };
}

}  // namespace hlov
