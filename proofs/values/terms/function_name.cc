#include "hlov/proofs/values/terms/function_name.h"

#include <absl/strings/match.h>

#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/proofs/values/terms/op_treatment.h"

namespace hlov {
namespace {

// What an op that leaves its device does depends on where it runs, and on how many devices there
// are.
std::string PlacementText(const Instruction& op) {
  const Module& module = op.parent->module();
  const bool uses_mesh =
      op.Is(Opcode::kCustomCall) && absl::StartsWith(CustomCallTarget(op), "xla.sdy.");
  const DeviceCounts counts = HeaderCounts(module);
  std::string text = absl::StrCat(counts.replicas, " by ", counts.partitions);
  if (const AttributeValue* frontend = op.attributes.Find("frontend_attributes"))
    absl::StrAppend(&text, " ", AttributeText(*frontend));

  // On one device, every sharding is the same.
  const bool has_one_device = counts.total() == 1 && !uses_mesh;
  const AttributeValue* sharding = op.attributes.Find("sharding");
  if (sharding && !has_one_device) absl::StrAppend(&text, " ", AttributeText(*sharding));

  const AttributeValue* meshes = module.attributes.Find("frontend_attributes");
  if (uses_mesh && meshes) absl::StrAppend(&text, AttributeText(*meshes));
  return text;
}

// True if the op's result may depend on where elements lie in memory.
bool SeesLayouts(const Instruction& op) {
  return op.Is(Opcode::kBitcast) || op.Is(Opcode::kCustomCall) || op.Is(Opcode::kOpaque) ||
         !IsFullyKnown(op);
}

// A shape with no layout and one with the default layout give the same text.
std::string TextWithLayouts(const Shape& shape) {
  const auto spell_out = [](const Shape& leaf, int) {
    return leaf.WithLayout(leaf.minor_to_major());
  };
  return shape.MapLeaves(spell_out).ToString();
}

}  // namespace

std::string FunctionName(const Instruction& op) {
  const bool is_custom_call = op.Is(Opcode::kCustomCall);
  const bool sees_layouts = SeesLayouts(op);
  const auto text_of = [&](const Shape& shape) {
    return sees_layouts ? TextWithLayouts(shape) : shape.ToStringWithoutLayouts();
  };
  Attributes attributes = op.attributes;
  // The host is handed logical values, whatever this says.
  attributes.Erase(attr::kOutfeedShape.name);

  const Shape result = is_custom_call ? CustomCallResultShape(op) : op.shape;
  std::string name = absl::StrCat(op.op_name(), " ", attributes.Signature(), " ", text_of(result));
  // A reducer of the same meaning that is not seen to be a sum rounds at each step.
  if (IsNarrowSum(op)) name += " in f32";
  if (Family(op.opcode) == OpFamily::kEffect) name += PlacementText(op);
  for (int i = 0; i < op.operand_count(); ++i) {
    const Shape operand = is_custom_call ? CustomCallOperandShape(op, i) : op.operand_shape(i);
    absl::StrAppend(&name, " ", text_of(operand));
  }
  return name;
}

}  // namespace hlov
