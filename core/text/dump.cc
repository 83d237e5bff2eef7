// Reads a dump as a trace. XLA writes a file after each pass that changed the module and that the
// user's pattern matches, so one step of the trace may stand for several passes.
#include "hlov/core/text/dump.h"

#include <absl/strings/match.h>

#include <map>

#include "hlov/core/base/files.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/dump_file_name.h"
#include "hlov/core/text/dump_steps.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/plan_parser.h"

namespace hlov {
namespace {

using File = DumpedModule::File;

struct NamedFile {
  std::filesystem::path path;
  DumpFileName name;
};

DumpedModule DumpOf(const std::string& module, std::vector<NamedFile> files) {
  absl::c_stable_sort(files, [](const NamedFile& a, const NamedFile& b) {
    return a.name.position < b.name.position;
  });
  DumpedModule dump{.name = module};
  int64_t previous_position = DumpFileName::kBeforeAllPasses;
  for (const auto& [path, name] : files) {
    if (name.pipeline == kOwnPipeline) dump.from_xla = false;
    if (name.is_from_xla_gpu) dump.from_xla_gpu = true;
    if (name.is_plan) {
      dump.plan = path;
      continue;
    }
    const bool is_final = name.position == DumpFileName::kAfterAllPasses;
    if (is_final) dump.is_finished = true;
    dump.files.push_back({.path = name.is_inside_pass ? std::filesystem::path() : path,
                          .after = name.after,
                          .before = name.before,
                          .pipeline = name.pipeline,
                          .follows_a_gap = !is_final && name.position > previous_position + 1});
    previous_position = name.position;
  }
  return dump;
}

bool IsInsidePass(const File& file) { return file.path.empty(); }

bool NamesItsPass(const File& file) { return !file.after.empty() && file.after != kPipelineStart; }

// XLA dumps the start of a pipeline only if the user's pattern matches every pass.
bool HasEveryPass(const DumpedModule& dump) {
  const auto starts_a_pipeline = [](const File& file) { return file.after == kPipelineStart; };
  return !dump.from_xla || absl::c_any_of(dump.files, starts_a_pipeline);
}

bool StartsWithTheInput(const DumpedModule& dump) {
  const std::optional<DumpFileName> first = ParseDumpFileName(dump.files[0].path);
  if (!first) return false;
  return first->position == DumpFileName::kBeforeAllPasses ||
         (first->position == 0 && first->after == kPipelineStart);
}

std::vector<Unchecked> UncheckedIn(const DumpedModule& dump) {
  std::vector<Unchecked> unchecked;
  const auto add = [&](absl::string_view what, std::string reason) {
    unchecked.push_back({.what = std::string(what), .reason = std::move(reason)});
  };
  if (dump.from_xla) {
    add(kCodeGeneration, "a dump ends before machine code; `hlov repro` runs that");
  }
  if (!StartsWithTheInput(dump)) {
    add(kFirstSteps, "the dump starts at " + dump.files[0].path.filename().string());
  }
  if (!dump.is_finished) {
    const File& last = dump.files.back();
    std::string reason = "the dump has no final module";
    if (NamesItsPass(last)) absl::StrAppend(&reason, "; the last pass that ran is ", last.after);
    if (!last.before.empty()) absl::StrAppend(&reason, "; the next was to be ", last.before);
    add(kUnfinished, reason);
  }
  if (dump.plan.empty()) add(kBufferAssignmentStep, "the dump has no buffer plan");
  return unchecked;
}

// More must hold after these two, so each gets a step even if it changed nothing.
constexpr absl::string_view kAlwaysListed[] = {kLayoutAssignmentName, kCopyInsertionName};

// True if the pass ran between the two files, and neither was written after it.
bool RanUnseen(absl::string_view pass, const File& previous, const File& file) {
  if (file.after == pass || file.follows_a_gap) return false;
  if (IsInsidePass(previous)) return previous.after == pass;
  return previous.before == pass && !file.after.empty();
}

absl::StatusOr<Module> ParseDumpedModule(absl::string_view text, const File& file) {
  const std::string name = file.path.filename().string();
  // Without this, a file that ends between two computations would read as another module.
  if (absl::StartsWith(text, "HloModule") && !absl::StrContains(text, "ENTRY")) {
    return Invalid(name, " has no ENTRY computation, so it was cut short");
  }
  return ParseUnverifiedModule(text, name);
}

class TraceReader {
 public:
  explicit TraceReader(const DumpedModule& dump) : dump_(dump) {}

  // A first file that cannot be read is an error. A later one only ends the trace.
  absl::StatusOr<Trace> Read() && {
    trace_.from_xla = dump_.from_xla;
    trace_.unchecked = UncheckedIn(dump_);
    HLOV_RETURN_IF_ERROR(ReadInput());
    const absl::Status status = ReadStepsAndPlan();
    if (!status.ok()) trace_.unreadable = std::string(status.message());
    return std::move(trace_);
  }

 private:
  absl::Status ReadInput() {
    const File& file = dump_.files[0];
    HLOV_ASSIGN_OR_RETURN(latest_text_, ReadFile(file.path));
    HLOV_ASSIGN_OR_RETURN(Module module, ParseDumpedModule(latest_text_, file));
    HLOV_RETURN_IF_ERROR(Verify(module));
    module.is_for_xla_gpu = dump_.from_xla_gpu;
    latest_ = std::make_shared<Module>(std::move(module));
    trace_.input = latest_;
    return absl::OkStatus();
  }

  absl::Status ReadStepsAndPlan() {
    for (size_t number = 1; number < dump_.files.size(); ++number) {
      const File& previous = dump_.files[number - 1];
      const File& file = dump_.files[number];
      if (IsInsidePass(file)) continue;
      for (const absl::string_view pass : kAlwaysListed) {
        if (RanUnseen(pass, previous, file)) ListIfAbsent(pass);
      }
      HLOV_ASSIGN_OR_RETURN(std::string text, ReadFile(file.path));
      if (text != latest_text_) {
        HLOV_ASSIGN_OR_RETURN(Module module, ParseDumpedModule(text, file));
        module.is_for_xla_gpu = dump_.from_xla_gpu;
        std::string pass = NameOfChange(previous, file, module);
        latest_ = std::make_shared<Module>(std::move(module));
        latest_text_ = std::move(text);
        trace_.steps.push_back({.pass = std::move(pass), .module = latest_});
        // The trace ends with an ill-formed module, for a checker to blame.
        if (!Verify(*latest_).ok()) return absl::OkStatus();
      }
      if (absl::c_linear_search(kAlwaysListed, file.after)) ListIfAbsent(file.after);
    }
    // The plan is for the final module alone.
    if (dump_.plan.empty() || !dump_.is_finished) return absl::OkStatus();
    return ReadPlan();
  }

  absl::Status ReadPlan() {
    HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(dump_.plan));
    HLOV_ASSIGN_OR_RETURN(trace_.plan, ParsePlan(text, *latest_, dump_.plan.filename().string()));
    trace_.plan->may_be_cut_short = !absl::StrContains(text, "\nTotal bytes used");
    return absl::OkStatus();
  }

  // Names one pass only if no other can have changed the module since the previous file.
  std::string NameOfChange(const File& previous, const File& file, const Module& changed) const {
    const bool none_is_missing = HasEveryPass(dump_) && !file.follows_a_gap;
    if (NamesItsPass(file) && (none_is_missing || file.after == previous.before)) return file.after;
    // The partitioner ends with a list of passes of its own, whose start shows its work.
    if (none_is_missing && file.pipeline == "spmd-cleanup") return "spmd-partitioning";
    if (none_is_missing && changed.is_scheduled && !latest_->is_scheduled) return "scheduler";
    if (NamesItsPass(file)) return "the passes up to " + file.after;
    return "passes that were not dumped";
  }

  void ListIfAbsent(absl::string_view pass) {
    const auto is_that_pass = [&](const Trace::Step& step) { return step.pass == pass; };
    if (absl::c_any_of(trace_.steps, is_that_pass)) return;
    trace_.steps.push_back({.pass = std::string(pass), .module = latest_});
  }

  const DumpedModule& dump_;
  Trace trace_;
  std::shared_ptr<const Module> latest_;
  std::string latest_text_;
};

}  // namespace

absl::StatusOr<std::vector<DumpedModule>> ListDump(const std::filesystem::path& directory) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> paths,
                        ListFiles(directory, /*recursive=*/false));
  std::map<std::string, std::vector<NamedFile>> files_by_module;
  for (const std::filesystem::path& path : paths) {
    const std::optional<DumpFileName> name = ParseDumpFileName(path);
    if (name) files_by_module[name->module].push_back({.path = path, .name = *name});
  }
  std::vector<DumpedModule> dumps;
  for (auto& [module, files] : files_by_module) {
    DumpedModule dump = DumpOf(module, std::move(files));
    const bool has_first_module = !dump.files.empty() && !IsInsidePass(dump.files[0]);
    if (has_first_module) dumps.push_back(std::move(dump));
  }
  if (dumps.empty()) {
    return Invalid(directory.string(),
                   " holds no dump; XLA writes one with XLA_FLAGS='--xla_dump_to=FOLDER "
                   "--xla_dump_hlo_pass_re=.*'");
  }
  return dumps;
}

absl::StatusOr<Trace> ReadDump(const DumpedModule& dump) {
  HLOV_ASSIGN_OR_RETURN(Trace trace, TraceReader(dump).Read());
  SetObligationsByName(trace);
  return trace;
}

}  // namespace hlov
