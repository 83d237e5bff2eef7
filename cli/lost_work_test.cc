// Whatever happens to hlov, no process or folder stays behind and no result is lost.
#include <nlohmann/json.hpp>

#include "hlov/core/base/files.h"
#include "hlov/core/text/npy.h"
#include "hlov/core/text/npz.h"
#include "hlov/core/text/parser.h"
#include "hlov/fuzz/trial/trial.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::HasSubstr;

class LostWorkTest : public testing::Test {
 protected:
  LostWorkTest() {
    std::filesystem::create_directory(folder_.path() / "tmp");
    std::filesystem::copy(HLOV_SOURCE_DIR "/examples/swap_loop.hlo", folder_.path());
  }

  // In the script, $0 is hlov.
  ProgramOutput Shell(const std::string& script) const {
    return folder_.Run(
        {"/bin/sh", "-c", "export HERE=$PWD TMPDIR=$PWD/tmp; " + script, HLOV_COMMAND});
  }

  // Kills hlov once a command of its own hangs, and looks while the test's own processes still
  // live.
  std::string LeftAfterKilling(const std::string& arguments) const {
    folder_.Write(
        "hang",
        R"(sleep 1000 & first=$!; setsid sleep 1000 & echo $first $! $$ >"$HERE/pids.new"; mv "$HERE/pids.new" "$HERE/pids"; wait)");
    const char* script = R"sh( & hlov=$!
      until [ -s pids ] || ! kill -0 $hlov; do sleep 0.05; done
      [ -s pids ] || echo it never hung
      kill -KILL $hlov
      left() {
        for pid in $(cat pids); do grep -sq 'State:.[^Z]' /proc/$pid/status && echo $pid; done
        ls tmp
      }
      for try in $(seq 400); do [ -z "$(left)" ] && break; sleep 0.05; done
      left)sh";
    return Shell(absl::StrCat("\"$0\" ", arguments, script)).out;
  }

  ScratchFolder folder_;
};

TEST_F(LostWorkTest, KillingACampaignKillsItsHangingCommandAndKeepsItsFindings) {
  // The first call tries the set-up, and the second makes a finding. The third hangs once that is
  // on disk.
  folder_.Write("pass",
                R"(echo >>calls; case $(wc -l <calls) in 1) cat;; 2) exit 1;; *) sh hang;; esac)");
  EXPECT_EQ(LeftAfterKilling("fuzz --seed 1 --jobs 1 --pass-command 'sh pass'"), "");
  EXPECT_EQ(OrDie(ListFiles(folder_.path() / "findings/pass-command-error")).size(), 1);
}

TEST_F(LostWorkTest, KillingAReductionKillsItsTestAndKeepsTheBestSoFar) {
  folder_.Write("test", R"(grep -q multiply "$1" || exit 1
    echo >>"$HERE/calls"; [ $(wc -l <"$HERE/calls") -le 3 ] || sh "$HERE/hang")");
  EXPECT_EQ(LeftAfterKilling(R"(reduce swap_loop.hlo --test 'sh "$HERE/test"' -o best.hlo)"), "");
  const std::string best = OrDie(ReadFile(folder_.path() / "best.hlo"));
  EXPECT_THAT(best, HasSubstr("multiply"));
  EXPECT_LT(Parse(best).instruction_count(),
            Parse(OrDie(ReadFile(folder_.path() / "swap_loop.hlo"))).instruction_count());
}

TEST_F(LostWorkTest, AProgramIsStoppedAtItsLimits) {
  EXPECT_NE(OrDie(RunProgram({"sleep", "1000"}, "", {}, std::chrono::milliseconds(50))).code, 0);
  EXPECT_THAT(OrDie(RunProgram({"cat", "/dev/zero"})).err, HasSubstr("256 MiB"));
}

TEST_F(LostWorkTest, TheEndOfAnOrphanDoesNotStopItsProgram) {
  EXPECT_EQ(Shell("(true &); sleep 0.1; echo done").out, "done\n");
}

TEST_F(LostWorkTest, ABrokenSetUpIsNoFinding) {
  const ProgramOutput output = Shell(R"("$0" fuzz --count 2 --pass-command no-such-program)");
  EXPECT_EQ(output.code, 2);
  EXPECT_THAT(output.err, HasSubstr("no-such-program"));
}

TEST_F(LostWorkTest, NoCommandOverwritesItsInput) {
  const std::string before = OrDie(ReadFile(folder_.path() / "swap_loop.hlo"));
  ASSERT_EQ(Shell(R"("$0" opt swap_loop.hlo --dump-to dump)").code, 0);
  for (const char* arguments :
       {"compile swap_loop.hlo -o ./swap_loop.hlo", "check swap_loop.hlo --report swap_loop.hlo",
        "reduce swap_loop.hlo --test true -o swap_loop.hlo",
        "compile - -o swap_loop.hlo <swap_loop.hlo",
        "check dump --report dump/*.before_optimizations.txt",
        "opt dump/*.before_optimizations.txt --dump-to dump"}) {
    EXPECT_THAT(Shell(absl::StrCat("\"$0\" ", arguments)).err,
                HasSubstr("would overwrite the input"))
        << arguments;
  }
  EXPECT_EQ(OrDie(ReadFile(folder_.path() / "swap_loop.hlo")), before);
}

TEST_F(LostWorkTest, AMergeNamesWhatIsMissingAndAddsUpTheRest) {
  const ProgramOutput output = Shell(
      R"("$0" fuzz --seed 1 --count 2 --shard 1/4 --out b >&2; "$0" merge a b --out all --json)");
  EXPECT_EQ(output.code, 3);
  const nlohmann::json report = nlohmann::json::parse(output.out);
  EXPECT_EQ(report["modules"], 2);
  EXPECT_EQ(report["finished"], false);
  EXPECT_THAT(report["missing"].dump(), HasSubstr("of the 4 shards of seed 1: 0, 2 to 3"));
}

TEST_F(LostWorkTest, AKnownFindingHidesOnlyWhatReducesToItsLike) {
  folder_.Write("known.hlo",
                "// hlov-finding: 1\n// culprit: pass-command\n// property: error\n"
                "main { ROOT r = add(s32[] constant(1), s32[] constant(1)) }");
  // Nearly every module has an add, but that is not what this command fails on.
  const auto campaign = [&](const char* op) {
    return Shell(absl::StrCat(
        R"("$0" fuzz --seed 1 --count 3 --jobs 1 --known known.hlo --out )", op,
        R"( --pass-command 'text=$(cat); echo "$text"; ! echo "$text" | grep -q " )", op, "(\"'"));
  };
  EXPECT_EQ(campaign("compare").code, 1);
  EXPECT_FALSE(OrDie(ListFiles(folder_.path() / "compare/pass-command-error")).empty());
  EXPECT_EQ(campaign("add").code, 0);
  EXPECT_FALSE(OrDie(ListFiles(folder_.path() / "add/known")).empty());
}

TEST(FailureTest, CrashesAreTheSameOnlyWithTheSameSignalAndCheck) {
  const auto crash = [](const char* seen) { return Failure{"fusion", "crash", seen}.signature(); };
  const std::string check =
      crash("the process died (Aborted): hlov: internal error at a.cc:1: expected x");
  EXPECT_EQ(check,
            crash("the process died (Aborted): note\nhlov: internal error at a.cc:1: expected x"));
  EXPECT_NE(check, crash("the process died (Aborted): hlov: internal error at a.cc:2: expected y"));
  EXPECT_NE(crash("the process died (Aborted)"), crash("the process died (Segmentation fault)"));
}

TEST(BadFileTest, AByteOfOneTypeIsNotReadAsAnother) {
  std::string e5m2 = EncodeNpy(Values({"f8e5m2[1] {1}"})[0]);
  e5m2.replace(e5m2.find("<V1"), 3, "<f1");
  const std::vector<NamedLeaf> wanted = {{"x", Shape::Array(ElementType::kF8E4M3FN, {1})}};
  EXPECT_THAT(FitArrays({OrDie(DecodeNpy(e5m2))}, "f.npz", "arg", wanted),
              FailsWith("is f8e5m2[1]"));
  EXPECT_THAT(FitArrays(Values({"u8[1] {1}"}), "f.npz", "arg", wanted), FailsWith("is u8[1]"));
}

TEST(BadFileTest, PastedTextGetsItsCause) {
  const std::string module = "HloModule m\nmain { ROOT r = s32[] constant(1) }\n";
  EXPECT_THAT(ParseModule("\x1B[32m" + module), FailsWith("colour codes"));
  EXPECT_THAT(ParseModule("```\n" + module + "```"), FailsWith("code fences"));
  EXPECT_THAT(ParseModule("I0101 12:00:00 dump.cc:1] " + module), FailsWith("prefix of a log"));
  EXPECT_THAT(ParseModule("HloModule m\nmain {\xC2\xA0ROOT r = s32[] constant(1) }"),
              FailsWith("no-break spaces"));
  EXPECT_THAT(ParseModule("PK\x03\x04"), FailsWith("archive"));
}

TEST(BadFileTest, ACalleeMayFollowItsCaller) {
  const Module module = Parse(
      "ENTRY main { ROOT r = s32[] call(), to_apply=later }\nlater { ROOT c = s32[] constant(1) }");
  EXPECT_EQ(module.entry()->root()->callee()->root()->name, "c");
  EXPECT_THAT(ParseModule("ENTRY main { ROOT r = s32[] call(), to_apply=never }"),
              FailsWith("no computation named never"));
  EXPECT_THAT(
      ParseModule(
          "ENTRY a { ROOT r = s32[] call(), to_apply=b }\nb { ROOT r = s32[] call(), to_apply=a }"),
      FailsWith("calls itself"));
}

TEST_F(LostWorkTest, TheLimitOnMemoryCountsWhatThePlanNeeds) {
  // The broadcast would take 32 GiB if it were stored.
  folder_.Write("m.hlo",
                "main { wide = f32[8589934592] broadcast(f32[] parameter(0)), dimensions={} ROOT r "
                "= slice(wide), slice={[0:1000000]} }");
  EXPECT_EQ(Shell(R"("$0" run m.hlo)").code, 0);
  EXPECT_THAT(Shell(R"("$0" run m.hlo --max-memory 1MiB)").err, HasSubstr("limit on memory"));
}

}  // namespace
}  // namespace hlov
