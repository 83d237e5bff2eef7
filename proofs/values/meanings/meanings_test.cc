// Evaluates formulas, in their normal forms, on numbers, and holds them to the interpreter.
#include "hlov/core/ir/builder.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/fuzz/generate/rewrite_pairs.h"
#include "hlov/fuzz/trial/formula_check.h"
#include "hlov/proofs/values/terms/op_treatment.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

int CompareWithInterpreter(const Module& module, Random& random) {
  const FormulaCheck check = CheckFormulas(module, FloatModel::kBits, random);
  EXPECT_EQ(check.difference, std::nullopt) << ModuleText(module);
  return check.compared;
}

// The op on parameters, with the callees that it has in `module`.
Module Alone(const Module& module, const Instruction& op) {
  Module alone = module.Clone();
  const Computation& parent = **absl::c_find_if(
      alone.computations(), [&](const auto& each) { return each->name() == op.parent->name(); });
  const Instruction& copy = *parent.instructions()[op.index];
  Builder builder(*alone.AddComputation("alone"));
  InstructionList operands;
  for (const Instruction* operand : op.operands)
    operands.push_back(builder.Parameter(operand->shape));
  builder.computation().set_root(
      builder.Op(op.opcode, op.shape, operands, op.attributes, copy.callees));
  alone.declared_entry_layout.reset();
  alone.input_output_aliases.clear();
  alone.set_entry(&builder.computation());
  return Parse(ModuleText(alone));
}

TEST(MeaningsTest, EachOpAloneGivesTheInterpretersElements) {
  Random random(1);
  std::map<Opcode, int> compared;
  for (uint64_t seed = 0; seed < 600; ++seed) {
    const Module module = GenerateModule(seed);
    for (const Computation* computation : module.PostOrder()) {
      for (const Instruction* op : computation->instructions()) {
        const OpTreatment treatment = TreatmentOf(*op);
        const int enough = treatment == OpTreatment::kByFormula ? 150 : 30;
        if (treatment != OpTreatment::kByElement && treatment != OpTreatment::kByFormula) continue;
        if (compared[op->opcode] < enough)
          compared[op->opcode] += CompareWithInterpreter(Alone(module, *op), random);
      }
    }
  }
  for (const OpInfo& info : kOps) {
    const bool has_formula =
        TreatmentOf(info.opcode) == OpTreatment::kByFormula || info.family == OpFamily::kMovement;
    if (has_formula) EXPECT_GT(compared[info.opcode], 0) << info.name;
  }
}

TEST(MeaningsTest, WholeModulesGiveTheInterpretersElements) {
  Random random(1);
  int compared = 0;
  for (uint64_t seed = 0; seed < 400; ++seed)
    compared += CompareWithInterpreter(GenerateModule(seed), random);
  EXPECT_GT(compared, 1000);
}

TEST(MeaningsTest, FoldsThatSplitMergeAndCutGiveTheInterpretersElements) {
  Random random(1);
  int compared = 0;
  for (const RewritePair& pair : RewritePairs()) {
    for (const ElementType type : {ElementType::kS32, ElementType::kF32, ElementType::kBF16}) {
      if (!IsStatedFor(pair, type)) continue;
      const PairText text = Instantiate(
          pair, type, {random.Between(2, 6), random.Between(2, 6), random.Between(2, 6)});
      compared += CompareWithInterpreter(Parse(text.before), random) +
                  CompareWithInterpreter(Parse(text.after), random);
    }
  }
  EXPECT_GT(compared, 400);
}

}  // namespace
}  // namespace hlov
