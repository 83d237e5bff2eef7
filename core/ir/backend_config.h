// Reads a backend_config, which is protobuf's JSON. The back ends and the checker share this one
// reading, so that the claim that is proved is the claim that is trusted.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>

#include "hlov/core/ir/module.h"

namespace hlov::backend_config {

// A key without its case and underscores, since `tuple_index` and `tupleIndex` are one field.
std::string Spelling(absl::string_view key);

// The JSON may be bare or inside a string. The result is no object if it is neither, or if it
// repeats a key.
nlohmann::json Of(const Instruction& op);

// Null if the field is absent, and an error if it is there in two spellings.
absl::StatusOr<const nlohmann::json*> Field(const nlohmann::json& message, absl::string_view name);

// A zero is left out, and a 64-bit number is quoted.
absl::StatusOr<int64_t> Number(const nlohmann::json& message, absl::string_view name);

absl::StatusOr<std::optional<int64_t>> TripCount(const Instruction& loop);

}  // namespace hlov::backend_config
