#include "hlov/passes/padding/dynamic_padder.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>

#include "hlov/core/base/random.h"
#include "hlov/core/ir/dynamic_sizes.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::ElementsAre;

// Each makes an s32[<=6,2] `#out` of an s32[<=6,2] `#in`.
constexpr absl::string_view kLinks[] = {
    "#out = s32[<=6,2] multiply(#in, #in)",
    "#out = s32[<=6,2] reverse(#in), dimensions={0,1}",
    "#out = s32[<=6,2] sort(#in), dimensions={0}, to_apply=less",
    R"(#flat = s32[<=12] reshape(#in)
       #turned = s32[<=12] reverse(#flat), dimensions={0}
       #out = s32[<=6,2] reshape(#turned))",
    R"(#t = s32[2,<=6] transpose(#in), dimensions={1,0}
       #flat = s32[<=12] reshape(#t)
       #n = s32[] get-dimension-size(#in), dimensions={0}
       #out = s32[<=6,2] dynamic-reshape(#flat, #n, two))",
    R"(#gram = s32[2,2] dot(#in, #in), lhs_contracting_dims={0}, rhs_contracting_dims={0}
       #out = s32[<=6,2] dot(#in, #gram), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
    R"(#sums = s32[2] reduce(#in, zero), dimensions={0}, to_apply=sum
       #row = s32[1,2] reshape(#sums)
       #out = s32[<=6,2] dynamic-update-slice(#in, #row, subtract(n, s32[] constant(1)), zero))",
    "#out = s32[<=6,2] reduce-window(#in, zero), window={size=3x1 pad=1_1x0_0}, to_apply=sum",
    R"(#twice = s32[<=12,2] concatenate(#in, #in), dimensions={0}
       #row = s32[1,2] dynamic-slice(#twice, n, zero), dynamic_slice_sizes={1,2}
       #out = s32[<=6,2] dynamic-update-slice(#in, #row, zero, zero))",
    R"(#wider = s32[<=8,2] pad(#in, two), padding=1_1x0_0
       #turned = s32[<=8,2] reverse(#wider), dimensions={0}
       #row = s32[1,2] dynamic-slice(#turned, n, zero), dynamic_slice_sizes={1,2}
       #out = s32[<=6,2] dynamic-update-slice(#in, #row, zero, zero))",
    "#out = s32[<=6,2] conditional(two, #in, #in), branch_computations={same, backwards}",
    R"(#start = (s32[], s32[<=6,2]) tuple(zero, #in)
       #loop = (s32[], s32[<=6,2]) while(#start), condition=test, body=body
       #out = s32[<=6,2] get-tuple-element(#loop), index=1)",
};

std::string Chain(absl::Span<const absl::string_view> links) {
  std::string text = absl::StrCat(Combiner("sum", "s32", "add"), R"(
    less { ROOT r = compare(s32[] parameter(0), s32[] parameter(1)), direction=LT }
    same { ROOT x = s32[<=6,2] parameter(0) }
    backwards { ROOT r = s32[<=6,2] reverse(s32[<=6,2] parameter(0)), dimensions={0} }
    test {
      i = get-tuple-element((s32[], s32[<=6,2]) parameter(0)), index=0
      ROOT r = compare(i, s32[] constant(3)), direction=LT
    }
    body {
      state = (s32[], s32[<=6,2]) parameter(0)
      i = get-tuple-element(state), index=0
      a = s32[<=6,2] get-tuple-element(state), index=1
      turned = s32[<=6,2] reverse(a), dimensions={0}
      ROOT r = tuple(add(i, s32[] constant(1)), s32[<=6,2] subtract(s32[<=6,2] add(a, a), turned))
    }
    ENTRY main {
      x = s32[6,2] parameter(0)
      n = s32[] parameter(1)
      zero = s32[] constant(0)
      two = s32[] constant(2)
      v0 = s32[<=6,2] set-dimension-size(x, n), dimensions={0}
  )");
  for (size_t i = 0; i < links.size(); ++i) {
    absl::StrAppend(&text,
                    absl::StrReplaceAll(links[i], {{"#in", absl::StrCat("v", i)},
                                                   {"#out", absl::StrCat("v", i + 1)},
                                                   {"#", absl::StrCat("link", i, "_")}}),
                    "\n");
  }
  return absl::StrCat(text, "ROOT r = s32[<=6,2] copy(v", links.size(), ") }");
}

void ExpectRightAtEverySize(const std::string& text) {
  const Module module = Parse(text);
  HLOV_ASSERT_OK_AND_ASSIGN(const Executable executable, Compile(module.Clone()));
  for (int size = 1; size <= 6; ++size) {
    const Leaves arguments =
        Values({"s32[6,2] {{5, -3}, {2, 8}, {-7, 1}, {4, 4}, {9, -6}, {-1, 3}}",
                absl::StrCat("s32[] ", size)});
    HLOV_ASSERT_OK_AND_ASSIGN(const Interpretation expected, Interpret(module, arguments));
    EXPECT_EQ(expected.unspecified, std::nullopt) << text;
    EXPECT_EQ(Texts(OrDie(executable.Run(arguments))), Texts(expected.results)) << text;
  }
}

TEST(DynamicPadderTest, NoOpSeesThePadding) {
  for (const absl::string_view link : kLinks) ExpectRightAtEverySize(Chain({link}));
}

TEST(DynamicPadderTest, NoOpSeesWhatAnotherLeftInThePadding) {
  Random random(1);
  for (int i = 0; i < 20; ++i)
    ExpectRightAtEverySize(
        Chain({random.Choose(kLinks), random.Choose(kLinks), random.Choose(kLinks)}));
}

TEST(DynamicPadderTest, AnArgumentMayHaveAnySizeUpToItsBound) {
  const Module module =
      Parse("main { ROOT r = s32[<=4] reverse(s32[<=4] parameter(0)), dimensions={0} }");
  const Executable executable = OrDie(Compile(module.Clone()));
  EXPECT_THAT(Texts(OrDie(executable.Run(Values({"s32[3] {1, 2, 3}"})))),
              ElementsAre("s32[3] {3, 2, 1}"));
  EXPECT_THAT(Texts(OrDie(executable.Run(Values({"s32[0] {}"})))), ElementsAre("s32[0] {}"));
  EXPECT_THAT(executable.Run(Values({"s32[5] {1, 2, 3, 4, 5}"})), FailsWith("s32[<=4]"));
}

TEST(DynamicPadderTest, AnInitialValueThatIsNoIdentityIsOpenAtSizeZeroToo) {
  const Module module = Parse(Combiner("sum", "s32", "add") + R"(ENTRY main {
      ROOT r = s32[] reduce(s32[<=4] parameter(0), s32[] constant(100)), dimensions={0}, to_apply=sum
    })");
  EXPECT_NE(OrDie(Interpret(module, Values({"s32[0] {}"}))).unspecified, std::nullopt);
}

TEST(DynamicPadderTest, TheCheckCatchesAMissingMask) {
  const auto sum_of = [](absl::string_view array) {
    return Parse(absl::StrCat(
        Combiner("sum", "s32", "add"), R"(ENTRY main {
      x = s32[4] parameter(0)
      n = clamp(s32[] constant(0), s32[] parameter(1), s32[] constant(4))
      y = )",
        array, "\nROOT r = s32[] reduce(y, s32[] constant(0)), dimensions={0}, to_apply=sum }"));
  };
  const Module before = sum_of("s32[<=4] set-dimension-size(x, n), dimensions={0}");
  Module padded = before.Clone();
  EXPECT_TRUE(OrDie(PadDynamicSizes(padded)));
  EXPECT_FALSE(HasDynamicSizes(padded));
  EXPECT_THAT(CheckEquivalence(before, padded, {}), IsTested());
  EXPECT_THAT(CheckEquivalence(before, sum_of("copy(x)"), {}), IsRefuted());
}

}  // namespace
}  // namespace hlov
