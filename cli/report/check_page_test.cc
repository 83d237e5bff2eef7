#include "hlov/cli/report/check_page.h"

#include "hlov/cli/report/html.h"
#include "hlov/core/text/dot.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::HasSubstr;
using testing::Not;

// `kept` is needed until the end, so `other` may not take its bytes.
constexpr const char* kModule = R"(ENTRY main {
  x = s32[16] parameter(0), metadata={source_file="<script>alert(1)</script>&lt;\"\\N.py" source_line=3}
  kept = sort(x), dimensions={0}, to_apply={ ROOT r = compare(s32[] parameter(0), s32[] parameter(1)), direction=LT }
  other = sort(x), dimensions={0}, to_apply={ ROOT r = compare(s32[] parameter(0), s32[] parameter(1)), direction=GT }
  back = reverse(other), dimensions={0}
  turned = reverse(kept), dimensions={0}
  ROOT total = add(turned, back) })";

std::string PageOf(const Trace& trace) {
  return html::Page("<title>", CheckSection("<b>m</b>.hlo", &trace, CheckTrace(trace)));
}

Trace Colliding() {
  Trace trace = OrDie(RunTraced(PipelineFor(), Parse(kModule)));
  for (BufferPlan::Slice& slice : trace.plan.value().slices) slice.offset = 0;
  return trace;
}

TEST(CheckPageTest, ARightCompilationHasNothingMarked) {
  EXPECT_THAT(
      PageOf(OrDie(RunTraced(PipelineFor(), Parse(kModule)))),
      testing::AllOf(HasSubstr("<p class=\"proved\">proved"), HasSubstr("<rect class=\"value\""),
                     Not(HasSubstr("class=\"collision\"")), Not(HasSubstr("marked"))));
}

TEST(CheckPageTest, ShowsTheDiffOfTheGuiltyPassAmongSeveralOfItsName) {
  const Pass right{"twice", [](Module& module) {
                     Named(module, "total").name = "sum";
                     return true;
                   }};
  const Pass wrong{"twice", [](Module& module) {
                     Named(module, "sum").opcode = Opcode::kXor;
                     return true;
                   }};
  const std::string page = PageOf(OrDie(RunTraced({{right, wrong}}, Parse(kModule))));
  EXPECT_THAT(page, HasSubstr("<span class=\"removed\">-%sum = s32[16] add("));
  EXPECT_THAT(page, HasSubstr("<span class=\"added\">+%sum = s32[16] xor("));
  EXPECT_THAT(page, HasSubstr("class=\"node marked\""));
}

TEST(CheckPageTest, ABrowserShowsTheCollisionAndKeepsNamesText) {
  const ScratchFolder folder;
  const std::filesystem::path page = folder.Write("page.html", PageOf(Colliding()));
  const ProgramOutput browser = folder.Run(
      {"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
       "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=profile",
       "--dump-dom", "file://" + page.string()});
  constexpr int kNotFound = 127;
  if (browser.code == kNotFound && !std::getenv("HLOV_REQUIRE_TOOLS"))
    GTEST_SKIP() << "chromium is not installed";
  ASSERT_EQ(browser.code, 0) << browser.err;
  EXPECT_THAT(
      browser.out,
      testing::AllOf(HasSubstr("the culprit is buffer-assignment"),
                     HasSubstr("<rect class=\"collision\""), HasSubstr("class=\"node marked\""),
                     HasSubstr("&lt;script&gt;alert(1)&lt;/script&gt;&amp;lt;"),
                     HasSubstr("&lt;b&gt;m&lt;/b&gt;.hlo")));
  EXPECT_THAT(browser.out, testing::AllOf(Not(HasSubstr("<script")), Not(HasSubstr("<b>"))));
}

TEST(DotTest, AQuoteOrBackslashInMetadataCannotEndALabel) {
  EXPECT_THAT(DotText(Parse(kModule)), HasSubstr(R"(</script>&amp;lt;\\:3")"));
}

}  // namespace
}  // namespace hlov
