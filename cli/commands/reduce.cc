#include <absl/strings/strip.h>
#include <nlohmann/json.hpp>

#include "hlov/cli/command.h"
#include "hlov/cli/findings.h"
#include "hlov/cli/io.h"
#include "hlov/cli/report/progress_line.h"
#include "hlov/core/base/files.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/reduce/reducer.h"

namespace hlov::cli {
namespace {

struct ReduceFlags {
  std::string file;
  // If empty, the file is a finding or a dump.
  std::string test;
  std::string output;
  DumpSelection selection;
  std::string pass_command;
};

void Declare(FlagSet& set, ReduceFlags& flags) {
  set.Add("file", flags.file, "A finding, the folder of a dump, or with --test a module")
      .Required();
  set.Add("--test", flags.test, "A shell command that recognizes the failure");
  set.Add("-o,--output", flags.output, "Where the result goes; NAME.reduced.hlo unless given");
  AddDumpSelection(set, flags.selection);
  AddPassCommand(set, flags.pass_command);
}

std::string WithExtension(std::filesystem::path path, const char* extension) {
  return path.replace_extension(extension);
}

std::string OutputPath(const ReduceFlags& flags) {
  if (!flags.output.empty()) return flags.output;
  if (flags.file == "-") return "module.reduced.hlo";
  return WithExtension(std::string(absl::StripSuffix(flags.file, "/")), ".reduced.hlo");
}

struct Reduction {
  // As HLO text.
  std::string original;
  std::string reduced;
  std::optional<Failure> failure;
};

absl::StatusOr<Reduction> ReduceFindingInto(const std::string& output, const ReduceFlags& flags,
                                            const Context& context,
                                            const ReduceProgress& progress) {
  const absl::StatusOr<Finding> finding = LoadFindingOrDump(flags.file, flags.selection);
  if (absl::IsInvalidArgument(finding.status()) && !IsDump(flags.file))
    return Invalid(finding.status().message(), "\nTo reduce any other module, give --test.");
  HLOV_RETURN_IF_ERROR(finding.status());
  const std::vector<Pass> extra_passes = ExtraPasses(context, flags.pass_command);
  HLOV_RETURN_IF_ERROR(CheckPassesExist(*finding, extra_passes, flags.pass_command));
  HLOV_ASSIGN_OR_RETURN(const Finding reduced,
                        ReduceFinding(*finding, {.own_passes = extra_passes}, progress));
  HLOV_RETURN_IF_ERROR(SaveFinding(output, reduced));
  return Reduction{.original = finding->trial.module,
                   .reduced = reduced.trial.module,
                   .failure = reduced.failure};
}

absl::StatusOr<Reduction> ReduceModuleInto(const std::string& output, const ReduceFlags& flags,
                                           const ReduceProgress& progress) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(flags.file));
  HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(text, flags.file));
  const std::string candidate_name =
      flags.file == "-" ? "module.hlo" : std::filesystem::path(flags.file).filename().string();
  HLOV_ASSIGN_OR_RETURN(
      const Module reduced,
      ReduceAgainstCommand(std::move(module), candidate_name, flags.test, progress));
  const std::string reduced_text = ModuleText(reduced);
  HLOV_RETURN_IF_ERROR(WriteFile(output, reduced_text));
  return Reduction{.original = text, .reduced = reduced_text};
}

// Saves each smaller module as it is found, so that an interrupt loses little.
absl::StatusOr<Reduction> ReduceInto(const std::string& output, const ReduceFlags& flags,
                                     const Context& context) {
  const bool is_finding = flags.test.empty();
  // A pipe can be written only once.
  std::error_code missing;
  const bool is_pipe = std::filesystem::is_other(output, missing);
  ProgressLine line;
  const ReduceProgress progress = [&](const Finding& smaller) {
    line.Show(absl::StrCat(absl::c_count(smaller.trial.module, '\n'), " lines"));
    if (is_pipe) return;
    // An error in saving shows again at the end.
    if (is_finding) {
      SaveFindingAlone(output, smaller).IgnoreError();
    } else {
      WriteFile(output, smaller.trial.module).IgnoreError();
    }
  };
  if (is_finding) return ReduceFindingInto(output, flags, context, progress);
  return ReduceModuleInto(output, flags, progress);
}

Outcome Execute(const ReduceFlags& flags, const Context& context) {
  const std::string output = OutputPath(flags);
  // A finding's arrays go beside it.
  HLOV_RETURN_IF_ERROR(
      CheckNoInputIsOverwritten({.reads = {flags.file, flags.selection.inputs_file},
                                 .writes = {output, WithExtension(output, ".inputs.npz"),
                                            WithExtension(output, ".arrays.npz")}}));
  HLOV_ASSIGN_OR_RETURN(const Reduction reduction, ReduceInto(output, flags, context));
  const int64_t before = ParseModule(reduction.original)->instruction_count();
  const int64_t after = ParseModule(reduction.reduced)->instruction_count();
  Json json = {{"file", output}, {"instructions_before", before}, {"instructions", after}};
  std::string text = absl::StrCat(output, ": ", after, " instructions, from ", before, "\n");
  if (reduction.failure) {
    json["culprit"] = reduction.failure->culprit;
    absl::StrAppend(&text, "the culprit is ", reduction.failure->culprit, "\n");
  }
  context.printer.Print(json, text);
  return kFine;
}

}  // namespace

Command ReduceCommand() {
  return MakeCommand(
      {.name = "reduce",
       .summary = "Shrink a finding, a dump by XLA, or any module against a command",
       .details = "The command exits 0 while the failure is still there. It runs in a new folder "
                  "that holds the candidate under\n"
                  "the module's file name. It gets that path as $1, or as its last argument if it "
                  "mentions neither.\n"
                  "Example: hlov reduce m.hlo --test 'grep -q while'"},
      Declare, Execute);
}

}  // namespace hlov::cli
