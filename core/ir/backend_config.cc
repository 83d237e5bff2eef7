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

Reader::Reader(Json message) : unread_(std::move(message)), is_well_typed_(unread_.is_object()) {}

Json Reader::Take(absl::string_view name, Json absent) {
  if (!unread_.is_object()) return absent;
  for (auto field = unread_.begin(); field != unread_.end(); ++field) {
    if (Spelling(field.key()) != Spelling(name)) continue;
    Json value = std::move(field.value());
    unread_.erase(field);
    const bool has_type =
        value.type() == absent.type() || (value.is_number() && absent.is_number());
    if (!absent.is_null() && !has_type) is_well_typed_ = false;
    return has_type ? value : absent;
  }
  return absent;
}

double Reader::Real(absl::string_view name) { return Take(name, 0.0).get<double>(); }

bool Reader::Flag(absl::string_view name) { return Take(name, false).get<bool>(); }

std::string Reader::Word(absl::string_view name, absl::string_view absent) {
  return Take(name, std::string(absent)).get<std::string>();
}

std::vector<std::string> Reader::Words(absl::string_view name) {
  std::vector<std::string> words;
  for (const Json& word : Take(name, Json::array()))
    words.push_back(word.is_string() ? word.get<std::string>() : word.dump());
  return words;
}

IntList Reader::Numbers(absl::string_view name) {
  IntList numbers;
  for (const std::string& word : Words(name)) {
    if (!absl::SimpleAtoi(word, &numbers.emplace_back())) is_well_typed_ = false;
  }
  return numbers;
}

void Reader::Ignore(std::initializer_list<absl::string_view> names) {
  for (const absl::string_view name : names) Take(name, /*absent=*/Json());
}

bool Reader::is_understood() const {
  const auto is_default = [](const Json& value) {
    return value == false || value == 0 || value == "0" || value == Json::array();
  };
  return is_well_typed_ && absl::c_all_of(unread_, is_default);
}

Json WithoutScheduling(const Instruction& op) {
  // As Spelling gives them.
  constexpr absl::string_view kSchedulingKeys[] = {
      // How the op's elements are shared among threads, and the tiles of a product.
      "outerdimensionpartitions", "sizes",
      // When, on which stream and on which kind of device it runs, and for how long.
      "operationqueueid", "waitonoperationqueues", "forceearliestschedule", "devicetype",
      "reificationcost",
      // Whether a collective overlaps other work, and which kernels carry it out.
      "collectivebackendconfig",
      // A claim, which is judged as an annotation.
      "dynamicsliceconfig"};
  if (op[attr::kBackendConfig].empty()) return Json::object();
  Json config = Of(op);
  if (!config.is_object()) return op[attr::kBackendConfig];
  Json rest = Json::object();
  for (const auto& [key, value] : config.items()) {
    if (!absl::c_linear_search(kSchedulingKeys, Spelling(key))) rest[key] = value;
  }
  return rest;
}

absl::StatusOr<std::optional<int64_t>> TripCount(const Instruction& loop) {
  if (loop[attr::kBackendConfig].empty()) return std::nullopt;
  const Json config = Of(loop);
  HLOV_ASSIGN_OR_RETURN(const Json* count, Field(config, "known_trip_count"));
  if (!count || count->is_null()) return std::nullopt;
  return Number(*count, "n");
}

}  // namespace hlov::backend_config
