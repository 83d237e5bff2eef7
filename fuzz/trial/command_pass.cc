#include "hlov/fuzz/trial/command_pass.h"

#include <absl/strings/ascii.h>

#include "hlov/core/base/run_program.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"

namespace hlov {
namespace {

absl::StatusOr<bool> PipeThrough(const std::string& command, Module& module) {
  constexpr size_t kMaxErrorShown = 2000;
  HLOV_ASSIGN_OR_RETURN(const ProgramOutput output,
                        RunProgram({"/bin/sh", "-c", command}, ModuleText(module)));
  if (output.code != 0) {
    return Invalid("the command exited with ", output.code, "\n",
                   output.err.substr(0, kMaxErrorShown));
  }
  // The driver verifies it, and blames this pass if it is invalid.
  HLOV_ASSIGN_OR_RETURN(module, ParseUnverifiedModule(output.out, "<the command's output>"));
  return true;
}

}  // namespace

Pass CommandPass(std::string command) {
  return {.name = kCommandPassName, .run = [command = std::move(command)](Module& module) {
            return PipeThrough(command, module);
          }};
}

absl::Status CheckCommandStarts(const std::string& command) {
  // One that takes longer has started.
  constexpr std::chrono::seconds kTimeToStart(2);
  constexpr const char* kModule = "HloModule m\n\nENTRY main {\n  ROOT x = s32[] parameter(0)\n}\n";
  HLOV_ASSIGN_OR_RETURN(const ProgramOutput output, RunProgram({"/bin/sh", "-c", command}, kModule,
                                                               /*folder=*/{}, kTimeToStart));
  if (output.code != kProgramNotFound && output.code != kProgramNotRunnable)
    return absl::OkStatus();
  return Invalid("the pass command cannot be run: ", absl::StripAsciiWhitespace(output.err));
}

}  // namespace hlov
