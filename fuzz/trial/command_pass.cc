#include "hlov/fuzz/trial/command_pass.h"

#include <absl/strings/ascii.h>

#include "hlov/core/base/run_program.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"

namespace hlov {

Pass CommandPass(std::string command) {
  return {kCommandPassName, [command = std::move(command)](Module& module) -> absl::StatusOr<bool> {
            constexpr size_t kMaxShown = 2000;
            HLOV_ASSIGN_OR_RETURN(const ProgramOutput output,
                                  RunProgram({"/bin/sh", "-c", command}, ModuleText(module)));
            if (output.code != 0)
              return Invalid("the command exited with ", output.code, "\n",
                             output.err.substr(0, kMaxShown));
            HLOV_ASSIGN_OR_RETURN(module,
                                  ParseUnverifiedModule(output.out, "<the command's output>"));
            return true;
          }};
}

absl::Status CheckCommandStarts(const std::string& command) {
  // One that takes longer has started.
  constexpr std::chrono::seconds kTimeToStart(2);
  constexpr const char* kModule = "HloModule m\n\nENTRY main {\n  ROOT x = s32[] parameter(0)\n}\n";
  HLOV_ASSIGN_OR_RETURN(const ProgramOutput output,
                        RunProgram({"/bin/sh", "-c", command}, kModule, {}, kTimeToStart));
  if (output.code != kProgramNotFound && output.code != kProgramNotRunnable)
    return absl::OkStatus();
  return Invalid("the pass command cannot be run: ", absl::StripAsciiWhitespace(output.err));
}

}  // namespace hlov
