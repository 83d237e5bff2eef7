#include "hlov/proofs/buffers/buffers.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "hlov/core/ir/builder.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/memory/lazy_memory.h"
#include "hlov/oracles/memory/memory_interpreter.h"
#include "hlov/proofs/buffers/interference.h"
#include "hlov/proofs/samples.h"

namespace hlov {
namespace {

constexpr int kMaxFailedRuns = 3;

// Runs the definition and then the writer, each after nothing but what it has to follow.
std::vector<Instruction*> OrderFor(const Hazard& hazard) {
  std::vector<Instruction*> order = hazard.writer->parent->instructions();
  for (const Instruction* goal : {hazard.writer, hazard.definition}) {
    if (!goal) continue;
    std::vector<bool> needed(order.size());
    needed[goal->index] = true;
    for (int index = goal->index; index >= 0; --index) {
      const Instruction& op = *goal->parent->instructions()[index];
      for (const InstructionList* inputs : {&op.operands, &op.control_predecessors}) {
        for (const Instruction* input : *inputs)
          needed[input->index] = needed[input->index] || needed[index];
      }
    }
    absl::c_stable_partition(order, [&](const Instruction* op) { return needed[op->index]; });
  }
  return order;
}

std::string OrderText(const std::vector<Instruction*>& order, const Hazard& hazard) {
  constexpr ptrdiff_t kMaxShown = 12;
  const auto last = absl::c_find(order, hazard.writer) + 1;
  const auto first = last - std::min(kMaxShown, last - order.begin());
  return absl::StrCat("\nwhen ", hazard.writer->parent->name(), " starts in the order ",
                      first == order.begin() ? "" : "..., ",
                      absl::StrJoin(first, last, ", ", [](std::string* out, const Instruction* op) {
                        *out += op->name;
                      }));
}

// What the static argument assumes of a module, beyond its being verified.
std::string WhyOutOfScope(const Module& module) {
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->Is(Opcode::kOpaque))
        return absl::StrCat("hlov does not know how ", Describe(*op), " uses buffers");
      if (!op->shape.is_plain())
        return absl::StrCat("hlov does not know the bytes of ", op->shape.ToString());
      for (const Overwrite& overwrite : Overwrites(*op)) {
        if (overwrite.is_nested)
          return absl::StrCat("hlov does not follow the elements of the nested update in ",
                              Describe(*op));
        if (overwrite.update && !SameElementOrder(overwrite.update->operand_shape(0),
                                                  overwrite.update->shape.leaf(0))) {
          return absl::StrCat(Describe(*overwrite.update),
                              " changes the layout of what it updates in place");
        }
      }
    }
  }
  return std::string(VerifyLayouts(module).message());
}

// A module that gives each operand of the fusion a fresh buffer, which is the most that copies can
// do.
Module Isolated(const Module& module, const Instruction& fusion) {
  Module alone("fusion_alone");
  absl::flat_hash_map<const Computation*, Computation*> copies;
  const std::function<Computation*(const Computation&)> import = [&](const Computation& original) {
    if (copies.contains(&original)) return copies[&original];
    Computation* copy = alone.CloneComputation(original);
    for (Instruction* op : copy->instructions()) {
      for (Computation*& callee : op->callees) callee = import(*callee);
    }
    return copies[&original] = copy;
  };
  Instruction moved = fusion;
  moved.callees = {import(*fusion.callee())};
  moved.control_predecessors.clear();
  alone.source_name = module.source_name;
  alone.source_tables = module.source_tables;
  alone.ReserveName(fusion.name);
  Builder builder(*alone.AddComputation("main"));
  for (Instruction*& operand : moved.operands) {
    Instruction* parameter = builder.Parameter(operand->shape);
    InstructionList leaves;
    for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf)
      leaves.push_back(builder.Op(Opcode::kCopy, {builder.Leaf(parameter, leaf)}));
    operand = builder.Assemble(operand->shape, leaves);
  }
  builder.computation().set_root(builder.computation().AddNamed(std::move(moved)));
  alone.set_entry(&builder.computation());
  alone.is_scheduled = true;
  return alone;
}

std::vector<const Instruction*> UpdatingFusions(const Module& module) {
  std::vector<const Instruction*> fusions;
  for (const Computation* computation : ComputationsRunInMemory(module)) {
    absl::c_copy_if(
        computation->instructions(), std::back_inserter(fusions),
        [](const Instruction* op) { return op->Is(Opcode::kFusion) && !Overwrites(*op).empty(); });
  }
  return fusions;
}

std::vector<const Instruction*> NewUpdatingFusions(const Module& before, const Module& after) {
  absl::flat_hash_set<std::pair<absl::string_view, int>> old;
  for (const Instruction* fusion : UpdatingFusions(before))
    old.emplace(fusion->callee()->name(), fusion->callee()->size());
  std::vector<const Instruction*> fusions = UpdatingFusions(after);
  std::erase_if(fusions, [&](const Instruction* fusion) {
    return old.contains({fusion->callee()->name(), fusion->callee()->size()});
  });
  return fusions;
}

// Arguments that give the start indices of the solver's model: each exactly if it is an argument,
// and otherwise by way of all the integer scalars.
std::vector<Arguments> ArgumentsFromModel(const Module& module, const PossibleConflict& conflict,
                                          const Arguments& drawn) {
  if (conflict.starts.empty()) return {};
  std::vector<Arguments> list(1 + conflict.starts.size(), drawn);
  int argument = 0;
  for (Instruction* parameter : module.entry()->parameters()) {
    for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf, ++argument) {
      const Shape& shape = parameter->shape.leaf(leaf);
      if (shape.element_count() != 1 || !IsInteger(shape.type())) continue;
      for (size_t i = 0; i < conflict.starts.size(); ++i) {
        const auto [start, value] = conflict.starts[i];
        const LazyElement element = ElementOf(Literal::OfInt(shape.type(), value), 0);
        const Position origin = Origin({start->parent->instructions()[start->index], 0});
        if (origin == Position{parameter, leaf})
          list[0].SetElement(argument, IntList(shape.rank()), element);
        list[1 + i].SetElement(argument, IntList(shape.rank()), element);
      }
    }
  }
  return list;
}

// Looks for a run that shows the hazard, or, if there is none, one that contradicts the proof.
class HazardSearch {
 public:
  HazardSearch(const Module& module, const BufferPlan* plan, const std::optional<Hazard>& hazard,
               const CheckOptions& options)
      : module_(module), plan_(plan), hazard_(hazard), options_(options) {
    if (hazard && hazard->writer && !module.is_scheduled) forced_order_ = OrderFor(*hazard);
  }

  Judgement Run(Samples& samples) {
    const int runs = hazard_ ? options_.runs : options_.runs_when_proved;
    for (int i = 0; i < runs && i - agreed_ < kMaxFailedRuns && !refutation_; ++i)
      RunInBytes(samples, i);
    if (hazard_ && runs > 0 && !refutation_) RunLazily();
    if (refutation_) return *std::move(refutation_);
    return hazard_ ? WithoutProof(agreed_, hazard_->what, obstacle_) : Proved();
  }

 private:
  bool IsShuffled(int run) const {
    return !module_.is_scheduled && forced_order_.empty() && (run > 0 || !hazard_);
  }

  InstructionOrder OrderOfRun(int run) const {
    if (IsShuffled(run)) return RandomOrders(options_.seed + run);
    return [this](const Computation& computation) {
      const bool is_forced = !forced_order_.empty() && &computation == hazard_->writer->parent;
      return is_forced ? forced_order_ : computation.instructions();
    };
  }

  void Refute(std::string fault, int run, const Arguments& arguments) {
    if (hazard_ && hazard_->site)
      absl::StrAppend(&fault, "\nthe writer is ", Describe(*hazard_->site));
    if (!forced_order_.empty()) fault += OrderText(forced_order_, *hazard_);
    if (IsShuffled(run))
      absl::StrAppend(&fault, "\nin the random order of seed ", options_.seed + run);
    refutation_ = {Verdict::kRefuted, fault + InputsText(arguments), arguments,
                   /*contradicts_proof=*/!hazard_};
  }

  void RunInBytes(Samples& samples, int number) {
    const absl::StatusOr<Observation>& expected = samples.Observed(module_, number);
    obstacle_ = expected.status();
    if (!expected.ok()) return;
    const Leaves input = *samples.Input(number);
    RecordingHost host;
    const absl::StatusOr<MemoryRun> run =
        RunInMemory(module_, input, {{&host, 2 * options_.max_steps}, plan_, OrderOfRun(number)});
    obstacle_ = run.status();
    if (!run.ok()) return;
    std::string fault = run->fault.value_or("");
    if (fault.empty() && !expected->unspecified)
      fault = FindDifference(*expected, {run->results, host.events()}).value_or("");
    if (fault.empty()) {
      ++agreed_;
    } else {
      Refute(std::move(fault), number, Arguments(input));
    }
  }

  void RunLazily() {
    NotableValues notable;
    notable.AddFrom(module_);
    const auto drawn = [&](int run) {
      return Arguments(module_, DistributionOfRun(run, /*may_round=*/true), options_.seed + run,
                       notable);
    };
    std::vector<Arguments> list = ArgumentsFromModel(module_, hazard_->conflict, drawn(0));
    if (options_.first_input) list.insert(list.begin(), Arguments(*options_.first_input));
    const bool has_run_in_bytes = agreed_ > 0;
    for (int run = 0; run < options_.runs && !has_run_in_bytes; ++run) list.push_back(drawn(run));
    int failed = 0;
    for (int run = 0; run < std::ssize(list) && failed < kMaxFailedRuns && !refutation_; ++run) {
      const absl::StatusOr<std::optional<std::string>> fault = FindMemoryFaultLazily(
          module_, list[run],
          {plan_, OrderOfRun(run), options_.max_steps, hazard_->conflict.reader});
      if (!fault.ok()) {
        obstacle_ = fault.status();
        ++failed;
      } else if (*fault) {
        Refute(**fault, run, list[run]);
      } else {
        ++agreed_;
      }
    }
  }

  const Module& module_;
  const BufferPlan* plan_;
  const std::optional<Hazard>& hazard_;
  const CheckOptions& options_;
  std::vector<Instruction*> forced_order_;
  int agreed_ = 0;
  absl::Status obstacle_;
  std::optional<Judgement> refutation_;
};

}  // namespace

bool HasNewUpdatingFusion(const Module& before, const Module& after) {
  return !NewUpdatingFusions(before, after).empty();
}

Judgement CheckFusionsInPlace(const Module& before, const Module& after,
                              const CheckOptions& options) {
  CheckOptions own = options;
  own.first_input.reset();
  // One instruction is cheap to run, and its fault may need just the right start indices.
  constexpr int kLeastRuns = 100;
  if (own.runs > 0) own.runs = std::max(own.runs, kLeastRuns);
  const auto judge = [&](const Module& module, const Instruction* fusion) {
    return CheckBuffers(Isolated(module, *fusion), nullptr, own);
  };
  Judgement weakest = Proved();
  for (const Instruction* fusion : NewUpdatingFusions(before, after)) {
    Judgement judgement = judge(after, fusion);
    absl::StrReplaceAll({{"\nwith the inputs", "\nwith the operands"}}, &judgement.reason);
    if (judgement.verdict > weakest.verdict) weakest = std::move(judgement);
  }
  if (weakest.verdict == Verdict::kProved) return weakest;
  // One that was given so is for copy insertion to repair, and may only have been renamed here.
  for (const Instruction* fusion : UpdatingFusions(before)) {
    if (judge(before, fusion).verdict == Verdict::kProved) continue;
    return {Verdict::kUnknown,
            absl::StrCat("the module already had a fusion that is unsafe alone, ",
                         Describe(*fusion), ", so the step cannot be blamed")};
  }
  return weakest;
}

Judgement CheckBuffers(const Module& module, const BufferPlan* plan, const CheckOptions& options) {
  Samples samples(module, options);
  return CheckBuffers(module, plan, options, samples);
}

Judgement CheckBuffers(const Module& module, const BufferPlan* plan, const CheckOptions& options,
                       Samples& samples) {
  std::optional<Hazard> hazard;
  if (std::string why = WhyOutOfScope(module); !why.empty()) {
    hazard = {std::move(why)};
  } else if (const MemoryMap memory(module, plan); memory.fault()) {
    if (plan && plan->may_be_cut_short && memory.fault()->is_missing_slice)
      return {Verdict::kUnknown,
              memory.fault()->message + ", and its file may have been cut short"};
    // The memory interpreter stops at this before it runs anything, on any input.
    return {Verdict::kRefuted, memory.fault()->message, Arguments(module, {}, options.seed, {})};
  } else {
    hazard = FindHazard(module, memory, options);
  }
  return HazardSearch(module, plan, hazard, options).Run(samples);
}

}  // namespace hlov
