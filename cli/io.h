// What the subcommands share: reading their files and printing.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "hlov/cli/commands.h"

namespace hlov::cli {

using Json = nlohmann::ordered_json;

absl::StatusOr<Module> LoadModule(const std::string& path, bool verify = true);

// The arrays of --inputs, with tokens filled in, or else values drawn from --seed.
absl::StatusOr<Leaves> LoadArguments(const Module& module, const Flags& flags);

// Prints `json` under --json, and `text` otherwise.
void Print(const Flags& flags, const Json& json, absl::string_view text);
void PrintError(const Flags& flags, absl::string_view message);

}  // namespace hlov::cli
