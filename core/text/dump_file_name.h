// What the name of a file in a dump says. After an optional timestamp, a name is the module's and
// then one of these stages:
//
//   module_0002.jit_f.before_optimizations.txt
//   module_0002.jit_f.0007.PIPELINE.after_cse.before_dce.txt
//   module_0002.jit_f.0031.copy-insertion.STATE.txt
//   module_0002.jit_f.cpu_after_optimizations.txt
//   module_0002.jit_f.cpu_after_optimizations-buffer-assignment.txt
#pragma once

#include <absl/strings/string_view.h>

#include <filesystem>
#include <limits>
#include <optional>
#include <string>

namespace hlov {

// What XLA names in place of a pass, where it has only entered a list of passes.
inline constexpr absl::string_view kPipelineStart = "pipeline-start";
// The PIPELINE in the dumps that hlov writes.
inline constexpr absl::string_view kOwnPipeline = "hlov";

struct DumpFileName {
  // The positions of the stages that have no number.
  static constexpr int64_t kBeforeAllPasses = -1;
  static constexpr int64_t kAfterAllPasses = std::numeric_limits<int64_t>::max();

  // Such as `module_0002.jit_f`. It may hold more dots.
  std::string module;
  int64_t position = 0;
  // Each is empty unless the name gives it.
  std::string pipeline;
  std::string after;
  std::string before;
  bool is_plan = false;
  // A state inside the pass `after`, which need not be safe. It only shows that the pass ran.
  bool is_inside_pass = false;
  // Only XLA's GPU compiler writes a file of this name. Most of its names do not show that.
  bool is_from_xla_gpu = false;
};

// None for a file that is no part of a dump, or that hlov has no use for.
std::optional<DumpFileName> ParseDumpFileName(const std::filesystem::path& path);

}  // namespace hlov
