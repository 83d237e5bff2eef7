#include "hlov/proofs/solver/symbolic_index.h"

#include "hlov/core/text/printer.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/oracles/interpreter/index_maps.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/interpreter/single_element.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

void ExpectSameSource(const Instruction& op, const Leaves& operands, Random& random) {
  const IntList index =
      RowMajorIndex(random.Below(op.shape.element_count()), op.shape.dimensions());
  const OperandElement expected =
      op.Is(Opcode::kBitcast)
          ? OperandElement{0, IndexAtByte(op.operand_shape(0), ByteOffset(op.shape, index))}
          : SourceOf(op, operands, index);
  const CheckOptions options;
  Query query(options);
  SymbolicIndex symbolic;
  for (const int64_t coordinate : index) symbolic.push_back(query.Int(coordinate));
  std::vector<std::pair<int, IntList>> sources;
  for (const SymbolicSource& source : SymbolicSources(
           query, op, symbolic,
           [&](int i, int64_t last) { return query.Int(ClampedStart(operands[i], last)); })) {
    if (source.when.simplify().is_false()) continue;
    sources.emplace_back(source.operand, IntList());
    for (const z3::expr& coordinate : source.index)
      sources.back().second.push_back(coordinate.simplify().get_numeral_int64());
  }
  EXPECT_THAT(sources, testing::ElementsAre(std::pair(expected.operand, expected.index)))
      << InstructionText(op) << " at " << AttributeText(index);
}

TEST(SymbolicIndexTest, EveryMovementTakesTheInterpretersElement) {
  Random random(1);
  std::set<Opcode> seen;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    const Module module = GenerateModule(seed);
    for (const Computation* computation : module.PostOrder()) {
      for (const Instruction* op : computation->instructions()) {
        const bool moves = op->Is(Opcode::kBitcast) || Family(op->opcode) == OpFamily::kMovement;
        if (!moves || !IsElementByElement(*op) || op->shape.element_count() == 0) continue;
        Leaves operands;
        for (const Instruction* operand : op->operands)
          operands.push_back(RandomLiteral(operand->shape, ValueRange::kWithExtremes, random));
        ExpectSameSource(*op, operands, random);
        seen.insert(op->opcode);
      }
    }
  }
  EXPECT_EQ(seen.size(), 10);
}

}  // namespace
}  // namespace hlov
