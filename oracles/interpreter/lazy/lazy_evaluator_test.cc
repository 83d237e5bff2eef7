#include "hlov/oracles/interpreter/lazy/lazy_evaluator.h"

#include "hlov/core/text/printer.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/oracles/compare/arguments.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

constexpr int kModules = 3000;
constexpr int64_t kMaxSteps = 20'000'000;

// Compares each element that is not open with the interpreter's, and counts them.
std::string Disagreement(const Module& module, bool bounded, int64_t& compared) {
  const Leaves inputs = OrDie(
      RandomArguments(module, 0, bounded ? ValueRange::kModerate : ValueRange::kWithExtremes));
  const Observation expected = OrDie(Observe(module, inputs, kMaxSteps));
  // The two take different values from the host.
  if (!expected.events.empty()) return "";
  LazyHeap heap({.bounded = bounded}, kMaxSteps);
  LazyEvaluator evaluator(module, heap);
  const LazyArrays results = evaluator.Run(*module.entry(), Arguments(inputs).AsLazyArrays(heap));
  for (size_t leaf = 0; leaf < results.size(); ++leaf) {
    const Literal& array = expected.results[leaf];
    for (int64_t i = 0; i < array.size() && array.shape().is_array(); ++i) {
      const LazyElement element =
          heap.Read(*results[leaf], RowMajorIndex(i, array.shape().dimensions()));
      if (element.is_open() || heap.stopped()) continue;
      const LazyElement wanted = ElementOf(array, i);
      if (!(bounded ? AreWithinRounding(element, wanted) : HaveSameValue(element, wanted))) {
        return absl::StrCat("output ", leaf, " at ", i, " is ", element.real(), " or ",
                            element.integer, " with an error of ", element.error, ", not ",
                            wanted.real(), " or ", wanted.integer);
      }
      ++compared;
    }
  }
  return "";
}

void ExpectAgreement(bool bounded) {
  int64_t compared = 0;
  for (int seed = 0; seed < kModules; ++seed)
    EXPECT_EQ(Disagreement(GenerateModule(seed), bounded, compared), "")
        << ModuleText(GenerateModule(seed));
  EXPECT_GT(compared, 10 * kModules);
}

TEST(LazyEvaluatorTest, ExactArithmeticGivesTheInterpretersBits) {
  ExpectAgreement(/*bounded=*/false);
}

TEST(LazyEvaluatorTest, ErrorsCoverTheInterpretersRounding) { ExpectAgreement(/*bounded=*/true); }

TEST(LazyEvaluatorTest, OneElementOfAHugeProductCostsOneRow) {
  const Module module = Parse(R"(main {
    a = s32[1000000,64] iota(), iota_dimension=1
    b = s32[64,1000000] iota(), iota_dimension=1
    ROOT r = dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  })");
  LazyHeap heap({}, /*max_steps=*/300);
  LazyEvaluator evaluator(module, heap);
  EXPECT_EQ(heap.Read(*evaluator.Run(*module.entry(), {})[0], {999'999, 10}).integer, 63 * 32 * 10);
  EXPECT_EQ(heap.status(), absl::OkStatus());
}

}  // namespace
}  // namespace hlov
