#include "hlov/proofs/values/claims.h"

#include <nlohmann/json.hpp>

#include "hlov/core/ir/backend_config.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"

namespace hlov {
namespace {

using Json = nlohmann::json;

using backend_config::Field;
using backend_config::Number;
using backend_config::Spelling;

constexpr const char* kNoInteger = "its induction variable is no integer";

// Takes a key as Spelling gives it.
bool IsCheckedLoopKey(absl::string_view key) {
  return key == "knowntripcount" || key == "knowninitstep" || key == "knowninductionvariable";
}

// Where a computation runs.
enum class Place : uint8_t { kOutsideLoops, kInLoopBody, kInLoopCondition, kElsewhere };

absl::StatusOr<std::optional<SliceClaim>> SliceClaimOf(const Instruction& op, Place place) {
  if (op[attr::kBackendConfig].empty()) return std::nullopt;
  const Json config = backend_config::Of(op);
  HLOV_ASSIGN_OR_RETURN(const Json* fields, Field(config, "dynamic_slice_config"));
  if (!fields) return std::nullopt;
  absl::Status unchecked = Unsupported("hlov cannot check its dynamic_slice_config");
  const bool is_slice = op.Is(Opcode::kDynamicSlice) || op.Is(Opcode::kDynamicUpdateSlice);
  if (!is_slice || !HasPlainShapes(op) || !fields->is_object() || place == Place::kElsewhere)
    return unchecked;
  for (const auto& [key, value] : fields->items()) {
    const std::string name = Spelling(key);
    if (name != "loopindex" && name != "byteoffset" && name != "bytestride") return unchecked;
  }

  HLOV_ASSIGN_OR_RETURN(const int64_t offset, Number(*fields, "byte_offset"));
  HLOV_ASSIGN_OR_RETURN(const int64_t stride, Number(*fields, "byte_stride"));
  HLOV_ASSIGN_OR_RETURN(const int64_t loops_out, Number(*fields, "loop_index"));
  const Shape& window = op.Is(Opcode::kDynamicSlice) ? op.shape : op.operand_shape(1);
  SliceClaim claim{.offset = offset,
                   .greatest_offset = op.operand_shape(0).byte_size() - window.byte_size()};
  if (stride == 0) return claim;
  HLOV_ASSIGN_OR_RETURN(const Json* names_loop, Field(*fields, "loop_index"));
  if (!names_loop || loops_out != 0 || place != Place::kInLoopBody) return unchecked;
  claim.stride = stride;
  return claim;
}

Place PlaceOfCallee(const Instruction& op, const Computation* callee, Place place) {
  if (place == Place::kElsewhere || Family(op.opcode) != OpFamily::kControl ||
      !op.attributes.AllKnown())
    return Place::kElsewhere;
  if (!op.Is(Opcode::kWhile)) return place;
  return callee == op.condition() ? Place::kInLoopCondition : Place::kInLoopBody;
}

}  // namespace

absl::StatusOr<std::optional<InductionVariableClaim>> InductionVariableClaimOf(
    const Instruction& loop) {
  if (loop[attr::kBackendConfig].empty()) return std::nullopt;
  const Json config = backend_config::Of(loop);
  if (!config.is_object()) return Unsupported("its backend_config is no JSON, or repeats a key");
  for (const auto& [key, value] : config.items()) {
    if (!IsCheckedLoopKey(Spelling(key)) && !value.empty())
      return Unsupported("hlov does not know what its ", key, " claims");
  }
  HLOV_ASSIGN_OR_RETURN(const Json* progression, Field(config, "known_init_step"));
  HLOV_ASSIGN_OR_RETURN(const Json* variable, Field(config, "known_induction_variable"));
  // Neither says anything about the state without the other.
  if (!progression || !variable) return std::nullopt;
  InductionVariableClaim claim;
  HLOV_ASSIGN_OR_RETURN(claim.start, Number(*progression, "init"));
  HLOV_ASSIGN_OR_RETURN(claim.step, Number(*progression, "step"));
  HLOV_ASSIGN_OR_RETURN(const int64_t slot, Number(*variable, "tuple_index"));
  const auto part = loop.shape.AtPath({slot});
  if (!part) return Unsupported(kNoInteger);
  const auto& [shape, leaf] = *part;
  if (!shape.is_scalar() || !IsInteger(shape.type())) return Unsupported(kNoInteger);
  claim.leaf = leaf;
  return claim;
}

absl::StatusOr<SliceClaims> SliceClaimsOf(const Module& module) {
  SliceClaims claims;
  std::vector<std::pair<const Computation*, Place>> stack = {
      {module.entry(), Place::kOutsideLoops}};
  absl::flat_hash_set<std::pair<const Computation*, Place>> seen;
  while (!stack.empty()) {
    const auto [computation, place] = stack.back();
    stack.pop_back();
    if (!seen.emplace(computation, place).second) continue;
    for (const Instruction* op : computation->instructions()) {
      for (const Computation* callee : op->callees)
        stack.emplace_back(callee, PlaceOfCallee(*op, callee, place));
      const absl::StatusOr<std::optional<SliceClaim>> claim = SliceClaimOf(*op, place);
      if (!claim.ok()) return Unsupported(Describe(*op), ": ", claim.status().message());
      if (*claim) claims[op] = **claim;
    }
  }
  return claims;
}

std::optional<std::string> FindUncheckableClaim(const Module& module) {
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (!op->Is(Opcode::kWhile) || (*op)[attr::kBackendConfig].empty()) continue;
      absl::Status readable = InductionVariableClaimOf(*op).status();
      readable.Update(backend_config::TripCount(*op).status());
      if (!readable.ok()) return absl::StrCat(Describe(*op), ": ", readable.message());
    }
  }
  const absl::Status slices = SliceClaimsOf(module).status();
  if (!slices.ok()) return std::string(slices.message());
  return std::nullopt;
}

}  // namespace hlov
