#include "hlov/proofs/buffers/hazard_replay.h"

#include <absl/strings/str_join.h>

#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/memory/lazy_memory.h"
#include "hlov/oracles/memory/memory_interpreter.h"
#include "hlov/proofs/replay.h"

namespace hlov {
namespace {

// About a line of names.
constexpr ptrdiff_t kMaxInstructionsShown = 12;
// A run in memory also moves the bytes, so it gets this many times the interpreter's limit.
constexpr int64_t kMemoryStepsFactor = 2;

// Moves `goal`, and all that it has to follow, to the front of `order`.
void MoveToFront(const Instruction& goal, std::vector<Instruction*>& order) {
  std::vector<bool> is_needed(order.size());
  is_needed[goal.index] = true;
  for (int index = goal.index; index >= 0; --index) {
    if (!is_needed[index]) continue;
    const Instruction& op = *goal.parent->instructions()[index];
    for (const Instruction* operand : op.operands) is_needed[operand->index] = true;
    for (const Instruction* earlier : op.control_predecessors) is_needed[earlier->index] = true;
  }
  absl::c_stable_partition(order, [&](const Instruction* op) { return is_needed[op->index]; });
}

// Runs the definition and then the writer, each after nothing but what it has to follow.
std::vector<Instruction*> OrderThatShows(const Hazard& hazard) {
  std::vector<Instruction*> order = hazard.writer->parent->instructions();
  MoveToFront(*hazard.writer, order);
  if (hazard.definition) MoveToFront(*hazard.definition, order);
  return order;
}

std::string OrderText(const std::vector<Instruction*>& order, const Instruction& writer) {
  const auto end = absl::c_find(order, &writer) + 1;
  const auto first = end - std::min(kMaxInstructionsShown, end - order.begin());
  const auto append_name = [](std::string* out, const Instruction* op) { *out += op->name; };
  return absl::StrCat("\nwhen ", writer.parent->name(), " starts in the order ",
                      first == order.begin() ? "" : "..., ",
                      absl::StrJoin(first, end, ", ", append_name));
}

// Arguments that may give the start indices of the solver's model. The first set has each start
// index that is itself an argument. In case one is computed, each further set has one of the
// model's values in all the integer scalars.
std::vector<Arguments> ArgumentsFromModel(const Module& module, const PossibleConflict& conflict,
                                          const Arguments& drawn) {
  if (conflict.starts.empty()) return {};
  std::vector<Position> leaves;
  for (Instruction* parameter : module.entry()->parameters()) {
    for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf)
      leaves.push_back({parameter, leaf});
  }

  std::vector<Arguments> list(1 + conflict.starts.size(), drawn);
  for (int argument = 0; argument < std::ssize(leaves); ++argument) {
    const Shape& shape = leaves[argument].shape();
    if (shape.element_count() != 1 || !IsInteger(shape.type())) continue;
    const IntList only_index(shape.rank());
    for (size_t i = 0; i < conflict.starts.size(); ++i) {
      const auto [start, value] = conflict.starts[i];
      const LazyElement element = ElementOf(Literal::OfInt(shape.type(), value), 0);
      const Position origin = Origin({start->parent->instructions()[start->index], 0});
      if (origin == leaves[argument]) list[0].SetElement(argument, only_index, element);
      list[1 + i].SetElement(argument, only_index, element);
    }
  }
  return list;
}

class MemoryReplay {
 public:
  // `hazard` is null for a module that was proved safe.
  MemoryReplay(const Hazard* hazard, const MemoryUnderTest& subject, const CheckOptions& options)
      : hazard_(hazard), subject_(subject), module_(subject.module), options_(options) {
    if (hazard && hazard->writer && !module_.is_scheduled) forced_order_ = OrderThatShows(*hazard);
  }

  // Holds all of every buffer, and compares the results with the interpreter's too.
  RunSeries RunInBytes(int runs) const {
    RunSeries series;
    series.Run(runs, [&](int run) -> absl::StatusOr<RunOutcome> {
      const absl::StatusOr<Observation>& expected = subject_.samples.Observed(module_, run);
      HLOV_RETURN_IF_ERROR(expected.status());
      const Leaves input = *subject_.samples.Input(run);
      RecordingHost host;
      const MemoryRunOptions run_options{
          .interpreter = {.host = &host, .max_steps = kMemoryStepsFactor * options_.max_steps},
          .plan = subject_.plan,
          .order = OrderOfRun(run)};
      HLOV_ASSIGN_OR_RETURN(const MemoryRun actual, RunInMemory(module_, input, run_options));
      std::optional<std::string> fault = actual.fault;
      if (!fault && !expected->unspecified)
        fault = FindDifference(*expected, {actual.results, host.events()});
      return fault ? Showed(*fault, run, Arguments(input)) : RunOutcome::Agreed();
    });
    return series;
  }

  // Keeps intervals in place of bytes, so it works at any size. It tries the caller's input and the
  // solver's model, and then `drawn_runs` more.
  RunSeries RunLazily(int drawn_runs) const {
    NotableValues notable;
    notable.AddFrom(module_);
    const auto draw = [&](int run) {
      return Arguments(module_, DistributionOfRun(run, /*may_round=*/true), options_.seed + run,
                       notable);
    };
    std::vector<Arguments> list = ArgumentsFromModel(module_, hazard_->conflict, draw(0));
    if (options_.first_input) list.insert(list.begin(), Arguments(*options_.first_input));
    for (int run = 0; run < drawn_runs; ++run) list.push_back(draw(run));

    RunSeries series;
    series.Run(std::ssize(list), [&](int run) -> absl::StatusOr<RunOutcome> {
      HLOV_ASSIGN_OR_RETURN(const std::optional<std::string> fault,
                            FindMemoryFaultLazily(module_, list[run],
                                                  {.plan = subject_.plan,
                                                   .order = OrderOfRun(run),
                                                   .max_steps = options_.max_steps,
                                                   .iteration = hazard_->conflict.reader}));
      return fault ? Showed(*fault, run, list[run]) : RunOutcome::Agreed();
    });
    return series;
  }

 private:
  // A hazard that needs no special order is first tried in the listed one.
  bool HasRandomOrder(int run) const {
    if (module_.is_scheduled || forced_order_) return false;
    return run > 0 || !hazard_;
  }

  InstructionOrder OrderOfRun(int run) const {
    if (HasRandomOrder(run)) return RandomOrders(options_.seed + run);
    return [this](const Computation& computation) {
      const bool is_forced = forced_order_ && &computation == hazard_->writer->parent;
      return is_forced ? *forced_order_ : computation.instructions();
    };
  }

  RunOutcome Showed(absl::string_view fault, int run, const Arguments& arguments) const {
    std::string description(fault);
    if (hazard_ && hazard_->site)
      absl::StrAppend(&description, "\nthe writer is ", Describe(*hazard_->site));
    if (forced_order_) description += OrderText(*forced_order_, *hazard_->writer);
    if (HasRandomOrder(run))
      absl::StrAppend(&description, "\nin the random order of seed ", options_.seed + run);
    description += InputsText(arguments, subject_.inputs_noun);
    return RunOutcome::Showed({.description = std::move(description), .witness = arguments});
  }

  const Hazard* hazard_;
  const MemoryUnderTest& subject_;
  const Module& module_;
  const CheckOptions& options_;
  // For the writer's computation.
  std::optional<std::vector<Instruction*>> forced_order_;
};

}  // namespace

Judgement ReplayHazard(const Hazard& hazard, const MemoryUnderTest& subject,
                       const CheckOptions& options) {
  if (options.runs <= 0) return WithoutProof(/*agreed=*/0, hazard.description, absl::OkStatus());
  const MemoryReplay replay(&hazard, subject, options);
  const RunSeries in_bytes = replay.RunInBytes(options.runs);
  if (in_bytes.refutation()) return Refuted(*in_bytes.refutation());

  const RunSeries lazily = replay.RunLazily(in_bytes.agreed() > 0 ? 0 : options.runs);
  if (lazily.refutation()) return Refuted(*lazily.refutation());
  // If no run agreed, lazy ones were tried, and their obstacle is not merely the module's size.
  return WithoutProof(in_bytes.agreed() + lazily.agreed(), hazard.description, lazily.obstacle());
}

Judgement DoubleCheckSafety(const MemoryUnderTest& subject, const CheckOptions& options) {
  const MemoryReplay replay(/*hazard=*/nullptr, subject, options);
  const RunSeries series = replay.RunInBytes(options.runs_when_proved);
  if (!series.refutation()) return Proved();
  Judgement judgement = Refuted(*series.refutation());
  judgement.contradicts_proof = true;
  return judgement;
}

}  // namespace hlov
