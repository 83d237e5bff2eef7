#include "hlov/proofs/buffers.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "hlov/core/ir/builder.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/memory_interpreter.h"
#include "hlov/proofs/interference.h"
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
  for (const Computation* computation : SequencedComputations(module)) {
    absl::c_copy_if(
        computation->instructions(), std::back_inserter(fusions),
        [](const Instruction* op) { return op->Is(Opcode::kFusion) && !Overwrites(*op).empty(); });
  }
  return fusions;
}

}  // namespace

std::optional<Judgement> CheckFusionsInPlace(const Module& before, const Module& after,
                                             const CheckOptions& options) {
  CheckOptions own = options;
  own.first_input.reset();
  // One instruction is cheap to run, and its fault may need just the right start indices.
  constexpr int kLeastRuns = 100;
  if (own.runs > 0) own.runs = std::max(own.runs, kLeastRuns);
  const auto judge = [&](const Module& module, const Instruction* fusion) {
    return CheckBuffers(Isolated(module, *fusion), nullptr, own);
  };
  absl::flat_hash_set<std::pair<absl::string_view, int>> old;
  for (const Instruction* fusion : UpdatingFusions(before))
    old.emplace(fusion->callee()->name(), fusion->callee()->size());
  std::optional<Judgement> weakest;
  for (const Instruction* fusion : UpdatingFusions(after)) {
    if (old.contains({fusion->callee()->name(), fusion->callee()->size()})) continue;
    Judgement judgement = judge(after, fusion);
    // These are the fusion's operands, not the module's arguments.
    judgement.witness.reset();
    absl::StrReplaceAll({{"\nwith the inputs", "\nwith the operands"}}, &judgement.reason);
    if (!weakest || judgement.verdict > weakest->verdict) weakest = std::move(judgement);
  }
  // One that was given so is for copy insertion to repair, and may only have been renamed here.
  if (weakest && weakest->verdict != Verdict::kProved &&
      absl::c_any_of(UpdatingFusions(before), [&](const Instruction* fusion) {
        return judge(before, fusion).verdict != Verdict::kProved;
      })) {
    return std::nullopt;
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
  } else if (const MemoryMap memory(module, plan); !memory.fault().empty()) {
    // The memory interpreter stops at this before it runs anything, on any input.
    const absl::StatusOr<Leaves> input = samples.Input(0);
    return {Verdict::kRefuted, memory.fault(), input.ok() ? std::optional(*input) : std::nullopt};
  } else {
    hazard = FindHazard(module, memory, options);
  }

  const bool forced = hazard && hazard->writer && !module.is_scheduled;
  const std::vector<Instruction*> forced_order =
      forced ? OrderFor(*hazard) : std::vector<Instruction*>{};
  int agreed = 0;
  absl::Status obstacle;
  for (int i = 0;
       i < (hazard ? options.runs : options.runs_when_proved) && i - agreed < kMaxFailedRuns; ++i) {
    const absl::StatusOr<Observation>& expected = samples.Observed(module, i);
    if (obstacle = expected.status(); !obstacle.ok()) continue;
    const Leaves input = *samples.Input(i);
    RecordingHost host;
    MemoryRunOptions run_options{{&host, 2 * options.max_steps}, plan};
    const bool shuffled = !module.is_scheduled && !forced && (i > 0 || !hazard);
    if (shuffled) run_options.order = RandomOrders(options.seed + i);
    if (forced) {
      run_options.order = [&](const Computation& computation) {
        return &computation == hazard->writer->parent ? forced_order : computation.instructions();
      };
    }
    const absl::StatusOr<MemoryRun> run = RunInMemory(module, input, run_options);
    if (obstacle = run.status(); !obstacle.ok()) continue;
    std::string fault = run->fault;
    if (fault.empty() && expected->unspecified.empty())
      fault = FindDifference(*expected, {run->results, host.events()}).value_or("");
    if (fault.empty()) {
      ++agreed;
      continue;
    }
    if (hazard && hazard->site)
      absl::StrAppend(&fault, "\nthe writer is ", Describe(*hazard->site));
    if (forced) fault += OrderText(forced_order, *hazard);
    if (shuffled) absl::StrAppend(&fault, "\nin the random order of seed ", options.seed + i);
    return {Verdict::kRefuted, fault + InputsText(input), input, /*contradicts_proof=*/!hazard};
  }
  return hazard ? WithoutProof(agreed, hazard->what, obstacle) : Judgement{};
}

}  // namespace hlov
