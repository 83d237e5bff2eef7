#include "hlov/proofs/values/shard_borders.h"

#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

// The sharding of each operand of a border, with the border's name, so that two borders cannot
// trade their shardings unseen.
std::vector<std::string> BorderShardings(const Module& module) {
  std::vector<std::string> borders;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (!op->Is(Opcode::kCustomCall) || CustomCallTarget(*op) != "SPMDFullToShardShape") continue;
      for (const Instruction* operand : op->operands) {
        const AttributeValue* sharding = operand->attributes.Find("sharding");
        borders.push_back(absl::StrCat(op->name, " ", sharding ? AttributeText(*sharding) : ""));
      }
    }
  }
  return borders;
}

}  // namespace

std::optional<std::string> FindShardBorderChange(const Module& before, const Module& after) {
  if (BorderShardings(before) == BorderShardings(after)) return std::nullopt;
  return "the shardings that enter a shard_map differ, and hlov does not model devices";
}

}  // namespace hlov
