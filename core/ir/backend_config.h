// Reads a backend_config, which is protobuf's JSON. The back ends and the checker share this one
// reading, so that the claim that is proved is the claim that is trusted.
#pragma once

#include <nlohmann/json.hpp>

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

// Reads the fields of one message, and remembers whether that was all of it.
class Reader {
 public:
  explicit Reader(nlohmann::json message);

  // A field that is absent has protobuf's default.
  Reader Message(absl::string_view name) { return Reader(Take(name, nlohmann::json::object())); }
  double Real(absl::string_view name);
  bool Flag(absl::string_view name);
  std::string Word(absl::string_view name, absl::string_view absent);
  IntList Numbers(absl::string_view name);
  std::vector<std::string> Words(absl::string_view name);
  void Ignore(std::initializer_list<absl::string_view> names);

  // False if a field had the wrong type, or if one with a value has not been asked for.
  bool is_understood() const;

 private:
  nlohmann::json Take(absl::string_view name, nlohmann::json absent);

  nlohmann::json unread_;
  bool is_well_typed_;
};

// The op's config without the keys that only say where, when and how fast it runs. Empty if those
// are all.
nlohmann::json WithoutScheduling(const Instruction& op);

absl::StatusOr<std::optional<int64_t>> TripCount(const Instruction& loop);

}  // namespace hlov::backend_config
