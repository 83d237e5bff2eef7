// The files that the commands and hlov-run read and write.
#pragma once

#include "hlov/cli/printer.h"
#include "hlov/core/runtime/executable.h"
#include "hlov/core/text/npz.h"

namespace hlov::cli {

// What a message calls the file. The path `-` is standard input.
std::string SourceName(const std::string& path);
bool IsFolder(const std::string& path);

absl::StatusOr<Module> LoadModule(const std::string& path);

// The arrays of a .npz file whose keys start with `prefix`, with tokens filled in.
absl::StatusOr<Leaves> LoadArrays(const std::string& file, absl::string_view prefix,
                                  const std::vector<NamedLeaf>& leaves);

// --inputs and --seed.
struct ArgumentSource {
  // If empty, values are drawn from the seed.
  std::string file;
  uint64_t seed = 0;
};
absl::StatusOr<Leaves> LoadArguments(const Module& module, const ArgumentSource& source);
absl::StatusOr<Leaves> LoadArguments(const Executable& executable, const ArgumentSource& source);

// Writes the results to a .npz file, or prints them if `output` is empty.
absl::Status ShowResults(const Leaves& results, const std::string& output, const Printer& printer);

// A path may be empty, for a flag that was not given. A folder stands for the dump in it.
struct CommandFiles {
  std::vector<std::string> reads;
  std::vector<std::string> writes;
};
absl::Status CheckNoInputIsOverwritten(const CommandFiles& files);

}  // namespace hlov::cli
