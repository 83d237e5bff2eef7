#include "hlov/core/text/dump.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <map>

#include "hlov/core/base/files.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/dump_steps.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/plan_parser.h"
#include "hlov/core/text/printer.h"

namespace hlov {
namespace {

constexpr absl::string_view kPipelineStart = "pipeline-start";
constexpr int64_t kFirst = -1;
constexpr int64_t kLast = std::numeric_limits<int64_t>::max();

struct ParsedName {
  std::string module;
  int64_t position = 0;
  DumpedModule::File file;
  std::string pipeline;
  bool is_plan = false;
};

// [timestamp.]module_NNNN.name.stage.txt, where the name may hold dots of its own.
std::optional<ParsedName> ParseName(const std::filesystem::path& path) {
  const std::string stem = path.stem();
  std::vector<absl::string_view> parts = absl::StrSplit(stem, '.');
  if (!absl::StartsWith(parts[0], "module_")) parts.erase(parts.begin());
  if (path.extension() != ".txt" || parts.size() < 2 || !absl::StartsWith(parts[0], "module_"))
    return std::nullopt;
  ParsedName name{.file = {path}};
  absl::string_view last = parts.back();
  size_t stage_parts = 1;
  name.is_plan = absl::ConsumeSuffix(&last, "-buffer-assignment");
  if (last == "before_optimizations") {
    name.position = kFirst;
  } else if (absl::EndsWith(last, "after_optimizations")) {
    name.position = kLast;
    // A GPU's name has a dot of its own, as in sm_9.0_gpu_after_optimizations.
    if (parts.size() > 2 && absl::StartsWith(parts.end()[-2], "sm_")) stage_parts = 2;
  } else if (parts.size() >= 5 && absl::ConsumePrefix(&last, "before_") &&
             absl::StartsWith(parts.end()[-2], "after_") &&
             absl::SimpleAtoi(parts.end()[-4], &name.position)) {
    name.file = {path, std::string(absl::StripPrefix(parts.end()[-2], "after_")),
                 std::string(last)};
    name.pipeline = std::string(parts.end()[-3]);
    stage_parts = 4;
  } else if (parts.size() >= 4 && parts.end()[-2] == kCopyInsertionName &&
             absl::SimpleAtoi(parts.end()[-3], &name.position)) {
    // A state inside that pass, which is rightly unsafe. It only shows that the pass ran.
    name.file = {{}, std::string(kCopyInsertionName)};
    stage_parts = 3;
  } else {
    return std::nullopt;
  }
  name.module =
      absl::StrJoin(parts.begin(), parts.end() - static_cast<ptrdiff_t>(stage_parts), ".");
  return name;
}

// XLA writes a file after each pass that changed the module and that the user's pattern matches.
std::string NameOfChange(const DumpedModule& dump, size_t file, const Module& before,
                         const Module& after) {
  const std::string& pass = dump.files[file].after;
  const bool every_pass =
      !dump.from_xla || absl::c_any_of(dump.files, [](const DumpedModule::File& each) {
        return each.after == kPipelineStart;
      });
  const std::string& expected = dump.files[file - 1].before;
  const bool none_is_missing = every_pass && !dump.files[file].follows_a_gap;
  if (!pass.empty() && pass != kPipelineStart && (none_is_missing || pass == expected)) return pass;
  if (none_is_missing && after.is_scheduled && !before.is_scheduled) return "scheduler";
  return pass.empty() || pass == kPipelineStart ? "passes that were not dumped"
                                                : "the passes up to " + pass;
}

bool StartsWithTheInput(const DumpedModule& dump) {
  const std::optional<ParsedName> first = ParseName(dump.files[0].path);
  if (!first) return false;
  return first->position == kFirst || (first->position == 0 && first->file.after == kPipelineStart);
}

// The steps of an earlier run would read as steps of this one.
absl::Status RemoveEarlierDump(const std::string& module, const std::filesystem::path& directory) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> paths,
                        ListFiles(directory, /*recursive=*/false));
  std::vector<std::filesystem::path> earlier;
  for (const std::filesystem::path& path : paths) {
    const std::optional<ParsedName> name = ParseName(path);
    if (!name || name->module != module) continue;
    if (!name->pipeline.empty() && name->pipeline != "hlov")
      return Invalid(directory.string(), " holds XLA's dump of ", module, "; name another folder");
    earlier.push_back(path);
  }
  for (const std::filesystem::path& path : earlier) {
    std::error_code error;
    std::filesystem::remove(path, error);
    if (error) return Invalid("cannot remove ", path.string(), ": ", error.message());
  }
  return absl::OkStatus();
}

std::vector<Unchecked> UncheckedIn(const DumpedModule& dump) {
  std::vector<Unchecked> unchecked;
  if (dump.from_xla) {
    unchecked.push_back(
        {std::string(kCodeGeneration), "a dump ends before machine code; `hlov repro` runs that"});
  }
  if (!StartsWithTheInput(dump)) {
    unchecked.push_back(
        {std::string(kFirstSteps), "the dump starts at " + dump.files[0].path.filename().string()});
  }
  if (!dump.is_finished) {
    const DumpedModule::File& last = dump.files.back();
    const bool names_a_pass = !last.after.empty() && last.after != kPipelineStart;
    const std::string after = names_a_pass ? "; the last pass that ran is " + last.after : "";
    const std::string next = last.before.empty() ? "" : "; the next was to be " + last.before;
    unchecked.push_back({std::string(kUnfinished), "the dump has no final module" + after + next});
  }
  if (dump.plan.empty())
    unchecked.push_back({std::string(kBufferAssignmentStep), "the dump has no buffer plan"});
  return unchecked;
}

absl::StatusOr<Trace> ReadSteps(const DumpedModule& dump) {
  Trace trace{.from_xla = dump.from_xla, .unchecked = UncheckedIn(dump)};
  std::shared_ptr<const Module> latest;
  std::string latest_text;
  bool is_ill_formed = false;
  const auto read = [&](size_t number) -> absl::Status {
    const DumpedModule::File& file = dump.files[number];
    HLOV_ASSIGN_OR_RETURN(std::string text, ReadFile(file.path));
    if (latest && text == latest_text) return absl::OkStatus();
    // Without this, a file that ends between two computations would read as another module.
    if (absl::StartsWith(text, "HloModule") && !absl::StrContains(text, "ENTRY"))
      return Invalid(file.path.filename().string(),
                     " has no ENTRY computation, so it was cut short");
    HLOV_ASSIGN_OR_RETURN(Module module,
                          ParseUnverifiedModule(text, file.path.filename().string()));
    const absl::Status valid = Verify(module);
    if (!latest) HLOV_RETURN_IF_ERROR(valid);
    is_ill_formed = !valid.ok();
    latest_text = std::move(text);
    const std::string pass = latest ? NameOfChange(dump, number, *latest, module) : "";
    latest = std::make_shared<Module>(std::move(module));
    trace.input ? trace.steps.push_back({pass, latest}) : void(trace.input = latest);
    return absl::OkStatus();
  };
  // More must hold after these two, even if they changed nothing.
  const auto list_unchanged = [&](absl::string_view pass) {
    if (absl::c_none_of(trace.steps, [&](const Trace::Step& step) { return step.pass == pass; }))
      trace.steps.push_back({std::string(pass), latest});
  };
  HLOV_RETURN_IF_ERROR(read(0));
  for (size_t number = 1; number < dump.files.size(); ++number) {
    const DumpedModule::File& file = dump.files[number];
    const DumpedModule::File& previous = dump.files[number - 1];
    if (file.path.empty()) continue;
    for (const absl::string_view pass : {kLayoutAssignmentName, kCopyInsertionName}) {
      const bool ran_unseen = previous.path.empty()
                                  ? pass == previous.after
                                  : pass == previous.before && !file.after.empty();
      if (ran_unseen && file.after != pass && !file.follows_a_gap) list_unchanged(pass);
    }
    if (const absl::Status status = read(number); !status.ok()) {
      trace.unreadable = std::string(status.message());
      return trace;
    }
    // The trace ends with that module, for a checker to blame.
    if (is_ill_formed) return trace;
    if (file.after == kLayoutAssignmentName || file.after == kCopyInsertionName)
      list_unchanged(file.after);
  }
  // The plan is for the final module alone.
  if (dump.plan.empty() || !dump.is_finished) return trace;
  const absl::StatusOr<std::string> text = ReadFile(dump.plan);
  const absl::StatusOr<BufferPlan> plan =
      text.ok() ? ParsePlan(*text, *latest, dump.plan.filename().string()) : text.status();
  if (!plan.ok()) {
    trace.unreadable = std::string(plan.status().message());
    return trace;
  }
  trace.plan = *plan;
  trace.plan->may_be_cut_short = !absl::StrContains(*text, "\nTotal bytes used");
  return trace;
}

}  // namespace

absl::StatusOr<std::vector<DumpedModule>> ListDump(const std::filesystem::path& directory) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> paths,
                        ListFiles(directory, /*recursive=*/false));
  std::vector<ParsedName> names;
  for (const std::filesystem::path& path : paths) {
    if (std::optional<ParsedName> name = ParseName(path)) names.push_back(*std::move(name));
  }
  absl::c_stable_sort(
      names, [](const ParsedName& a, const ParsedName& b) { return a.position < b.position; });
  std::map<std::string, DumpedModule> by_name;
  std::map<std::string, int64_t> latest_position;
  for (ParsedName& name : names) {
    DumpedModule& dump = by_name.try_emplace(name.module, DumpedModule{name.module}).first->second;
    dump.from_xla &= name.pipeline != "hlov";
    if (name.is_plan) {
      dump.plan = name.file.path;
    } else {
      dump.is_finished |= name.position == kLast;
      int64_t& latest = latest_position.try_emplace(name.module, kFirst).first->second;
      name.file.follows_a_gap = name.position != kLast && name.position > latest + 1;
      latest = name.position;
      dump.files.push_back(std::move(name.file));
    }
  }
  std::vector<DumpedModule> dumps;
  for (auto& [name, dump] : by_name) {
    if (!dump.files.empty() && !dump.files[0].path.empty()) dumps.push_back(std::move(dump));
  }
  if (dumps.empty())
    return Invalid(directory.string(),
                   " holds no dump; XLA writes one with XLA_FLAGS='--xla_dump_to=FOLDER "
                   "--xla_dump_hlo_pass_re=.*'");
  return dumps;
}

absl::StatusOr<Trace> ReadDump(const DumpedModule& dump) {
  HLOV_ASSIGN_OR_RETURN(Trace trace, ReadSteps(dump));
  SetObligationsByName(trace);
  return trace;
}

absl::Status WriteDump(const Trace& trace, const std::filesystem::path& directory) {
  HLOV_RETURN_IF_ERROR(MakeDirectories(directory));
  const std::string module = "module_0000." + trace.input->name;
  HLOV_RETURN_IF_ERROR(RemoveEarlierDump(module, directory));
  const auto write = [&](absl::string_view stage, absl::string_view text) {
    return WriteFile(directory / absl::StrCat(module, ".", stage, ".txt"), text);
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
