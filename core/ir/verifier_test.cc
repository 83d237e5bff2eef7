#include "hlov/core/ir/verifier.h"

#include "hlov/core/text/parser.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

TEST(VerifierTest, RejectsEachFamilyOfOpsWhenItIsMisused) {
  const std::pair<const char*, const char*> cases[] = {
      {"f32[2,3] add(x, v)", "operand 1 is f32[3], but must be f32[2,3]"},
      {"f32[2,3] add(x)", "it takes 2 operands, but has 1"},
      {"f32[2,3] and(x, x)", "operand 0 cannot be f32[2,3]"},
      {"f32[3,2] negate(x)", "it is declared f32[3,2], but computes f32[2,3]"},
      {"pred[2,3] compare(x, x)", "it needs a direction"},
      {"f32[2,4] broadcast(v), dimensions={1}", "(broadcast)"},
      {"f32[5] reshape(x)", "(reshape)"},
      {"f32[3,2] transpose(x), dimensions={1,1}", "(transpose)"},
      {"f32[4] slice(v), slice={[0:4]}", "(slice)"},
      {"f32[4] dynamic-slice(v, i), dynamic_slice_sizes={4}", "(dynamic-slice)"},
      {"f32[3] dynamic-update-slice(v, v, zero)", "(dynamic-update-slice)"},
      {"f32[5] concatenate(x, v), dimensions={0}", "(concatenate)"},
      {"f32[0] pad(v, zero), padding=-4_0", "(pad)"},
      {"f32[3] gather(x, i), offset_dims={0}, collapsed_slice_dims={0}, start_index_map={2}, "
       "index_vector_dim=0, slice_sizes={1,3}",
       "(gather)"},
      {"f32[2,3] scatter(x, i, x), update_window_dims={0}, inserted_window_dims={0}, "
       "scatter_dims_to_operand_dims={0}, index_vector_dim=0, to_apply=sum",
       "(scatter)"},
      {"f32[3] dot(x, v), lhs_contracting_dims={0}, rhs_contracting_dims={0}", "(dot)"},
      {"f32[2,2] convolution(x, x), dim_labels=bf_io->bf", "(convolution)"},
      {"f32[2] reduce(x, i), dimensions={1}, to_apply=sum", "(reduce)"},
      {"f32[3] reduce-window(v, zero), window={size=1x1}, to_apply=sum", "(reduce-window)"},
      {"f32[3] sort(v), dimensions={0}, to_apply=sum", "must return pred[]"},
      {"f32[3] fft(v), fft_type=FFT, fft_length={3}", "(fft)"},
      {"f32[3] iota(), iota_dimension=1", "(iota)"},
      {"f32[2,3] cholesky(x)", "square matrices"},
      {"f32[2,3] triangular-solve(x, x)", "square matrices"},
      {"f32[2,3] batch-norm-inference(x, v, v, v, v), epsilon=1, feature_index=0",
       "operand 1 must have the dimensions {2}"},
      {"f32[3] rng(zero, i), distribution=rng_uniform", "i must be f32[]"},
      {"(u64[2], u32[3]) rng-bit-generator(u64[] constant(1)), algorithm=rng_philox",
       "the state must be u64[2]"},
      {"s32[3] stochastic-convert(v, v)", "unsigned integers of their width"},
      {"s32[] get-dimension-size(v), dimensions={1}", "(get-dimension-size)"},
      {"f32[3] map(v), dimensions={0}, to_apply=sum", "sum takes 2 parameters"},
      {"(f32[4], s32[4]) topk(v), k=4", "(topk)"},
      {"f32[3] select-and-scatter(v, v, zero), window={size=1}, select=sum, scatter=sum",
       "must return pred[]"},
      {"f32[4] all-reduce(v), to_apply=sum", "(all-reduce)"},
      {"f64[3] bitcast-convert(v)", "(bitcast-convert)"},
      {"f32[3] get-tuple-element(v), index=0", "not a tuple"},
      {"f32[] call(zero), to_apply=sum", "sum takes 2 parameters, but is given 1"},
      {"f32[] while(zero), condition=sum, body=sum", "sum takes 2 parameters"},
      {"f32[] conditional(zero, zero), branch_computations={sum}", "the selector must be"},
      {"token[] outfeed(x, x)", "must be a token"},
      {R"(f32[3] custom-call(x), custom_call_target="f", output_to_operand_aliasing={{}: (0, {})})",
       "differ in size"},
  };
  for (const auto& [op, error] : cases) {
    const absl::StatusOr<Module> module =
        ParseModule(absl::StrCat(Combiner("sum", "f32", "add"), R"(ENTRY main {
      x = f32[2,3] parameter(0) v = f32[3] parameter(1) i = s32[] parameter(2) zero = f32[] constant(0)
      ROOT bad = )",
                                 op, "}"),
                    "m.hlo");
    EXPECT_THAT(module, testing::AllOf(FailsWith("m.hlo:8:7: bad ("), FailsWith(error))) << op;
  }
}

TEST(VerifierTest, ChecksTheHeaderAgainstTheEntry) {
  const std::string entry = "\nmain { ROOT r = negate(s32[2] parameter(0)) }";
  EXPECT_THAT(ParseModule("HloModule m, entry_computation_layout={(s32[3])->s32[2]}" + entry),
              FailsWith("entry_computation_layout"));
  EXPECT_THAT(ParseModule("HloModule m, input_output_alias={ {}: (1, {}, may-alias) }" + entry),
              FailsWith("names input 1, but there are 1"));
}

TEST(VerifierTest, RefusesCallsThatNestOrMultiplyWithoutBound) {
  const auto chain = [](int depth, absl::string_view body) {
    std::string text = "f0 { ROOT x = s32[] parameter(0) }";
    for (int i = 1; i <= depth; ++i) {
      absl::StrAppend(&text, "f", i, " { x = s32[] parameter(0) y = call(x), to_apply=f", i - 1,
                      body, body.empty() ? "" : absl::StrCat(i - 1), "}");
    }
    return ParseModule(text);
  };
  EXPECT_THAT(chain(200, ""), FailsWith("nest more than 128"));
  EXPECT_THAT(chain(40, " z = call(y), to_apply=f"), FailsWith("with its calls inlined"));
}

TEST(VerifierTest, FindsPositionsThatShareABufferButNotALayout) {
  const Module module = Parse(R"(
    callee { ROOT x = s32[2,3]{0,1} parameter(0) }
    ENTRY main { ROOT r = s32[2,3]{0,1} call(s32[2,3]{1,0} parameter(0)), to_apply=callee })");
  EXPECT_THAT(VerifyLayouts(module),
              FailsWith("x is s32[2,3]{0,1}, but must be laid out as s32[2,3]{1,0}"));
}

}  // namespace
}  // namespace hlov
