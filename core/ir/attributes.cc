#include "hlov/core/ir/attributes.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace hlov {
namespace {

const absl::flat_hash_map<absl::string_view, AttributeValue>& Blanks() {
  static const absl::flat_hash_map<absl::string_view, AttributeValue> blanks = {
#define HLOV_ROW(key, name, type) {name, AttributeValue(std::in_place_type<type>)},
      HLOV_ATTRIBUTES(HLOV_ROW)
#undef HLOV_ROW
  };
  return blanks;
}

}  // namespace

AttributeValue BlankAttribute(absl::string_view name) {
  const auto found = Blanks().find(name);
  return found == Blanks().end() ? AttributeValue() : found->second;
}

bool IsAnnotation(absl::string_view name) {
  constexpr absl::string_view kAnnotations[] = {
      // Where an instruction came from, and what was measured of it.
      "metadata", "origin", "statistics",
      // The call still means its callee.
      "is_composite",
      // These say where a value lives, and not what it is. For an op that leaves its device they
      // do matter, and the prover makes them part of its name.
      "frontend_attributes", "parameter_replication", "sharding"};
  return absl::c_linear_search(kAnnotations, name);
}

bool IsHarmlessToRun(absl::string_view name) {
  // The first allows less precision than hlov gives, and VerifyRunnable looks at the second.
  return name == "operand_precision" || name == "result_accuracy" || IsAnnotation(name) ||
         Blanks().contains(name);
}

bool Attributes::AllKnown() const {
  return absl::c_all_of(entries_, [](const Entry& entry) {
    return IsAnnotation(entry.name) || Blanks().contains(entry.name);
  });
}

const AttributeValue* Attributes::Find(absl::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.name == name) return &entry.value;
  }
  return nullptr;
}

void Attributes::Set(Entry entry) {
  for (Entry& existing : entries_) {
    if (existing.name == entry.name) {
      existing = std::move(entry);
      return;
    }
  }
  entries_.push_back(std::move(entry));
}

void Attributes::Erase(absl::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.name == name; });
}

std::string Attributes::Signature() const {
  std::vector<std::string> parts;
  for (const Entry& entry : entries_) {
    // An empty list means the same as none.
    const auto* list = std::get_if<IntList>(&entry.value);
    if (IsAnnotation(entry.name) || (list && list->empty())) continue;
    parts.push_back(absl::StrCat(entry.name, "=", AttributeText(entry.value)));
  }
  absl::c_sort(parts);
  return absl::StrJoin(parts, ",");
}

}  // namespace hlov
