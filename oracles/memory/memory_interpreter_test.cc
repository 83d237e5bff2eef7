#include "hlov/oracles/memory/memory_interpreter.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::HasSubstr;

std::string FaultOf(absl::string_view text, const InstructionOrder& order = nullptr) {
  return OrDie(RunInMemory(Parse(text), Values({"s32[4] {1, 2, 3, 4}"}), {.order = order}))
      .fault.value_or("none");
}

constexpr const char* kUnorderedReadAndUpdate = R"(main {
  old = negate(s32[4] parameter(0))
  reader = not(old)
  updated = dynamic-update-slice(old, s32[1] constant({9}), s32[] constant(0))
  ROOT r = tuple(reader, updated)
})";

TEST(MemoryInterpreterTest, GivesThePureResultsOfASafeOrder) {
  const MemoryRun run =
      OrDie(RunInMemory(Parse(kUnorderedReadAndUpdate), Values({"s32[4] {1, 2, 3, 4}"})));
  EXPECT_THAT(Texts(run.results),
              testing::ElementsAre("s32[4] {0, 1, 2, 3}", "s32[4] {9, -2, -3, -4}"));
}

TEST(MemoryInterpreterTest, SomeRandomOrderShowsAMissingEdge) {
  std::vector<std::string> faults;
  for (uint64_t seed = 0; seed < 30; ++seed)
    faults.push_back(FaultOf(kUnorderedReadAndUpdate, RandomOrders(seed)));
  EXPECT_THAT(faults,
              testing::Contains(testing::AllOf(HasSubstr("reader reads old from bytes [0, 16)"),
                                               HasSubstr("but finds updated"))));
}

TEST(MemoryInterpreterTest, CatchesAnOverwriteEvenIfTheBytesAreEqual) {
  EXPECT_THAT(FaultOf(R"(main {
    old = negate(s32[4] parameter(0))
    ROOT r = add(old, dynamic-update-slice(old, s32[1] constant({-1}), s32[] constant(0)))
  })"),
              HasSubstr("needs old"));
}

TEST(MemoryInterpreterTest, CatchesAWriteToReadOnlyMemory) {
  EXPECT_THAT(FaultOf("main { x = s32[4] parameter(0) ROOT r = not(dynamic-update-slice(x, s32[1] "
                      "constant({9}), s32[] constant(0))) }"),
              HasSubstr("over the parameter x, which is read-only"));
}

TEST(MemoryInterpreterTest, CatchesTwoIterationsOfOneInstructionThatConflict) {
  EXPECT_THAT(FaultOf(R"(HloModule m, input_output_alias={ {}: (0, {}, may-alias) }
    main { ROOT r = reverse(s32[4] parameter(0)), dimensions={0} })"),
              HasSubstr("iteration {3} overwrites bytes [12, 16)"));
}

TEST(MemoryInterpreterTest, IgnoresTheReadsOfDeadInstructions) {
  EXPECT_EQ(FaultOf(R"(main {
    old = negate(s32[4] parameter(0))
    ROOT updated = dynamic-update-slice(old, s32[1] constant({9}), s32[] constant(0))
    dead = add(old, updated)
  })"),
            "none");
}

}  // namespace
}  // namespace hlov
