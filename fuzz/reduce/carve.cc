#include "hlov/fuzz/reduce/carve.h"

#include "hlov/compiler/compile.h"
#include "hlov/fuzz/trial/compiler_runner.h"
#include "hlov/oracles/compare/probed_module.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// The small edits are quick enough for a module of this size.
constexpr int64_t kSmallEnough = 30;

// By index: true for what depends on no argument. Such values stay, since passes look at constants.
std::vector<bool> ConstantInstructions(const Computation& computation) {
  std::vector<bool> is_constant;
  for (const Instruction* op : computation.instructions()) {
    const auto is_operand_constant = [&](const Instruction* operand) {
      return is_constant[operand->index];
    };
    is_constant.push_back(!op->Is(Opcode::kParameter) &&
                          absl::c_all_of(op->operands, is_operand_constant));
  }
  return is_constant;
}

// The values that are computed before `cut`, and used from there on.
InstructionList ValuesLiveAcross(const Computation& entry, int cut) {
  const Users users(entry);
  const std::vector<bool> is_constant = ConstantInstructions(entry);
  InstructionList values;
  for (Instruction* op : absl::MakeConstSpan(entry.instructions()).first(cut)) {
    const auto is_later = [&](const Instruction* user) { return user->index >= cut; };
    const bool is_trivial =
        op->Is(Opcode::kParameter) || (is_constant[op->index] && op->callees.empty());
    if (!is_trivial && absl::c_any_of(users[op], is_later)) values.push_back(op);
  }
  return values;
}

InstructionList ArraysOf(Builder& builder, const InstructionList& values) {
  InstructionList arrays;
  for (Instruction* value : values) {
    for (int leaf = 0; leaf < value->shape.leaf_count(); ++leaf) {
      if (value->shape.leaf(leaf).is_array()) arrays.push_back(builder.Leaf(value, leaf));
    }
  }
  return arrays;
}

// Drops what the header says about the old parameters and result.
void ForgetSignature(Module& module) {
  module.declared_entry_layout.reset();
  module.attributes = {};
}

void SetOutputs(Module& module, const InstructionList& values) {
  Builder builder(*module.entry());
  module.entry()->set_root(builder.Tuple(ArraysOf(builder, values)));
  module.input_output_aliases.clear();
  ForgetSignature(module);
}

bool KeepPrefix(Specimen& specimen, int end) {
  const InstructionList values = ValuesLiveAcross(*specimen.module.entry(), end);
  SetOutputs(specimen.module, values);
  return !values.empty();
}

// What those values of the entry hold in a run on the specimen's inputs.
std::optional<Leaves> CaptureValues(const Specimen& specimen, const InstructionList& values) {
  Probe probe;
  for (Instruction* value : values) probe.values.push_back({{}, {value, 0}});
  const absl::StatusOr<ProbedModule> probed =
      ProbedModule::Create(specimen.module, {probe}, CompilerRunner());
  if (!probed.ok()) return std::nullopt;
  Leaves captured;
  const auto capture = [&](int, const Leaves& arrays) { captured = arrays; };
  if (!probed->Run(specimen.inputs.value(), capture).ok()) return std::nullopt;
  return captured;
}

bool KeepSuffix(Specimen& specimen, int first) {
  Module& module = specimen.module;
  Computation& entry = *module.entry();
  const std::vector<bool> is_constant = ConstantInstructions(entry);
  InstructionList values;
  for (Instruction* value : ValuesLiveAcross(entry, first)) {
    if (value->shape.is_array() && !is_constant[value->index]) values.push_back(value);
  }
  if (values.empty()) return false;
  const std::optional<Leaves> captured = CaptureValues(specimen, values);
  if (!captured) return false;

  absl::flat_hash_map<const Instruction*, Instruction*> parameters;
  for (Instruction* value : values)
    parameters[value] = Builder(entry).Parameter(value->shape.WithRowMajorLayouts(), "argument");
  absl::c_copy(*captured, std::back_inserter(specimen.inputs.value()));
  ForgetSignature(module);
  for (Instruction* op : entry.instructions()) {
    for (Instruction*& operand : op->operands) {
      if (parameters.contains(operand)) operand = parameters[operand];
    }
  }
  return entry.Sort();
}

// Of the values that leave a prefix, the last is the likeliest to be the wrong one.
bool KeepLastOutput(Specimen& specimen) {
  const Instruction& root = *specimen.module.entry()->root();
  if (!root.Is(Opcode::kTuple) || root.operand_count() < 2) return false;
  Instruction* last = root.operands.back();
  SetOutputs(specimen.module, {last->Is(Opcode::kGetTupleElement) ? last->operand(0) : last});
  return true;
}

bool InlineCalls(Module& module) {
  const std::vector<std::string> names = {"call-inliner", "tuple-simplifier", "flatten-call-graph"};
  const absl::StatusOr<Pipeline> pipeline = PipelineOf(names);
  return RunPasses(pipeline->passes, module).ok();
}

void DropSourceLines(Module& module) {
  module.source_tables.clear();
  for (const auto& computation : module.computations()) {
    for (Instruction* op : computation->instructions()) op->attributes.Erase(attr::kMetadata.name);
  }
}

// Of the entry, by the size of its body. Null if there is none.
Instruction* LargestLoop(const Module& module) {
  Instruction* largest = nullptr;
  for (Instruction* op : module.entry()->instructions()) {
    if (!op->Is(Opcode::kWhile)) continue;
    if (largest == nullptr || op->body()->size() > largest->body()->size()) largest = op;
  }
  return largest;
}

bool ReplaceLoopByOneTrip(Specimen& specimen) {
  Instruction* loop = LargestLoop(specimen.module);
  Rewrite(*loop->parent, [&](Instruction& op, Builder& builder) {
    return &op == loop ? Inline(builder, *op.body(), op.operands) : nullptr;
  });
  return InlineCalls(specimen.module);
}

// What computed the slot is then dead. The loop's whole state becomes the output, so that a wrong
// number of trips still shows in the counter.
bool PassSlotThrough(Specimen& specimen, int64_t slot) {
  Instruction* loop = LargestLoop(specimen.module);
  if (loop == nullptr) return false;
  Computation& body = *loop->body();
  if (!body.root()->Is(Opcode::kTuple) || slot >= body.root()->operand_count()) return false;
  body.root()->operands[slot] = Builder(body).Element(body.parameter(0), slot);
  SetOutputs(specimen.module, {loop});
  return body.Sort();
}

class Carver {
 public:
  Carver(Specimen specimen, FailureTest still_fails)
      : specimen_(std::move(specimen)), still_fails_(still_fails) {}

  Specimen Run() {
    Try([](Specimen& copy) {
      DropSourceLines(copy.module);
      return InlineCalls(copy.module);
    });
    while (IsLarge()) {
      const int64_t size_before = specimen_.module.instruction_count();
      Bisect(/*failing=*/specimen_.module.entry()->size(), /*passing=*/0, KeepPrefix);
      Try(KeepLastOutput);
      Bisect(/*failing=*/0, /*passing=*/specimen_.module.entry()->size() - 1, KeepSuffix);
      if (IsLarge()) ShrinkLargestLoop();
      if (specimen_.module.instruction_count() >= size_before) break;
    }
    return std::move(specimen_);
  }

 private:
  bool IsLarge() const { return specimen_.module.instruction_count() > kSmallEnough; }

  bool Try(SpecimenEdit edit) { return KeepIfFailing(EditedCopy(specimen_, edit)); }

  bool KeepIfFailing(std::optional<Specimen> candidate) {
    if (!candidate || !still_fails_(*candidate)) return false;
    specimen_ = *std::move(candidate);
    return true;
  }

  // The edit is known to keep the failure at `failing`, and taken to lose it at `passing`. Every
  // try starts from the same specimen, so that the positions keep their meaning.
  void Bisect(int failing, int passing, absl::FunctionRef<bool(Specimen&, int)> edit) {
    std::optional<Specimen> best;
    while (std::abs(failing - passing) > 1) {
      const int middle = (failing + passing) / 2;
      std::optional<Specimen> candidate =
          EditedCopy(specimen_, [&](Specimen& copy) { return edit(copy, middle); });
      if (candidate && still_fails_(*candidate)) {
        failing = middle;
        best = std::move(candidate);
      } else {
        passing = middle;
      }
    }
    if (best) specimen_ = *std::move(best);
  }

  void ShrinkLargestLoop() {
    if (LargestLoop(specimen_.module) == nullptr) return;
    if (Try(ReplaceLoopByOneTrip)) return;
    const int64_t slots = LargestLoop(specimen_.module)->shape.tuple_size();
    for (int64_t slot = 0; slot < slots; ++slot) {
      if (!IsLarge()) return;
      std::optional<Specimen> candidate =
          EditedCopy(specimen_, [&](Specimen& copy) { return PassSlotThrough(copy, slot); });
      const bool is_smaller =
          candidate && candidate->module.instruction_count() < specimen_.module.instruction_count();
      if (is_smaller) KeepIfFailing(std::move(candidate));
    }
  }

  Specimen specimen_;
  FailureTest still_fails_;
};

}  // namespace

Specimen Carve(Specimen specimen, FailureTest still_fails) {
  return Carver(std::move(specimen), still_fails).Run();
}

}  // namespace hlov
