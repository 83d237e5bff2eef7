#include "hlov/fuzz/reduce/reducer.h"

#include <absl/strings/match.h>

#include "hlov/core/base/files.h"
#include "hlov/core/base/run_program.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/campaign/worker.h"
#include "hlov/fuzz/reduce/carve.h"
#include "hlov/oracles/xla/xla_runner.h"

namespace hlov {
namespace {

// The instructions that may be edited, from the entry's root backward. Reducers and comparators are
// left alone: an edit there would make the result depend on an order that HLO leaves open.
std::vector<Instruction*> Sites(const Module& module) {
  std::vector<Instruction*> sites;
  std::vector<const Computation*> computations = {module.entry()};
  for (size_t next = 0; next < computations.size(); ++next) {
    const std::vector<Instruction*>& ops = computations[next]->instructions();
    sites.insert(sites.end(), ops.rbegin(), ops.rend());
    for (const Instruction* op : ops) {
      for (const Computation* callee : op->callees) {
        if (Family(op->opcode) == OpFamily::kControl &&
            !absl::c_linear_search(computations, callee))
          computations.push_back(callee);
      }
    }
  }
  return sites;
}

// Every accepted edit makes this smaller, so reducing ends.
std::tuple<int64_t, int64_t, int64_t, double> SizeOf(const Module& module) {
  int64_t weight = 0;
  int64_t detail = std::ssize(module.input_output_aliases) +
                   (module.declared_entry_layout ? 1 : 0) + std::ssize(module.source_tables);
  int64_t leaves = 0;
  double extent = 0;
  for (const auto& computation : module.computations()) {
    for (const Instruction* op : computation->instructions()) {
      weight += op->operands.empty()                                                  ? 2
                : op->Is(Opcode::kBroadcast) && op->operand(0)->Is(Opcode::kConstant) ? 1
                                                                                      : 3;
      leaves += op->shape.leaf_count();
      for (const Shape& leaf : op->shape.leaves())
        extent += absl::c_accumulate(leaf.dimensions(), 0.0);
      detail += std::ssize(op->control_predecessors) + std::ssize(op->attributes.entries()) +
                (op->shape != op->shape.WithRowMajorLayouts() ? 1 : 0);
    }
  }
  return {weight, leaves, detail, extent};
}

// Tries an edit of the trial, and keeps it if the failure stays.
using TrialEditor = absl::FunctionRef<bool(absl::FunctionRef<void(Trial&)>)>;

bool DropPasses(const Trial& current, TrialEditor keeps_failing) {
  bool dropped = false;
  for (auto i = std::ssize(current.passes) - 1; i >= 0; --i) {
    dropped |= keeps_failing([&](Trial& trial) { trial.passes.erase(trial.passes.begin() + i); });
  }
  for (auto i = std::ssize(current.xla_flags) - 1; i >= 0; --i) {
    dropped |=
        keeps_failing([&](Trial& trial) { trial.xla_flags.erase(trial.xla_flags.begin() + i); });
  }
  return dropped;
}

void SimplifyInputs(const Trial& current, TrialEditor keeps_failing) {
  for (size_t i = 0; i < current.inputs.size(); ++i) {
    // All zeros, all ones, or counting up.
    for (const auto& [first, step] : {std::pair(0, 0), {1, 0}, {1, 1}}) {
      Literal simple(current.inputs[i].shape());
      for (int64_t at = 0; at < simple.size(); ++at)
        simple.CopyElement(
            at, Literal::OfNumber(simple.type(), static_cast<double>((first + step * at) % 100)),
            0);
      if (keeps_failing([&](Trial& trial) { trial.inputs[i] = simple; })) break;
    }
  }
  keeps_failing([](Trial& trial) {
    trial.options = {.strict_float = trial.options.strict_float, .backend = trial.options.backend};
  });
}

// Naming the pass takes seconds in a whole model, so the tries only ask whether XLA is wrong. The
// finding stays as it was if the part that they find has another fault.
Finding Carved(Finding finding, const TrialOptions& options, const ReduceProgress& progress) {
  TrialOptions quick = options;
  quick.names_pass = false;
  Worker worker(quick);
  const auto trial_of = [&](const Specimen& specimen) {
    Trial trial = finding.trial;
    trial.module = ModuleText(specimen.module);
    trial.inputs = *specimen.inputs;
    return trial;
  };
  const std::string wanted =
      finding.failure.property == "crash" ? finding.failure.signature() : "xla-result";
  const auto still_fails = [&](const Specimen& specimen) {
    const absl::StatusOr<TrialResult> result = worker.Run(trial_of(specimen));
    const bool fails = result.ok() && result->failure && result->failure->signature() == wanted;
    if (fails && progress) progress({trial_of(specimen), *result->failure});
    return fails;
  };
  absl::StatusOr<Module> module = ParseModule(finding.trial.module);
  if (!module.ok()) return finding;
  Trial carved = trial_of(Carve({*std::move(module), finding.trial.inputs}, still_fails));
  const absl::StatusOr<TrialResult> result = Worker(options).Run(carved);
  if (!result.ok() || !result->failure) return finding;
  // A fault that could not be pinned on a pass in the whole model may be in its part.
  const bool is_same =
      result->failure->culprit == finding.failure.culprit || finding.failure.culprit == "xla";
  return is_same ? Finding{std::move(carved), *result->failure} : finding;
}

}  // namespace

Specimen Reduce(Specimen specimen, absl::FunctionRef<bool(const Specimen&)> still_fails) {
  absl::flat_hash_set<std::string> rejected;
  const auto attempt = [&](absl::FunctionRef<bool(Specimen&)> edit) {
    Specimen candidate{specimen.module.Clone(), specimen.inputs};
    if (!edit(candidate)) return false;
    Tidy(candidate);
    if (!Verify(candidate.module).ok() || SizeOf(candidate.module) >= SizeOf(specimen.module))
      return false;
    if (!rejected.insert(ModuleText(candidate.module)).second || !still_fails(candidate))
      return false;
    specimen = std::move(candidate);
    rejected.clear();
    return true;
  };
  attempt([](Specimen&) { return true; });
  for (bool shrunk = true; std::exchange(shrunk, false);) {
    for (const Shrink& shrink : AllShrinks()) {
      std::vector<Instruction*> sites = Sites(specimen.module);
      for (size_t site = 0; site < sites.size(); ++site) {
        for (int64_t way = 0; site < sites.size() && way < shrink.ways(*sites[site]); ++way) {
          if (!attempt([&](Specimen& copy) {
                return shrink.apply(copy, *Sites(copy.module)[site], way);
              }))
            continue;
          // Another instruction may have moved into this place.
          sites = Sites(specimen.module);
          shrunk = true;
          way = -1;
        }
      }
    }
  }
  return specimen;
}

absl::StatusOr<Finding> ReduceFinding(Finding finding, TrialOptions options,
                                      const ReduceProgress& progress) {
  if (finding.trial.target == FuzzTarget::kXla) HLOV_RETURN_IF_ERROR(XlaRunner().Start());
  // A header written by hand need not say what fails.
  if (finding.failure.culprit.empty()) {
    HLOV_ASSIGN_OR_RETURN(const TrialResult first, Worker(options).Run(finding.trial));
    if (!first.failure) {
      return Invalid("there is nothing to reduce: ",
                     first.skipped.value_or("the run shows no fault"));
    }
    finding.failure = *first.failure;
  }
  if (finding.trial.any_floats) finding = Carved(std::move(finding), options, progress);
  options.run_native_code = finding.blames_backend();
  // Each candidate that still hangs takes this long.
  const bool quick = finding.failure.property == "hang" && finding.trial.target != FuzzTarget::kXla;
  Worker worker(std::move(options), {.time = std::chrono::seconds(quick ? 3 : 15)});
  Finding smallest = finding;
  // From the first run, since a line of this build's source may have had another number before.
  std::optional<std::string> signature;
  const auto keeps_failing = [&](absl::FunctionRef<void(Trial&)> edit) {
    Trial trial = smallest.trial;
    edit(trial);
    const absl::StatusOr<TrialResult> result = worker.Run(trial);
    const bool same = result.ok() && result->failure &&
                      result->failure->cause() == finding.failure.cause() &&
                      (!signature || result->failure->signature() == *signature);
    if (same && result->inputs) trial.inputs = *result->inputs;
    if (same) smallest = {std::move(trial), *result->failure};
    if (same && progress) progress(smallest);
    if (same && !signature) signature = result->failure->signature();
    return same;
  };
  if (!keeps_failing([](Trial&) {})) {
    return Invalid("the finding no longer shows its fault (", finding.failure.property, " in ",
                   finding.failure.culprit, ")");
  }
  // Fewer passes make every later try quicker, and a smaller module needs fewer passes.
  do {
    HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(smallest.trial.module));
    DropPasses(smallest.trial, keeps_failing);
    Reduce({std::move(module), smallest.trial.inputs}, [&](const Specimen& specimen) {
      return keeps_failing([&](Trial& trial) {
        std::tie(trial.module, trial.inputs) =
            std::pair(ModuleText(specimen.module), specimen.inputs.value_or(Leaves{}));
      });
    });
  } while (DropPasses(smallest.trial, keeps_failing));
  SimplifyInputs(smallest.trial, keeps_failing);
  return smallest;
}

absl::StatusOr<Module> ReduceAgainstCommand(Module module, const std::string& file_name,
                                            const std::string& command,
                                            const ReduceProgress& progress) {
  std::error_code error;
  HLOV_ASSIGN_OR_RETURN(const auto folder, MakeTemporaryFolder());
  const std::filesystem::path candidate = *folder / file_name;
  // A program named from the caller's folder must still be found from the new one.
  const std::filesystem::path program = command.substr(0, command.find(' '));
  const bool local = program.is_relative() && std::filesystem::is_regular_file(program, error);
  const bool names_candidate =
      absl::StrContains(command, "$1") || absl::StrContains(command, file_name);
  const std::string script =
      absl::StrCat(local ? "\"$0\"/" : "", command, names_candidate ? "" : " \"$1\"");

  absl::Status status;
  std::chrono::milliseconds time_limit(0);
  const auto start = std::chrono::steady_clock::now();
  const auto fails = [&](const Specimen& specimen) {
    status.Update(WriteFile(candidate, ModuleText(specimen.module)));
    // Paths travel as arguments, so the shell never reads them as code.
    const absl::StatusOr<ProgramOutput> test =
        RunProgram({"/bin/sh", "-c", script, std::filesystem::current_path(error), candidate}, "",
                   *folder, time_limit);
    status.Update(test.status());
    const bool still_fails = status.ok() && test->code == 0;
    if (still_fails && progress) progress({{.module = ModuleText(specimen.module)}});
    return still_fails;
  };
  Specimen specimen{std::move(module), std::nullopt};
  if (fails(specimen)) {
    constexpr int kTimesAsLong = 10;
    constexpr std::chrono::seconds kLeastTime(10);
    const auto taken = std::chrono::duration_cast<std::chrono::milliseconds>(
        std::chrono::steady_clock::now() - start);
    time_limit = kLeastTime + kTimesAsLong * taken;
    specimen = Reduce(std::move(specimen), fails);
  } else {
    status.Update(Invalid(
        "the command does not exit 0 for the module as given, so there is nothing to reduce"));
  }
  HLOV_RETURN_IF_ERROR(status);
  return std::move(specimen.module);
}

}  // namespace hlov
