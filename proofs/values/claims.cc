#include "hlov/proofs/values/claims.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <nlohmann/json.hpp>

#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"

namespace hlov {
namespace {

using Json = nlohmann::json;

// Protobuf's JSON takes `tuple_index` and `tupleIndex` alike.
std::string Spelling(absl::string_view key) {
  std::string plain = absl::AsciiStrToLower(key);
  std::erase(plain, '_');
  return plain;
}

// The JSON may be bare or inside a string.
Json ConfigOf(const Instruction& op) {
  const Json config = Json::parse(op[attr::kBackendConfig], nullptr, /*allow_exceptions=*/false);
  return config.is_string()
             ? Json::parse(config.get<std::string>(), nullptr, /*allow_exceptions=*/false)
             : config;
}

const Json* Field(const Json& message, absl::string_view name) {
  if (!message.is_object()) return nullptr;
  for (auto field = message.begin(); field != message.end(); ++field) {
    if (Spelling(field.key()) == Spelling(name)) return &field.value();
  }
  return nullptr;
}

// A zero is left out, and a 64-bit number is quoted.
absl::StatusOr<int64_t> Number(const Json& message, absl::string_view name) {
  const Json* field = Field(message, name);
  int64_t number = 0;
  if (!field ||
      absl::SimpleAtoi(field->is_string() ? field->get<std::string>() : field->dump(), &number))
    return number;
  return Unsupported("its ", name, " is no number");
}

}  // namespace

absl::StatusOr<std::optional<CounterClaim>> CounterClaimOf(const Instruction& loop) {
  if (loop[attr::kBackendConfig].empty()) return std::nullopt;
  const Json config = ConfigOf(loop);
  if (!config.is_object()) return Unsupported("its backend_config is no JSON");
  for (const auto& [key, value] : config.items()) {
    const std::string name = Spelling(key);
    const bool is_read =
        name == "knowntripcount" || name == "knowninitstep" || name == "knowninductionvariable";
    if (!is_read && !value.empty())
      return Unsupported("hlov does not know what its ", key, " claims");
  }
  const Json* counter = Field(config, "known_init_step");
  const Json* variable = Field(config, "known_induction_variable");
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
        const absl::Status readable = CounterClaimOf(*op).status();
        if (!readable.ok()) return absl::StrCat(Describe(*op), ": ", readable.message());
      } else if (Field(ConfigOf(*op), "dynamic_slice_config")) {
        return absl::StrCat(Describe(*op), ": hlov does not check its dynamic_slice_config");
      }
    }
  }
  return std::nullopt;
}

}  // namespace hlov
