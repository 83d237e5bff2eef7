#include "hlov/fuzz/trial/verdict_counts.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

TEST(VerdictCountsTest, ReadsBackWhatItStoresEvenWithASlashInAPassName) {
  const VerdictCounts counts = {{{"cse", "equivalence", Verdict::kProved}, 3},
                                {{"mine/fold", "in-place", Verdict::kTested}, 1}};
  const StoredVerdictCounts stored = {{"cse/equivalence/proved", 3},
                                      {"mine/fold/in-place/tested", 1}};
  EXPECT_EQ(ToStored(counts), stored);
  EXPECT_EQ(OrDie(FromStored(stored)), counts);
}

TEST(VerdictCountsTest, RefusesAKeyThatNamesNoVerdict) {
  EXPECT_THAT(FromStored({{"cse/proved", 1}}), FailsWith("pass/property/verdict"));
  EXPECT_THAT(FromStored({{"cse/equivalence/likely", 1}}), FailsWith("pass/property/verdict"));
}

}  // namespace
}  // namespace hlov
