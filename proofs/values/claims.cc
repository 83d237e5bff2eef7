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

bool HasDynamicSliceConfig(const Instruction& op) {
  const Json config = backend_config::Of(op);
  const absl::StatusOr<const Json*> field = Field(config, "dynamic_slice_config");
  return !field.ok() || *field != nullptr;
}

}  // namespace

absl::StatusOr<std::optional<CounterClaim>> CounterClaimOf(const Instruction& loop) {
  if (loop[attr::kBackendConfig].empty()) return std::nullopt;
  const Json config = backend_config::Of(loop);
  if (!config.is_object()) return Unsupported("its backend_config is no JSON, or repeats a key");
  for (const auto& [key, value] : config.items()) {
    const std::string name = Spelling(key);
    const bool is_read =
        name == "knowntripcount" || name == "knowninitstep" || name == "knowninductionvariable";
    if (!is_read && !value.empty())
      return Unsupported("hlov does not know what its ", key, " claims");
  }
  HLOV_ASSIGN_OR_RETURN(const Json* counter, Field(config, "known_init_step"));
  HLOV_ASSIGN_OR_RETURN(const Json* variable, Field(config, "known_induction_variable"));
  // Neither says anything about the state without the other.
  if (!counter || !variable) return std::nullopt;
  CounterClaim claim;
  HLOV_ASSIGN_OR_RETURN(claim.start, Number(*counter, "init"));
  HLOV_ASSIGN_OR_RETURN(claim.step, Number(*counter, "step"));
  HLOV_ASSIGN_OR_RETURN(const int64_t slot, Number(*variable, "tuple_index"));
  const auto part = loop.shape.AtPath({slot});
  if (!part || !part->first.is_scalar() || !IsInteger(part->first.type()))
    return Unsupported("its induction variable is no integer");
  claim.leaf = part->second;
  return claim;
}

std::optional<std::string> FindUncheckableClaim(const Module& module) {
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if ((*op)[attr::kBackendConfig].empty()) continue;
      if (op->Is(Opcode::kWhile)) {
        absl::Status readable = CounterClaimOf(*op).status();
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
