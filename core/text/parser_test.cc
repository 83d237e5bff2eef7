#include "hlov/core/text/parser.h"

#include <absl/strings/str_replace.h>

#include "hlov/core/text/literal_text.h"
#include "hlov/core/text/printer.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

constexpr const char* kPrinted =
    R"(HloModule m, is_scheduled=true, input_output_alias={ {0}: (0, {}, may-alias) }, entry_computation_layout={(f32[2,3]{0,1})->(f32[2,3]{1,0}, token[])}, num_partitions=1

%sum {
  %x = f32[] parameter(0)
  %y = f32[] parameter(1)
  ROOT %r = f32[] add(%x, %y)
}

ENTRY %main.7 {
  %p = f32[2,3]{0,1} parameter(0), metadata={op_name="jit(f)/größe, \"x\"" source_line=3}
  %zero = f32[] constant(-0.0)
  %pooled = f32[2,3]{1,0} reduce-window(%p, %zero), to_apply=%sum, window={size=1x2 pad=0_0x1_0}
  %tiled = f32[<=8]{0:T(8)S(1)} frobnicate(%p), sharding={devices=[2]<=[2]}, mystery=[1,{2}]
  %elided = f32[99]{0} constant({...})
  %start = token[] after-all(), control-predecessors={%pooled}
  ROOT %t = (f32[2,3]{1,0}, token[]) tuple(%pooled, %start)
}
)";

TEST(ParserTest, PrintsBackWhatItReadsUnknownPartsIncluded) {
  EXPECT_EQ(ModuleText(Parse(kPrinted)), kPrinted);
}

TEST(ParserTest, KeepsAComputationThatFollowsTheEntryInItsPlace) {
  const std::string text =
      absl::StrCat(kPrinted, "\n%unused {\n  ROOT %x = f32[] parameter(0)\n}\n");
  EXPECT_EQ(ModuleText(Parse(text)), text);
}

TEST(ParserTest, ReadsAFileAsPeopleSaveIt) {
  const std::string saved =
      "\xEF\xBB\xBF// note\r\n" +
      absl::StrReplaceAll(kPrinted, {{"\n", " \r\n"}, {"  %", "\t/* c */ %"}});
  EXPECT_EQ(ModuleText(Parse(saved)), kPrinted);
}

TEST(ParserTest, ReadsTheLongFormOfXlasDumps) {
  const Module module = Parse(R"(HloModule m

FileNames
1 "a.py"

ENTRY %main (p.1: (s32[], f32[2])) -> f32[2] {
  %p.1 = (s32[], /*index=1*/f32[2]{0}) parameter(0)
  ROOT %e = f32[2]{0} get-tuple-element((s32[], f32[2]{0}) %p.1), index=1
})");
  EXPECT_EQ(module.entry()->root()->operand(0)->name, "p.1");
  EXPECT_THAT(ModuleText(module), testing::HasSubstr("FileNames\n1 \"a.py\""));
}

TEST(ParserTest, AnErrorGivesThePlaceAndTheLine) {
  EXPECT_EQ(ParseModule("main {\n  ROOT r = f32[] negate(ghost)\n}", "m.hlo").status().message(),
            "m.hlo:2:25: no instruction named ghost comes before this\n  ROOT r = f32[] "
            "negate(ghost)\n                        ^");
}

TEST(ParserTest, NamesTheCauseOfBadInput) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "expected a computation"},
      {"#loc = loc(unknown)\nmodule @jit_f { func.func public @main() {} }", "this is StableHLO"},
      {"\n\x05jit_f\x12\x04main", "protobuf"},
      {"\xFF\xFEH", "UTF-16"},
      {"main { x = f32[] parameter(1) }", "has no parameter(0)"},
      {"main { x = f32[] parameter(0) x = f32[] negate(x) }", "already an instruction named x"},
      {"main { x = f32[2,2]{0,0} parameter(0) }", "layout"},
      {"main { x = s8[] constant(200) }", "s8"},
      {"main { x = s8[3] constant({1, 2}) }", "must have 3 entries"},
      {"main { x = f32[4294967296,4294967296] parameter(0) }", "2^56"},
      {"main { x = " + std::string(100'000, '('), "nest"},
  };
  for (const auto& [text, error] : cases)
    EXPECT_THAT(ParseModule(text), FailsWith(error)) << text.substr(0, 80);
}

TEST(ParserTest, EveryTruncationIsAnErrorOrAModule) {
  const absl::string_view text = kPrinted;
  for (size_t size = 0; size + 2 < text.size(); ++size)
    EXPECT_FALSE(ParseModule(text.substr(0, size)).ok()) << size;
}

TEST(LiteralTextTest, EveryTypeReadsBackWithTheSameBits) {
  Random random(1);
  for (const TypeInfo& info : kTypes) {
    if ((info.kind & kArrays) == 0) continue;
    const Literal value =
        RandomLiteral(Shape::Array(info.type, {3, 200}), ValueRange::kWithExtremes, random);
    EXPECT_EQ(OrDie(ParseLiteral(LiteralText(value))), value) << info.name;
  }
}

}  // namespace
}  // namespace hlov
