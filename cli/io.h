// What the subcommands share: reading their files and printing.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "hlov/cli/commands.h"
#include "hlov/core/text/npz.h"

namespace hlov::cli {

using Json = nlohmann::ordered_json;

absl::StatusOr<Module> LoadModule(const std::string& path, bool verify = true);

// The arrays of a .npz file whose keys start with `prefix`, with tokens filled in.
absl::StatusOr<Leaves> LoadArrays(const std::string& file, absl::string_view prefix,
                                  const std::vector<NamedLeaf>& leaves);

// The arrays of --inputs, or else values drawn from --seed.
absl::StatusOr<Leaves> LoadArguments(const Module& module, const Flags& flags);
absl::StatusOr<Leaves> LoadArguments(const Executable& executable, const Flags& flags);

// An error if a file that the command writes is one that it reads.
absl::Status CheckOutputsAreNoInputs(const Flags& flags);

// Writes the results to --output, or prints them.
absl::Status ShowResults(const Leaves& results, const Flags& flags);

// Prints `json` under --json, and `text` otherwise.
void Print(const Flags& flags, const Json& json, absl::string_view text);
void PrintError(const Flags& flags, absl::string_view message);

// Prints the error, if there is one, and gives the exit code.
int Finish(const Flags& flags, const Outcome& outcome);
// Turns an exception into a message and an exit code.
int Guarded(absl::FunctionRef<int()> main);

}  // namespace hlov::cli
