#include <absl/strings/str_format.h>

#include "hlov/core/base/files.h"
#include "hlov/core/text/dump.h"
#include "hlov/core/text/dump_file_name.h"
#include "hlov/core/text/printer.h"

namespace hlov {
namespace {

// The steps of an earlier run would read as steps of this one.
absl::Status RemoveEarlierDump(const std::string& module, const std::filesystem::path& directory) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> paths,
                        ListFiles(directory, /*recursive=*/false));
  std::vector<std::filesystem::path> earlier;
  for (const std::filesystem::path& path : paths) {
    const std::optional<DumpFileName> name = ParseDumpFileName(path);
    if (!name || name->module != module) continue;
    if (!name->pipeline.empty() && name->pipeline != kOwnPipeline) {
      return Invalid(directory.string(), " holds XLA's dump of ", module, "; name another folder");
    }
    earlier.push_back(path);
  }
  for (const std::filesystem::path& path : earlier) {
    std::error_code error;
    std::filesystem::remove(path, error);
    if (error) return Invalid("cannot remove ", path.string(), ": ", error.message());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteDump(const Trace& trace, const std::filesystem::path& directory) {
  HLOV_RETURN_IF_ERROR(MakeDirectories(directory));
  const std::string module = "module_0000." + trace.input->name;
  HLOV_RETURN_IF_ERROR(RemoveEarlierDump(module, directory));
  const auto write = [&](absl::string_view stage, absl::string_view text) {
    return WriteFile(directory / absl::StrCat(module, ".", stage, ".txt"), text);
  };
  HLOV_RETURN_IF_ERROR(write("before_optimizations", ModuleText(*trace.input)));
  const Module* last_written = trace.input.get();
  int position = 0;
  for (size_t i = 0; i < trace.steps.size(); ++i) {
    const Trace::Step& step = trace.steps[i];
    if (step.module.get() == last_written) continue;
    const std::string next = i + 1 < trace.steps.size() ? trace.steps[i + 1].pass : "pipeline-end";
    const std::string stage =
        absl::StrFormat("%04d.%s.after_%s.before_%s", position, kOwnPipeline, step.pass, next);
    HLOV_RETURN_IF_ERROR(write(stage, ModuleText(*step.module)));
    last_written = step.module.get();
    ++position;
  }
  HLOV_RETURN_IF_ERROR(write("cpu_after_optimizations", ModuleText(trace.output())));
  if (!trace.plan) return absl::OkStatus();
  return write("cpu_after_optimizations-buffer-assignment", PlanText(trace.output(), *trace.plan));
}

}  // namespace hlov
