// Runs each rule alone. A rule that has no examples here fails.
#include "hlov/passes/simplify/algebraic_rules.h"

#include <absl/strings/str_join.h>

#include "hlov/core/ir/verifier.h"
#include "hlov/passes/rewrite.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {

void PrintTo(const AlgebraicRule& rule, std::ostream* out) { *out << rule.name; }

namespace {

// What the examples can use. The last instruction of each is its root.
constexpr absl::string_view kParameters = R"(
  x = s32[2,3] parameter(0)
  y = s32[2,3] parameter(1)
  cube = s32[2,3,4] parameter(2)
  square = s32[3,3] parameter(3)
  u = s32[3] parameter(4)
  v = s32[3] parameter(5)
  i = s32[] parameter(6)
  j = s32[] parameter(7)
  f = f32[] parameter(8)
  z = c64[] parameter(9)
  p = pred[] parameter(10)
)";

struct Match {
  const char* before;
  // The new root, as Nested writes it.
  const char* after;
};

struct Examples {
  std::vector<Match> matches;
  std::vector<const char*> near_misses;
  // The prover takes a dot as a whole, so it can only test a rule that changes one.
  Verdict worst_verdict = Verdict::kProved;
};

const std::map<absl::string_view, Examples>& ExamplesByRule() {
  static const std::map<absl::string_view, Examples> examples = {
      {"RemoveCopy",
       {.matches = {{"r = not(copy(x))", "not(x)"}}, .near_misses = {"r = opt-barrier(x)"}}},
      {"SplatConstantToBroadcast",
       {.matches = {{"r = s32[3] constant({7, 7, 7})", "broadcast(constant())"}},
        .near_misses = {"r = s32[3] constant({7, 7, 8})", "r = f32[2] constant({0, -0.0})",
                        "r = s32[1] constant({7})", "r = s32[3] constant({...})"}}},
      {"MoveSelectIntoUpdate",
       {.matches = {{"w = s32[1,3] reshape(u) new = dynamic-update-slice(x, w, i, j) r = select(p, "
                     "x, new)",
                     "dynamic-update-slice(x, select(broadcast(p), dynamic-slice(x, i, j), "
                     "reshape(u)), i, j)"}},
        .near_misses =
            {"w = s32[1,3] reshape(u) new = dynamic-update-slice(x, w, i, j) r = select(p, y, new)",
             "w = s32[1,3] reshape(u) new = dynamic-update-slice(x, w, i, j) "
             "q = compare(x, y), direction=LT r = select(q, x, new)"}}},
      {"RemoveConvertToSameType",
       {.matches = {{"r = s32[2,3] convert(x)", "x"}}, .near_misses = {"r = u32[2,3] convert(x)"}}},
      {"RemoveIdentityOperand",
       {.matches = {{"r = add(f, f32[] constant(-0.0))", "f"},
                    {"r = add(s32[] constant(0), i)", "i"},
                    {"one = s32[2,3] broadcast(s32[] constant(1)), dimensions={} "
                     "r = multiply(one, x)",
                     "x"},
                    {"r = and(s32[] constant(-1), i)", "i"},
                    {"r = and(p, pred[] constant(true))", "p"},
                    {"r = or(s32[] constant(0), i)", "i"},
                    {"r = xor(s32[] constant(0), i)", "i"},
                    {"r = subtract(f, f32[] constant(0))", "f"},
                    {"r = divide(i, s32[] constant(1))", "i"},
                    {"r = shift-left(i, s32[] constant(0))", "i"},
                    {"r = shift-right-arithmetic(i, s32[] constant(0))", "i"},
                    {"r = shift-right-logical(i, s32[] constant(0))", "i"}},
        .near_misses = {"r = add(f, f32[] constant(0))", "r = subtract(f, f32[] constant(-0.0))",
                        "r = subtract(s32[] constant(0), i)", "r = divide(s32[] constant(1), i)",
                        "r = shift-left(s32[] constant(0), i)", "r = and(i, s32[] constant(1))",
                        "r = multiply(z, c64[] constant((1, 0)))"}}},
      {"FoldSelectOfConstant",
       {.matches = {{"r = select(pred[] constant(true), x, y)", "x"},
                    {"no = pred[2,3] broadcast(pred[] constant(false)), dimensions={} "
                     "r = select(no, x, y)",
                     "y"}},
        .near_misses = {"r = select(p, x, y)",
                        "r = select(pred[3] constant({true, false, true}), u, v)"}}},
      {"FoldSelectOfEqualArms",
       {.matches = {{"r = select(p, x, x)", "x"}},
        .near_misses = {"r = select(p, x, y)", "r = clamp(y, x, x)"}}},
      {"SinkBroadcasts",
       {.matches = {{"a = s32[3,3] broadcast(u), dimensions={1} "
                     "b = s32[3,3] broadcast(v), dimensions={1} r = subtract(a, b)",
                     "broadcast(subtract(u, v))"},
                    {"a = s32[3,3] broadcast(i), dimensions={} "
                     "b = s32[3,3] broadcast(v), dimensions={0} r = compare(a, b), direction=LT",
                     "broadcast(compare(broadcast(i), v))"}},
        .near_misses = {"a = s32[3,3] broadcast(u), dimensions={0} "
                        "b = s32[3,3] broadcast(v), dimensions={1} r = add(a, b)",
                        "a = s32[3,3] broadcast(u), dimensions={0} r = add(a, square)"}}},
      {"RemoveNoOpMovement",
       {.matches = {{"r = s32[2,3] broadcast(x), dimensions={0,1}", "x"},
                    {"r = transpose(square), dimensions={0,1}", "square"},
                    {"r = reverse(x), dimensions={}", "x"},
                    {"r = pad(u, i), padding=0_0", "u"},
                    {"r = dynamic-update-slice(u, s32[0] constant({}), i)", "u"},
                    {"r = concatenate(u), dimensions={0}", "u"},
                    {"r = dynamic-slice(u, i), dynamic_slice_sizes={3}", "u"},
                    {"r = s32[2,3] reshape(x)", "x"},
                    {"r = slice(u), slice={[0:3]}", "u"}},
        .near_misses = {"r = transpose(square), dimensions={1,0}", "r = reverse(u), dimensions={0}",
                        "r = pad(u, i), padding=1_-1", "r = dynamic-update-slice(u, v, i)",
                        "r = slice(u), slice={[0:3:2]}",
                        ("r = gather(u, v), offset_dims={}, collapsed_slice_dims={0}, "
                         "start_index_map={0}, index_vector_dim=1, slice_sizes={1}")}}},
      {"FoldUpdateOfWholeArray",
       {.matches = {{"r = dynamic-update-slice(x, y, i, j)", "y"}},
        .near_misses = {"r = dynamic-update-slice(square, y, i, j)"}}},
      {"FoldMovementOfSplat",
       {.matches = {{"a = s32[4] broadcast(i), dimensions={} r = slice(a), slice={[1:3]}",
                     "broadcast(i)"},
                    {"a = s32[4] broadcast(i), dimensions={} "
                     "r = dynamic-slice(a, j), dynamic_slice_sizes={2}",
                     "broadcast(i)"}},
        .near_misses = {"a = s32[4] broadcast(i), dimensions={} r = pad(a, j), padding=1_1",
                        "a = s32[4] broadcast(i), dimensions={} "
                        "r = concatenate(a, u), dimensions={0}",
                        "a = s32[4] broadcast(i), dimensions={} r = dynamic-update-slice(a, u, j)",
                        "a = s32[3,3] broadcast(u), dimensions={0} r = s32[9] reshape(a)"}}},
      {"MergeReshapes",
       {.matches = {{"r = s32[3,2] reshape(s32[6] reshape(x))", "reshape(x)"},
                    {"r = s32[2,3] reshape(s32[6] reshape(x))", "x"}},
        .near_misses = {"t = transpose(x), dimensions={1,0} r = s32[6] reshape(t)"}}},
      {"MergeTransposes",
       {.matches = {{"t = transpose(cube), dimensions={1,0,2} r = transpose(t), dimensions={0,2,1}",
                     "transpose(cube)"}},
        .near_misses = {"r = transpose(s32[3,2] reshape(x)), dimensions={1,0}"}}},
      {"MergeBroadcasts",
       {.matches = {{"a = s32[3,3] broadcast(u), dimensions={1} "
                     "r = s32[3,3,3] broadcast(a), dimensions={0,2}",
                     "broadcast(u)"}},
        .near_misses = {"r = s32[4,3,2] broadcast(s32[3,2] reshape(x)), dimensions={1,2}"}}},
      {"FoldSliceOfConcatenate",
       {.matches = {{"c = concatenate(u, v), dimensions={0} r = slice(c), slice={[1:3]}",
                     "slice(u)"},
                    {"c = concatenate(x, y), dimensions={1} r = slice(c), slice={[1:2], [3:6:2]}",
                     "slice(y)"}},
        .near_misses = {"c = concatenate(u, v), dimensions={0} r = slice(c), slice={[2:4]}"}}},
      {"FoldTransposeIntoDot",
       {.matches = {{"t = transpose(square), dimensions={1,0} "
                     "r = dot(t, u), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
                     "dot(square, u)"},
                    {"t = transpose(cube), dimensions={2,1,0} "
                     "r = dot(x, t), lhs_batch_dims={0}, rhs_batch_dims={2}, "
                     "lhs_contracting_dims={1}, rhs_contracting_dims={1}",
                     "dot(x, cube)"}},
        .near_misses = {"t = transpose(cube), dimensions={2,1,0} "
                        "r = dot(t, u), lhs_contracting_dims={1}, rhs_contracting_dims={0}"},
        .worst_verdict = Verdict::kTested}},
  };
  return examples;
}

Module ModuleOf(absl::string_view instructions) {
  return Parse(absl::StrCat("main {", kParameters, instructions, "\n}"));
}

// Such as `slice(add(x, y))`.
std::string Nested(const Instruction& op) {
  if (op.Is(Opcode::kParameter)) return op.name;
  std::vector<std::string> operands;
  for (const Instruction* operand : op.operands) operands.push_back(Nested(*operand));
  return absl::StrCat(op.op_name(), "(", absl::StrJoin(operands, ", "), ")");
}

class AlgebraicRuleTest : public testing::TestWithParam<AlgebraicRule> {
 protected:
  void SetUp() override { ASSERT_TRUE(ExamplesByRule().contains(GetParam().name)); }

  static const Examples& examples() { return ExamplesByRule().at(GetParam().name); }

  static bool ApplyRule(Module& module) {
    const AlgebraicRule& rule = GetParam();
    return Rewrite(module, [&](Instruction& op, Builder& builder) {
      return rule.IsFor(op) ? rule.apply(op, builder) : nullptr;
    });
  }
};

TEST_P(AlgebraicRuleTest, FiresAndKeepsTheMeaning) {
  ASSERT_FALSE(examples().matches.empty());
  for (const Match& match : examples().matches) {
    SCOPED_TRACE(match.before);
    const Module before = ModuleOf(match.before);
    Module after = before.Clone();
    ASSERT_TRUE(ApplyRule(after));
    ASSERT_THAT(Verify(after), IsOk());
    EXPECT_EQ(Nested(*after.entry()->root()), match.after);
    EXPECT_THAT(CheckEquivalence(before, after, DoubleChecking()),
                testing::AnyOf(IsProved(), HasVerdict(examples().worst_verdict, "")));
  }
}

TEST_P(AlgebraicRuleTest, LeavesNearMisses) {
  ASSERT_FALSE(examples().near_misses.empty());
  for (const char* near_miss : examples().near_misses) {
    Module module = ModuleOf(near_miss);
    EXPECT_FALSE(ApplyRule(module)) << near_miss;
  }
}

INSTANTIATE_TEST_SUITE_P(, AlgebraicRuleTest, testing::ValuesIn(AlgebraicRules()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace hlov
