#include "hlov/proofs/values/terms/element_ops.h"

#include "hlov/core/ir/builder.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/oracles/interpreter/index_maps.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/interpreter/single_element.h"
#include "hlov/proofs/solver/symbolic_index.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

// The encoding may leave a result open, but must allow the interpreter's, and if it is exact, no
// other.
void ExpectEncodingFits(const Instruction& op, Random& random, int& exact) {
  const CheckOptions options;
  Query query(options);
  Leaves scalars;
  std::vector<z3::expr> operands;
  for (const Instruction* operand : op.operands) {
    const ElementType type = operand->shape.type();
    // Every other element is an extreme one.
    scalars.push_back(RandomLiteral(Shape::Scalar(type), ValueRange::kWithExtremes, random));
    for (int tries = 0; tries < 4 && random.OneIn(2); ++tries)
      scalars.back() = RandomLiteral(Shape::Scalar(type), ValueRange::kWithExtremes, random);
    const z3::expr value = NumeralOf(query.context(), scalars.back(), 0);
    // With numerals alone, the encoder would ask the interpreter.
    const bool symbolic = operands.empty() || random.OneIn(2);
    operands.push_back(symbolic ? query.context().bv_const(
                                      absl::StrCat("x", operands.size()).c_str(), BitWidth(type))
                                : value);
    query.Assume(operands.back() == value);
  }
  const z3::expr same = SameValue(op.shape.type(), EncodeElementwise(query, op, operands),
                                  NumeralOf(query.context(), EvaluateOneElement(op, scalars), 0));
  EXPECT_EQ(query.Check(same), Query::Answer::kSatisfiable)
      << InstructionText(op) << " of " << testing::PrintToString(Texts(scalars));
  exact += query.Check(!same) == Query::Answer::kUnsatisfiable ? 1 : 0;
}

TEST(ElementEncodingTest, EveryElementwiseOpAllowsTheInterpretersResult) {
  using enum ElementType;
  Random random(1);
  int exact = 0;
  for (const OpInfo& info : kOps) {
    for (const ElementType type : {kPred, kS4, kS8, kU8, kS32, kU64, kF4E2M1FN, kF8E4M3FN,
                                   kF8E5M2FNUZ, kF8E8M0FNU, kF16, kF32, kC64}) {
      for (int round = 0; round < (info.opcode == Opcode::kCompare ? 40 : 6) &&
                          IsElementwise(info.opcode) && Accepts(info.opcode, type);
           ++round) {
        Module module;
        Builder builder(*module.AddComputation("main"));
        InstructionList operands;
        for (int i = 0; i < info.operand_count; ++i)
          operands.push_back(builder.Parameter(
              Shape::Scalar(info.opcode == Opcode::kSelect && i == 0 ? kPred : type)));
        Attributes attributes = {{attr::kDirection, random.Choose(kDirections)},
                                 {attr::kExponentBits, 3},
                                 {attr::kMantissaBits, 2}};
        if (IsFloat(type) && random.OneIn(2))
          attributes.Set({attr::kComparisonType, ComparisonType::kTotalOrder});
        const Instruction* op =
            info.opcode == Opcode::kConvert
                ? builder.Op(info.opcode,
                             Shape::Scalar(random.Choose({kPred, kS8, kU32, kS64, kF32})), operands)
                : builder.Op(info.opcode, operands, attributes);
        if (builder.status().ok()) ExpectEncodingFits(*op, random, exact);
      }
    }
  }
  EXPECT_GT(exact, 700);
}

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

TEST(ElementEncodingTest, EveryMovementTakesTheInterpretersElement) {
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
