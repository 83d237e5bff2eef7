#include "hlov/proofs/values/header.h"

namespace hlov {
namespace {

constexpr absl::string_view kAttributesWithoutMeaning[] = {
    // Permissions for later passes, whose use of them shows in the module.
    "alias_passthrough_params", "allow_spmd_sharding_propagation_to_output",
    "allow_spmd_sharding_propagation_to_parameters", "buffer_donor",
    // For debuggers.
    "debug_attributes", "origin_recovery_table",
    // Its meshes are part of the names of the calls that use them. The rest is fingerprints and
    // hints.
    "frontend_attributes"};

// An absent count of devices is one.
std::string AttributeOrDefault(const Module& module, absl::string_view name) {
  const AttributeValue* value = module.attributes.Find(name);
  if (value) return AttributeText(*value);
  return name == "replica_count" || name == "num_partitions" ? "1" : "absent";
}

}  // namespace

std::optional<std::string> FindHeaderChange(const Module& before, const Module& after) {
  for (const Module* module : {&before, &after}) {
    for (const Attributes::Entry& entry : module->attributes.entries()) {
      const std::string was = AttributeOrDefault(before, entry.name);
      const std::string is = AttributeOrDefault(after, entry.name);
      if (was != is && !absl::c_linear_search(kAttributesWithoutMeaning, entry.name))
        return absl::StrCat("the header's ", entry.name, " was ", was, ", and is now ", is);
    }
  }
  return std::nullopt;
}

}  // namespace hlov
