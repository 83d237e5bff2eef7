#include "hlov/core/ir/backend_config.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <nlohmann/json.hpp>

namespace hlov::backend_config {

using Json = nlohmann::json;

namespace {

// Null if an object repeats a key, since readers differ in which of the values they take.
Json ParseJson(absl::string_view text) {
  std::vector<absl::flat_hash_set<std::string>> keys_of_open_objects;
  bool repeats_a_key = false;
  const auto note_keys = [&](int /*depth*/, Json::parse_event_t event, const Json& parsed) {
    if (event == Json::parse_event_t::object_start) keys_of_open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) keys_of_open_objects.pop_back();
    if (event == Json::parse_event_t::key) {
      const bool is_new = keys_of_open_objects.back().insert(parsed.get<std::string>()).second;
      if (!is_new) repeats_a_key = true;
    }
    return true;
  };
  Json json = Json::parse(text, note_keys, /*allow_exceptions=*/false);
  return repeats_a_key ? Json() : json;
}

}  // namespace

std::string Spelling(absl::string_view key) {
  std::string plain = absl::AsciiStrToLower(key);
  std::erase(plain, '_');
  return plain;
}

Json Of(const Instruction& op) {
  Json config = ParseJson(op[attr::kBackendConfig]);
  if (!config.is_string()) return config;
  return ParseJson(config.get<std::string>());
}

absl::StatusOr<const Json*> Field(const Json& message, absl::string_view name) {
  const Json* found = nullptr;
  if (!message.is_object()) return found;
  for (auto field = message.begin(); field != message.end(); ++field) {
    if (Spelling(field.key()) != Spelling(name)) continue;
    if (found) return Unsupported("it gives its ", name, " twice");
    found = &field.value();
  }
  return found;
}

absl::StatusOr<int64_t> Number(const Json& message, absl::string_view name) {
  if (!message.is_object()) return Unsupported("what should hold its ", name, " is no object");
  HLOV_ASSIGN_OR_RETURN(const Json* field, Field(message, name));
  if (!field) return 0;
  const std::string digits = field->is_string() ? field->get<std::string>() : field->dump();
  int64_t number = 0;
  if (!absl::SimpleAtoi(digits, &number)) return Unsupported("its ", name, " is no whole number");
  return number;
}

absl::StatusOr<std::optional<int64_t>> TripCount(const Instruction& loop) {
  if (loop[attr::kBackendConfig].empty()) return std::nullopt;
  const Json config = Of(loop);
  HLOV_ASSIGN_OR_RETURN(const Json* count, Field(config, "known_trip_count"));
  if (!count || count->is_null()) return std::nullopt;
  return Number(*count, "n");
}

}  // namespace hlov::backend_config
