#include "hlov/proofs/values/formulas/bit_vectors.h"

#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov::formulas {
namespace {

using enum ElementType;

constexpr ElementType kTriedTypes[] = {kPred,     kS4,       kS8,         kU8,        kS32, kU64,
                                       kF4E2M1FN, kF8E4M3FN, kF8E5M2FNUZ, kF8E8M0FNU, kF16, kF32};

class BitVectorsTest : public testing::Test {
 protected:
  Literal Draw(ElementType type) {
    return RandomLiteral(Shape::Scalar(type), ValueRange::kWithExtremes, random_);
  }

  // With numerals, Z3 would not use the circuit that it uses in a proof.
  z3::expr Symbolic(Query& query, const Literal& value) {
    const std::string name = absl::StrCat("x", random_.Bits());
    z3::expr variable = query.context().bv_const(name.c_str(), BitWidth(value.type()));
    query.Assume(variable == NumeralOf(query.context(), value, 0));
    return variable;
  }

  // An encoding may leave a result open, but must allow the right one.
  static bool IsExact(Query& query, const z3::expr& encoded, const Literal& expected) {
    const z3::expr same =
        SameValue(expected.type(), encoded, NumeralOf(query.context(), expected, 0));
    EXPECT_EQ(query.Check(same), Query::Answer::kSatisfiable)
        << encoded << " should be " << Texts({expected})[0];
    return query.Check(!same) == Query::Answer::kUnsatisfiable;
  }

  const CheckOptions options;

 private:
  Random random_{1};
};

TEST_F(BitVectorsTest, ArithmeticAllowsTheInterpretersResult) {
  using enum Opcode;
  int exact = 0;
  for (const OpInfo& info : kOps) {
    constexpr Opcode kOthers[] = {kClamp,    kCompare,         kComplex, kConvert,
                                  kIsFinite, kReducePrecision, kSelect};
    if (!IsElementwise(info.opcode) || info.cost == Cost::kLibm ||
        absl::c_linear_search(kOthers, info.opcode))
      continue;
    for (const ElementType type : kTriedTypes) {
      if (!Accepts(info.opcode, type)) continue;
      for (int round = 0; round < 8; ++round) {
        Query query(options);
        const Literal a = Draw(type);
        const Literal b = info.operand_count == 1 ? a : Draw(type);
        const z3::expr encoded =
            EncodeArithmetic(query, info.opcode, type, Symbolic(query, a), Symbolic(query, b));
        if (IsExact(query, encoded, ScalarOp(info.opcode, a, b))) ++exact;
      }
    }
  }
  EXPECT_GT(exact, 650);
}

TEST_F(BitVectorsTest, ComparisonsAndIntegerConversionsAreExact) {
  for (const ElementType type : kTriedTypes) {
    for (int round = 0; round < 40; ++round) {
      Query query(options);
      FormulaTable table({}, /*budget=*/100);
      const Literal a = Draw(type);
      const Literal b = round % 7 == 0 ? a : Draw(type);
      const auto relation = static_cast<Relation>(round % (IsFloat(type) ? 5 : 3));
      const Literal holds = *Relate(relation, Constant(table, a), Constant(table, b))->value;
      EXPECT_TRUE(IsExact(
          query, PredOf(EncodeRelation(relation, type, Symbolic(query, a), Symbolic(query, b))),
          holds));
      const ElementType to = kTriedTypes[1 + round % 5];
      if (IsInteger(type))
        EXPECT_TRUE(
            IsExact(query, EncodeConversion(type, to, Symbolic(query, a)), Converted(a, to)));
    }
  }
}

}  // namespace
}  // namespace hlov::formulas
