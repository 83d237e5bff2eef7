#include "hlov/passes/expand/op_expander.h"

#include <absl/strings/substitute.h>

#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::Each;
using testing::ElementsAre;

// An entry whose last instruction is its root. It may call `sum`, `sum_bf16` and `second`.
Module Entry(absl::string_view instructions) {
  return Parse(absl::StrCat(Combiner("sum", "s32", "add"), Combiner("sum_bf16", "bf16", "add"),
                            "second { x = s32[] parameter(0) ROOT y = s32[] parameter(1) }",
                            "ENTRY main {\n", instructions, "\n}"));
}

void ExpectSameBits(const Module& before, const Module& after, const Leaves& arguments) {
  constexpr int64_t kMaxSteps = 10'000'000;
  HLOV_ASSERT_OK_AND_ASSIGN(const Observation expected, Observe(before, arguments, kMaxSteps));
  HLOV_ASSERT_OK_AND_ASSIGN(const Observation actual, Observe(after, arguments, kMaxSteps));
  EXPECT_EQ(FindDifference(expected, actual), std::nullopt)
      << testing::PrintToString(Texts(arguments));
}

// The test fails unless the pass changes the module, and the interpreter gives the same bits.
Module Expanded(const Module& before) {
  Module after = before.Clone();
  EXPECT_TRUE(ExpandOps(after));
  EXPECT_THAT(Verify(after), IsOk());
  for (uint64_t seed = 0; seed < 4; ++seed) {
    const ValueRange range = seed % 2 == 0 ? ValueRange::kModerate : ValueRange::kWithExtremes;
    ExpectSameBits(before, after, OrDie(RandomArguments(before, seed, range)));
  }
  return after;
}

void ExpectExpandedAway(Opcode opcode, absl::string_view instructions) {
  SCOPED_TRACE(instructions);
  const Module before = Entry(instructions);
  ASSERT_GT(CountOps(before, opcode), 0);
  EXPECT_EQ(CountOps(Expanded(before), opcode), 0);
}

bool IsLeftAlone(Module module) { return !ExpandOps(module); }

TEST(OpExpanderTest, HasAnExpansionForEachOpThatTheTableSaysItExpands) {
  constexpr absl::string_view kParameters = R"(
    m = f32[2,2] parameter(0)
    v = f32[2] parameter(1)
    s = f32[] parameter(2)
    n = s32[2] parameter(3)
    bits = u32[2] parameter(4)
    state = u64[2] parameter(5)
    r = )";
  const std::map<Opcode, const char*> examples = {
      {Opcode::kAllGather, "s32[2] all-gather(n), dimensions={0}"},
      {Opcode::kAllReduce, "s32[2] all-reduce(n), to_apply=sum"},
      {Opcode::kAllToAll, "s32[2] all-to-all(n), dimensions={0}"},
      {Opcode::kBatchNormGrad, "batch-norm-grad(m, v, v, v, m), epsilon=3, feature_index=0"},
      {Opcode::kBatchNormInference,
       "batch-norm-inference(m, v, v, v, v), epsilon=3, feature_index=0"},
      {Opcode::kBatchNormTraining, "batch-norm-training(m, v, v), epsilon=3, feature_index=0"},
      {Opcode::kCholesky, "cholesky(m)"},
      {Opcode::kCollectiveBroadcast, "s32[2] collective-broadcast(n)"},
      {Opcode::kCollectivePermute, "s32[2] collective-permute(n), source_target_pairs={{0,0}}"},
      {Opcode::kGetDimensionSize, "get-dimension-size(m), dimensions={0}"},
      {Opcode::kPartitionId, "partition-id()"},
      {Opcode::kReduceScatter, "s32[2] reduce-scatter(n), dimensions={0}, to_apply=sum"},
      {Opcode::kReplicaId, "replica-id()"},
      {Opcode::kRng, "f32[2] rng(s, s), distribution=rng_normal"},
      {Opcode::kRngBitGenerator,
       "(u64[2], u32[2]) rng-bit-generator(state), algorithm=rng_default"},
      {Opcode::kStochasticConvert, "s32[2] stochastic-convert(v, bits)"},
      {Opcode::kTopK, "topk(v), k=1"},
      {Opcode::kTriangularSolve, "triangular-solve(m, m)"},
  };
  for (const OpInfo& info : kOps) {
    if (info.lowering != Lowering::kExpanded) continue;
    ASSERT_TRUE(examples.contains(info.opcode)) << info.name << " needs an example here";
    const Module after = Expanded(Entry(absl::StrCat(kParameters, examples.at(info.opcode))));
    for (const Computation* computation : after.PostOrder()) {
      for (const Instruction* op : computation->instructions()) {
        EXPECT_NE(Info(op->opcode).lowering, Lowering::kExpanded)
            << "expanding " << info.name << " leaves " << op->op_name();
      }
    }
  }
}

TEST(OpExpanderTest, Cholesky) {
  for (const char* type : {"f32", "f64", "bf16", "c64"}) {
    for (const char* lower : {"true", "false"}) {
      // A large diagonal makes the matrices positive definite, so the factor is not all NaN.
      ExpectExpandedAway(Opcode::kCholesky, absl::Substitute(R"(
        nines = $0[3,3] convert(f32[3,3] constant({{9,0,0}, {0,9,0}, {0,0,9}}))
        diagonal = $0[2,3,3] broadcast(nines), dimensions={1,2}
        r = cholesky(add($0[2,3,3] parameter(0), diagonal)), lower=$1)",
                                                             type, lower));
    }
  }
  ExpectExpandedAway(Opcode::kCholesky, "r = cholesky(f32[0,0] parameter(0))");
}

TEST(OpExpanderTest, CholeskyGivesAKnownFactor) {
  const Module after = Expanded(Entry("r = cholesky(f32[2,2] parameter(0)), lower=true"));
  HLOV_ASSERT_OK_AND_ASSIGN(
      const Observation run,
      Observe(after, Values({"f32[2,2] {{4, 99}, {2, 10}}"}), /*max_steps=*/100'000));
  EXPECT_THAT(Texts(run.results), ElementsAre("f32[2,2] {{2, 0}, {1, 3}}"));
}

TEST(OpExpanderTest, TriangularSolve) {
  for (const char* type : {"bf16", "c64"}) {
    for (const char* transpose : {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}) {
      for (const char* triangle : {"lower=true", "lower=false", "lower=true, unit_diagonal=true"}) {
        const std::string a = absl::StrCat(type, "[2,3,3] parameter(0)");
        constexpr absl::string_view kSolve =
            "r = triangular-solve($0, $1[2,$2] parameter(1)), left_side=$3, transpose_a=$4, $5";
        ExpectExpandedAway(Opcode::kTriangularSolve,
                           absl::Substitute(kSolve, a, type, "3,2", "true", transpose, triangle));
        ExpectExpandedAway(Opcode::kTriangularSolve,
                           absl::Substitute(kSolve, a, type, "2,3", "false", transpose, triangle));
      }
    }
  }
}

// Tries an input of each width, with the features first, in the middle and last.
void ExpectBatchNormExpanded(Opcode opcode, absl::string_view operands) {
  for (const char* type : {"f64", "f32", "bf16"}) {
    for (const int feature_index : {0, 1, 2}) {
      ExpectExpandedAway(opcode,
                         absl::Substitute(R"(
        x = $0[3,3,3] parameter(0)
        scale = $0[3] parameter(1)
        offset = $0[3] parameter(2)
        mean = $0[3] parameter(3)
        variance = abs($0[3] parameter(4))
        grad = $0[3,3,3] parameter(5)
        r = $1($2), epsilon=0.001, feature_index=$3)",
                                          type, Info(opcode).name, operands, feature_index));
    }
  }
}

TEST(OpExpanderTest, BatchNormInference) {
  ExpectBatchNormExpanded(Opcode::kBatchNormInference, "x, scale, offset, mean, variance");
}

TEST(OpExpanderTest, BatchNormTraining) {
  ExpectBatchNormExpanded(Opcode::kBatchNormTraining, "x, scale, offset");
}

TEST(OpExpanderTest, BatchNormGrad) {
  ExpectBatchNormExpanded(Opcode::kBatchNormGrad, "x, scale, mean, variance, grad");
}

// Even and odd sizes, which fill the last block or do not, and each width of element.
void ExpectRandomBitsExpanded(absl::string_view algorithm, int state_words) {
  for (const char* shape :
       {"u32[]", "u32[0]", "u32[3,4]", "u32[3,5]", "u64[3]", "u8[5]", "s16[2,3]", "s64[2]"}) {
    ExpectExpandedAway(
        Opcode::kRngBitGenerator,
        absl::Substitute("r = (u64[$0], $1) rng-bit-generator(u64[$0] parameter(0)), algorithm=$2",
                         state_words, shape, algorithm));
  }
}

TEST(OpExpanderTest, ThreefryBits) { ExpectRandomBitsExpanded("rng_three_fry", /*state_words=*/2); }

TEST(OpExpanderTest, PhiloxBits) {
  ExpectRandomBitsExpanded("rng_philox", /*state_words=*/2);
  ExpectRandomBitsExpanded("rng_philox", /*state_words=*/3);
}

TEST(OpExpanderTest, DefaultBits) { ExpectRandomBitsExpanded("rng_default", /*state_words=*/2); }

TEST(OpExpanderTest, PhiloxCarriesIntoTheHighHalfOfItsCounter) {
  const Module before =
      Entry("r = (u64[3], u32[16]) rng-bit-generator(u64[3] parameter(0)), algorithm=rng_philox");
  ExpectSameBits(before, Expanded(before), Values({"u64[3] {1, 18446744073709551614, 5}"}));
}

// The second draw shows that the first leaves the generator where it should.
void ExpectRngExpanded(absl::string_view type, absl::string_view distribution) {
  ExpectExpandedAway(Opcode::kRng, absl::Substitute(R"(
    a = $0[] constant(2)
    b = $0[] constant(9)
    first = $0[2,3] rng(a, b), distribution=$1
    second = $0[5] rng(a, b), distribution=$1, control-predecessors={first}
    r = tuple(first, second))",
                                                    type, distribution));
}

TEST(OpExpanderTest, UniformRng) {
  for (const char* type : {"s32", "u8", "f32", "bf16"}) ExpectRngExpanded(type, "rng_uniform");
}

TEST(OpExpanderTest, NormalRng) {
  for (const char* type : {"f32", "f64"}) ExpectRngExpanded(type, "rng_normal");
}

TEST(OpExpanderTest, StochasticConvert) {
  ExpectExpandedAway(Opcode::kStochasticConvert,
                     "r = s8[64] stochastic-convert(f16[64] parameter(0), u16[64] parameter(1))");
  // Random arguments are small, so these are spread over the whole range.
  ExpectExpandedAway(Opcode::kStochasticConvert, R"(
    spread = u32[64] broadcast(u32[] constant(2654435761)), dimensions={}
    r = s32[64] stochastic-convert(f32[64] parameter(0), multiply(u32[64] parameter(1), spread)))");
}

TEST(OpExpanderTest, TopK) {
  for (const char* top_k : {"r = topk(f32[2,16] parameter(0)), k=5, largest=true",
                            "r = topk(f32[2,16] parameter(0)), k=5, largest=false",
                            "r = topk(s32[16] parameter(0)), k=16"}) {
    ExpectExpandedAway(Opcode::kTopK, top_k);
  }
  ExpectExpandedAway(
      Opcode::kCustomCall,
      R"(r = (f32[3], s32[3]) custom-call(f32[8] parameter(0)), custom_call_target="TopK")");
}

std::string Scatter(absl::string_view indices, absl::string_view combiner) {
  return absl::Substitute(R"(
    target = s32[8] parameter(0)
    updates = s32[3] parameter(1)
    at = $0
    r = scatter(target, at, updates), update_window_dims={0}, inserted_window_dims={},
      scatter_dims_to_operand_dims={0}, index_vector_dim=0, to_apply=$1)",
                          indices, combiner);
}

TEST(OpExpanderTest, ScatterOfOneWindowAtAConstantPlace) {
  for (const char* indices :
       {"s32[1] constant({2})", "s32[1] constant({5})", "s32[1] constant({6})",
        "s32[1] constant({-1})", "s32[1] broadcast(s32[] constant(1)), dimensions={}"}) {
    ExpectExpandedAway(Opcode::kScatter, Scatter(indices, "sum"));
    ExpectExpandedAway(Opcode::kScatter, Scatter(indices, "second"));
  }
  EXPECT_TRUE(IsLeftAlone(Entry(Scatter("s32[1] parameter(2)", "sum"))));
}

TEST(OpExpanderTest, TheCheckerAcceptsTopKAndScatter) {
  const Module before = Entry(Scatter("s32[1] constant({2})", "sum") + R"(
    top = topk(target), k=3, largest=true
    both = tuple(top, r))");
  EXPECT_THAT(CheckEquivalence(before, Expanded(before)), testing::AnyOf(IsProved(), IsTested()));
}

TEST(OpExpanderTest, CollectivesOnOneDevice) {
  ExpectExpandedAway(Opcode::kAllReduce, R"(
    r = (s32[2], s32[3]) all-reduce(s32[2] parameter(0), s32[3] parameter(1)),
      replica_groups={{0}}, to_apply=sum)");
  // Nothing is sent to this device, so it gets zeros.
  ExpectExpandedAway(Opcode::kCollectivePermute,
                     "r = s32[2] collective-permute(s32[2] parameter(0)), source_target_pairs={}");
}

TEST(OpExpanderTest, LeavesACollectiveOfSeveralDevices) {
  EXPECT_TRUE(IsLeftAlone(
      Entry("r = s32[2] all-reduce(s32[2] parameter(0)), replica_groups={{0,1}}, to_apply=sum")));
}

TEST(OpExpanderTest, ShardingMarkers) {
  const auto call = [](absl::string_view target) {
    return absl::Substitute(
        R"(r = s32[2] custom-call(s32[2] parameter(0)), custom_call_target="$0")", target);
  };
  for (const char* marker :
       {"Sharding", "xla.sdy.FuncResultSharding", "xla.sdy.PropagationBarrier"}) {
    ExpectExpandedAway(Opcode::kCustomCall, call(marker));
  }
  EXPECT_TRUE(IsLeftAlone(Entry(call("SPMDFullToShardShape"))));
}

TEST(OpExpanderTest, DimensionSize) {
  ExpectExpandedAway(Opcode::kGetDimensionSize,
                     "r = get-dimension-size(f32[2,5] parameter(0)), dimensions={1}");
  EXPECT_TRUE(
      IsLeftAlone(Entry("r = s32[] get-dimension-size(f32[<=5] parameter(0)), dimensions={0}")));
}

void ExpectWidened(Opcode opcode, absl::string_view instructions) {
  SCOPED_TRACE(instructions);
  const Module after = Expanded(Entry(instructions));
  ASSERT_EQ(CountOps(after, opcode), 1);
  const Instruction& op = *OpsOf(after, opcode)[0];
  EXPECT_EQ(op.shape.type(), ElementType::kF32);
  EXPECT_EQ(op.operand_shape(0).type(), ElementType::kF32);
}

TEST(OpExpanderTest, WidensSumsOfNarrowFloats) {
  ExpectWidened(Opcode::kReduce, R"(
    r = reduce(bf16[2,50] parameter(0), bf16[] constant(0)), dimensions={1}, to_apply=sum_bf16)");
  ExpectWidened(Opcode::kReduceWindow, R"(
    r = reduce-window(bf16[20] parameter(0), bf16[] constant(0)), window={size=9},
      to_apply=sum_bf16)");
  ExpectWidened(Opcode::kScatter, R"(
    r = scatter(bf16[2] parameter(0), s32[5] constant({0, 1, 1, 1, 0}), bf16[5] parameter(1)),
      update_window_dims={}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0},
      index_vector_dim=1, to_apply=sum_bf16)");
  EXPECT_TRUE(IsLeftAlone(Parse(Combiner("max", "bf16", "maximum") + R"(ENTRY main {
    r = reduce(bf16[50] parameter(0), bf16[] constant(0)), dimensions={0}, to_apply=max })")));
}

std::string Dot(absl::string_view type, int rows) {
  return absl::Substitute(R"(r = dot($0[$1,4] parameter(0), $0[4,32] parameter(1)),
    lhs_contracting_dims={1}, rhs_contracting_dims={0})",
                          type, rows);
}

TEST(OpExpanderTest, WidensLargeProductsOfNarrowFloats) {
  ExpectWidened(Opcode::kDot, Dot("bf16", /*rows=*/32));
  ExpectWidened(Opcode::kConvolution, R"(
    r = convolution(f16[1,130,2] parameter(0), f16[3,2,8] parameter(1)), window={size=3},
      dim_labels=b0f_0io->b0f)");
  EXPECT_TRUE(IsLeftAlone(Entry(Dot("bf16", /*rows=*/31))));
  EXPECT_TRUE(IsLeftAlone(Entry(Dot("f32", /*rows=*/32))));
}

TEST(OpExpanderTest, LeavesWhatALibraryTakes) {
  Module module = Entry(Dot("bf16", /*rows=*/32));
  EXPECT_FALSE(ExpandOps(module, [](const Instruction& op) { return op.Is(Opcode::kDot); }));
}

std::string Concatenate(int operand_count) {
  std::vector<std::string> operands;
  for (int i = 0; i < operand_count; ++i) {
    operands.push_back(absl::Substitute("s32[2,$0] parameter($1)", i % 3, i));
  }
  return absl::StrCat("r = concatenate(", absl::StrJoin(operands, ", "), "), dimensions={1}");
}

TEST(OpExpanderTest, SplitsAWideConcatenate) {
  const Module after = Expanded(Entry(Concatenate(65)));
  EXPECT_THAT(OpsOf(after, Opcode::kConcatenate),
              Each(testing::Property(&Instruction::operand_count, testing::Le(4))));
  EXPECT_TRUE(IsLeftAlone(Entry(Concatenate(64))));
}

}  // namespace
}  // namespace hlov
