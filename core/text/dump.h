#pragma once

#include <filesystem>

#include "hlov/core/ir/trace.h"

namespace hlov {

// Writes the module before the passes, after each pass that changed it, and at the end with its
// buffer plan, under the file names of XLA's dumps.
absl::Status WriteDump(const Trace& trace, const std::filesystem::path& directory);

// The files that belong to one compilation, in order.
struct DumpedModule {
  struct File {
    // Empty for a state inside a pass, which is not read.
    std::filesystem::path path;
    // The pass that wrote it. It is `pipeline-start` where XLA only entered a list of passes.
    std::string after;
    // The pass that was to come next, if the name says.
    std::string before;
    // The list of passes that it is part of.
    std::string pipeline;
    // Its number shows that the file before it is missing.
    bool follows_a_gap = false;
  };

  // Such as `module_0002.jit_f`.
  std::string name;
  std::vector<File> files;
  std::filesystem::path plan;
  bool from_xla = true;
  bool from_xla_gpu = false;
  // The last file is the module after all passes.
  bool is_finished = false;
};

// Sorts out a folder that XLA or hlov has dumped to, by file names alone. Other files are ignored.
absl::StatusOr<std::vector<DumpedModule>> ListDump(const std::filesystem::path& directory);
absl::StatusOr<Trace> ReadDump(const DumpedModule& dump);

}  // namespace hlov
