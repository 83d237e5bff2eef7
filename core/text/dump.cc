#include "hlov/core/text/dump.h"

#include "absl/strings/str_format.h"
#include "hlov/core/text/files.h"
#include "hlov/core/text/printer.h"

namespace hlov {

absl::Status WriteDump(const Trace& trace, const std::filesystem::path& directory) {
  HLOV_RETURN_IF_ERROR(MakeDirectories(directory));
  const auto write = [&](absl::string_view stage, absl::string_view text) {
    return WriteFile(
        directory / absl::StrCat("module_0000.", trace.input->name, ".", stage, ".txt"), text);
  };
  HLOV_RETURN_IF_ERROR(write("before_optimizations", ModuleText(*trace.input)));
  const Module* previous = trace.input.get();
  int written = 0;
  for (size_t i = 0; i < trace.steps.size(); ++i) {
    const Trace::Step& step = trace.steps[i];
    if (std::exchange(previous, step.module.get()) == step.module.get()) continue;
    const std::string next = i + 1 < trace.steps.size() ? trace.steps[i + 1].pass : "pipeline-end";
    HLOV_RETURN_IF_ERROR(
        write(absl::StrFormat("%04d.hlov.after_%s.before_%s", written++, step.pass, next),
              ModuleText(*step.module)));
  }
  HLOV_RETURN_IF_ERROR(write("cpu_after_optimizations", ModuleText(trace.output())));
  if (!trace.plan) return absl::OkStatus();
  return write("cpu_after_optimizations-buffer-assignment", PlanText(trace.output(), *trace.plan));
}

}  // namespace hlov
