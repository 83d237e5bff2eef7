#include "hlov/proofs/values/claims.h"

#include <nlohmann/json.hpp>

#include "hlov/core/ir/backend_config.h"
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

// One that cannot be read counts.
bool HasDynamicSliceConfig(const Instruction& op) {
  const Json config = backend_config::Of(op);
  const absl::StatusOr<const Json*> field = Field(config, "dynamic_slice_config");
  return !field.ok() || *field != nullptr;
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

std::optional<std::string> FindUncheckableClaim(const Module& module) {
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if ((*op)[attr::kBackendConfig].empty()) continue;
      if (op->Is(Opcode::kWhile)) {
        absl::Status readable = InductionVariableClaimOf(*op).status();
        readable.Update(backend_config::TripCount(*op).status());
        if (!readable.ok()) return absl::StrCat(Describe(*op), ": ", readable.message());
      } else if (HasDynamicSliceConfig(*op)) {
        return absl::StrCat(Describe(*op), ": hlov does not check its dynamic_slice_config");
      }
    }
  }
  return std::nullopt;
}

}  // namespace hlov
