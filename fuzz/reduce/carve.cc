#include "hlov/fuzz/reduce/carve.h"

#include "hlov/compiler/compile.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/fuzz/trial/compiler_runner.h"
#include "hlov/oracles/compare/probed_module.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// The small edits are quick enough for a module of this size.
constexpr int64_t kSmallEnough = 30;

// By index: true for what depends on no argument. Such values stay, since passes look at constants.
std::vector<bool> ClosedInstructions(const Computation& computation) {
  std::vector<bool> closed;
  for (const Instruction* op : computation.instructions()) {
    const auto is_closed = [&](const Instruction* operand) { return closed[operand->index]; };
    closed.push_back(!op->Is(Opcode::kParameter) && absl::c_all_of(op->operands, is_closed));
  }
  return closed;
}

// The values that are computed before `cut`, and used from there on.
InstructionList ValuesAcross(const Computation& entry, int cut) {
  const Users users(entry);
  const std::vector<bool> closed = ClosedInstructions(entry);
  InstructionList values;
  for (Instruction* op : absl::MakeConstSpan(entry.instructions()).first(cut)) {
    const auto is_later = [&](const Instruction* user) { return user->index >= cut; };
    const bool is_trivial =
        op->Is(Opcode::kParameter) || (closed[op->index] && op->callees.empty());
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

void SetOutputs(Module& module, const InstructionList& values) {
  Builder builder(*module.entry());
  module.entry()->set_root(builder.Tuple(ArraysOf(builder, values)));
  module.declared_entry_layout.reset();
  module.input_output_aliases.clear();
  // These are about the old signature.
  module.attributes = {};
}

bool KeepPrefix(Specimen& specimen, int end) {
  const InstructionList values = ValuesAcross(*specimen.module.entry(), end);
  SetOutputs(specimen.module, values);
  return !values.empty();
}

bool KeepSuffix(Specimen& specimen, int first) {
  Module& module = specimen.module;
  InstructionList values = ValuesAcross(*module.entry(), first);
  const std::vector<bool> closed = ClosedInstructions(*module.entry());
  const auto stays = [&](const Instruction* op) {
    return !op->shape.is_array() || closed[op->index];
  };
  values.erase(std::remove_if(values.begin(), values.end(), stays), values.end());
  Probe probe;
  for (Instruction* value : values) probe.values.push_back({{}, {value, 0}});
  const absl::StatusOr<ProbedModule> probed =
      ProbedModule::Create(module, {probe}, CompilerRunner());
  Leaves captured;
  const auto capture = [&](int, const Leaves& arrays) { captured = arrays; };
  if (values.empty() || !probed.ok() || !probed->Run(*specimen.inputs, capture).ok()) return false;

  absl::flat_hash_map<const Instruction*, Instruction*> arguments;
  for (Instruction* value : values)
    arguments[value] =
        Builder(*module.entry()).Parameter(value->shape.WithRowMajorLayouts(), "argument");
  absl::c_copy(captured, std::back_inserter(*specimen.inputs));
  module.declared_entry_layout.reset();
  module.attributes = {};
  for (Instruction* op : module.entry()->instructions()) {
    for (Instruction*& operand : op->operands) {
      if (arguments.contains(operand)) operand = arguments[operand];
    }
  }
  return module.entry()->Sort();
}

bool Flatten(Specimen& specimen) {
  const std::vector<std::string> names = {"call-inliner", "tuple-simplifier", "flatten-call-graph"};
  const absl::StatusOr<Pipeline> pipeline = PipelineOf(names);
  return RunPasses(pipeline->passes, specimen.module).ok();
}

bool DropSourceLines(Specimen& specimen) {
  specimen.module.source_tables.clear();
  for (const auto& computation : specimen.module.computations()) {
    for (Instruction* op : computation->instructions()) op->attributes.Erase(attr::kMetadata.name);
  }
  return true;
}

Instruction* LargestLoop(const Module& module) {
  Instruction* largest = nullptr;
  for (Instruction* op : module.entry()->instructions()) {
    if (op->Is(Opcode::kWhile) && (!largest || op->body()->size() > largest->body()->size()))
      largest = op;
  }
  return largest;
}

bool OpenLoop(Specimen& specimen) {
  Instruction* loop = LargestLoop(specimen.module);
  Rewrite(*loop->parent, [&](Instruction& op, Builder& builder) {
    return &op == loop ? Inline(builder, *op.body(), op.operands) : nullptr;
  });
  return Flatten(specimen);
}

// The slot then keeps its value. The loop's whole state becomes the output, so that a wrong number
// of trips still shows in the counter.
bool EmptySlot(Specimen& specimen, int64_t slot) {
  Instruction* loop = LargestLoop(specimen.module);
  Computation& body = *loop->body();
  if (!body.root()->Is(Opcode::kTuple) || slot >= body.root()->operand_count()) return false;
  body.root()->operands[slot] = Builder(body).Element(body.parameter(0), slot);
  SetOutputs(specimen.module, {loop});
  return body.Sort();
}

class Carver {
 public:
  Carver(Specimen specimen, absl::FunctionRef<bool(const Specimen&)> still_fails)
      : specimen_(std::move(specimen)), still_fails_(still_fails) {}

  Specimen Run() {
    Try([](Specimen& copy) { return DropSourceLines(copy) && Flatten(copy); });
    while (IsLarge()) {
      const int64_t size = specimen_.module.instruction_count();
      CutEnd();
      CutStart();
      if (IsLarge() && LargestLoop(specimen_.module) && !Try(OpenLoop)) EmptyLoop();
      if (specimen_.module.instruction_count() >= size) break;
    }
    return std::move(specimen_);
  }

 private:
  using Edit = absl::FunctionRef<bool(Specimen&)>;

  bool IsLarge() const { return specimen_.module.instruction_count() > kSmallEnough; }

  static std::optional<Specimen> Edited(const Specimen& specimen, Edit edit) {
    Specimen candidate{specimen.module.Clone(), specimen.inputs};
    if (!edit(candidate)) return std::nullopt;
    Tidy(candidate);
    if (!Verify(candidate.module).ok()) return std::nullopt;
    return candidate;
  }

  bool Try(Edit edit) {
    std::optional<Specimen> candidate = Edited(specimen_, edit);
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
          Edited(specimen_, [&](Specimen& copy) { return edit(copy, middle); });
      if (candidate && still_fails_(*candidate)) {
        failing = middle;
        best = std::move(candidate);
      } else {
        passing = middle;
      }
    }
    if (best) specimen_ = *std::move(best);
  }

  void CutEnd() {
    Bisect(specimen_.module.entry()->size(), 0, KeepPrefix);
    // Of the values that leave the prefix, the last is the likeliest to be the wrong one.
    Try([](Specimen& copy) {
      const InstructionList& outputs = copy.module.entry()->root()->operands;
      if (!copy.module.entry()->root()->Is(Opcode::kTuple) || outputs.size() < 2) return false;
      Instruction* last = outputs.back();
      SetOutputs(copy.module, {last->Is(Opcode::kGetTupleElement) ? last->operand(0) : last});
      return true;
    });
  }

  void CutStart() { Bisect(0, specimen_.module.entry()->size() - 1, KeepSuffix); }

  void EmptyLoop() {
    const int64_t slots = LargestLoop(specimen_.module)->shape.tuple_size();
    for (int64_t slot = 0; slot < slots && IsLarge(); ++slot) {
      const auto empty = [&](Specimen& copy) {
        return LargestLoop(copy.module) && EmptySlot(copy, slot);
      };
      const std::optional<Specimen> candidate = Edited(specimen_, empty);
      if (candidate && candidate->module.instruction_count() < specimen_.module.instruction_count())
        Try(empty);
    }
  }

  Specimen specimen_;
  absl::FunctionRef<bool(const Specimen&)> still_fails_;
};

}  // namespace

Specimen Carve(Specimen specimen, absl::FunctionRef<bool(const Specimen&)> still_fails) {
  return Carver(std::move(specimen), still_fails).Run();
}

}  // namespace hlov
