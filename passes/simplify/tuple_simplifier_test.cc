#include "hlov/passes/simplify/tuple_simplifier.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Module After(absl::string_view text) {
  return AfterProvedPass(Parse(text), {"the pass", SimplifyTuples});
}

bool Changes(absl::string_view text) {
  Module module = Parse(text);
  return SimplifyTuples(module);
}

TEST(TupleSimplifierTest, SimplifiesTuplesButNotOnesThatAreReordered) {
  const std::string parts =
      "main { p = (s32[], s32[]) parameter(0) a = get-tuple-element(p), index=0 b = "
      "get-tuple-element(p), index=1 ";
  EXPECT_EQ(After(parts + "ROOT r = tuple(a, b) }").entry()->size(), 1);
  EXPECT_FALSE(Changes(parts + "ROOT r = tuple(b, a) }"));
  EXPECT_EQ(
      CountOps(After(parts + "ROOT r = get-tuple-element(tuple(b, a)), index=1 }"), Opcode::kTuple),
      0);
}

}  // namespace
}  // namespace hlov
