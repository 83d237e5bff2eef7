#include <absl/strings/str_join.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>

#include "hlov/core/base/files.h"
#include "hlov/core/base/run_program.h"
#include "hlov/core/text/npz.h"
#include "hlov/fuzz/trial/finding.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::HasSubstr;

class CommandTest : public testing::Test {
 protected:
  CommandTest() {
    folder_.Write(
        "m.hlo",
        "HloModule m\nENTRY main {\n  x = s32[2] parameter(0)\n  ROOT r = s32[2] negate(x)\n}\n");
    std::filesystem::copy(HLOV_SOURCE_DIR "/examples", folder_.path());
  }

  ProgramOutput Hlov(std::vector<std::string> words, int code, absl::string_view input = "") const {
    words.insert(words.begin(), HLOV_COMMAND);
    ProgramOutput result = folder_.Run(words, input);
    EXPECT_EQ(result.code, code) << absl::StrJoin(words, " ") << "\n" << result.out << result.err;
    return result;
  }
  nlohmann::json Json(std::vector<std::string> words, int code) const {
    words.emplace_back("--json");
    return nlohmann::json::parse(Hlov(words, code).out);
  }
  void Save(const std::string& name, const std::vector<std::string>& values) const {
    HLOV_CHECK(WriteNpz(folder_.path() / name, "arg", Values(values)).ok());
  }

  ScratchFolder folder_;
};

TEST_F(CommandTest, EveryCommandHasHelp) {
  for (const char* command : {"run", "opt", "compile", "ops", "bench", "check", "prove",
                              "prove-buffers", "gen", "fuzz", "merge", "reduce", "repro"}) {
    EXPECT_THAT(Hlov({command, "--help"}, 0).out, HasSubstr("--json"));
  }
  EXPECT_THAT(Hlov({"run", "m.hlo", "--bogus"}, 2).err, HasSubstr("--bogus"));
}

TEST_F(CommandTest, RunsFromAndToNpzOnEachBackEnd) {
  Save("in.npz", {"s32[2] {1, 2}"});
  for (const char* backend : {"cpu", "gpu-sim", "interpreter"}) {
    Hlov({"run", "m.hlo", "--backend", backend, "--inputs", "in.npz", "--output", "out.npz"}, 0);
    EXPECT_EQ(OrDie(ReadNpz(folder_.path() / "out.npz", "out")), Values({"s32[2] {-1, -2}"}));
  }
  EXPECT_EQ(Hlov({"run", "-"}, 0, "main { ROOT r = not(s8[] constant(1)) }").out,
            "out0 = s8[] -2\n");
}

TEST_F(CommandTest, BadInputGetsExitTwoAndSaysWhereAndWhy) {
  folder_.Write("größe.hlo", "main {\n  ROOT r = s32[3] negate(s32[2] parameter(0))\n}");
  EXPECT_THAT(Hlov({"run", "größe.hlo"}, 2).err,
              HasSubstr("größe.hlo:2:3: r (negate): it is declared s32[3], but computes s32[2]"));
  EXPECT_THAT(Json({"check", "absent.hlo"}, 2)["error"], HasSubstr("cannot read absent.hlo"));
  Save("in.npz", {"f32[2] {1, 2}"});
  EXPECT_THAT(Hlov({"run", "m.hlo", "--inputs", "in.npz"}, 2).err,
              HasSubstr("in.npz: arg0 is f32[2], but the parameter x is s32[2]"));
  EXPECT_THAT(Hlov({"fuzz", "--shard", "2/2"}, 2).err, HasSubstr("0 <= I < N"));
}

TEST_F(CommandTest, OptPrintsDumpsAndExplains) {
  EXPECT_THAT(Hlov({"opt", "swap_loop.hlo", "--target", "cpu", "--dump-to", "dump"}, 0).out,
              HasSubstr("is_scheduled=true"));
  const std::string dumped = "dump/module_0000.swap_loop.cpu_after_optimizations";
  Hlov({"prove", "swap_loop.hlo", dumped + ".txt"}, 0);
  Hlov({"prove-buffers", dumped + ".txt", dumped + "-buffer-assignment.txt"}, 0);
  EXPECT_THAT(Hlov({"opt", "swap_loop.hlo", "--explain-copies"}, 0).out,
              HasSubstr("would overwrite"));
}

TEST_F(CommandTest, BenchAndCheckHaveTheirKeys) {
  const nlohmann::json bench = Json({"bench", "m.hlo"}, 0);
  for (const char* key : {"compile_ms", "run_ms", "temp_bytes", "copy_bytes"})
    EXPECT_TRUE(bench.contains(key)) << key;
  const nlohmann::json check = Json({"check", "swap_loop.hlo"}, 0);
  EXPECT_EQ(check["verdict"], "proved");
  EXPECT_EQ(check["culprit"], nullptr);
  EXPECT_EQ(check["steps"].back()["property"], "plan");
}

TEST_F(CommandTest, RunAndBenchKeepToTheLimitOnMemory) {
  const char* module = "main { ROOT r = negate(s32[1000] parameter(0)) }";
  for (const char* command : {"run", "bench"}) {
    EXPECT_THAT(Hlov({command, "-", "--max-memory", "1KiB"}, 2, module).err,
                HasSubstr("the limit on memory"));
    Hlov({command, "-", "--max-memory", "1MiB"}, 0, module);
  }
}

// Only `reduce` writes files with such names beside its output.
TEST_F(CommandTest, RunTakesInputsThatAreNamedAfterItsOutput) {
  Save("case.inputs.npz", {"s32[2] {1, 2}"});
  Hlov({"run", "m.hlo", "--inputs", "case.inputs.npz", "--output", "case.npz"}, 0);
  EXPECT_EQ(OrDie(ReadNpz(folder_.path() / "case.npz", "out")), Values({"s32[2] {-1, -2}"}));
}

TEST_F(CommandTest, AWitnessMakesTheTwoModulesRunDifferently) {
  EXPECT_EQ(Json({"prove", "swap_loop.hlo", "swap_loop_miscompiled.hlo", "--witness", "w.npz",
                  "--emit-smt", "smt"},
                 1)["verdict"],
            "refuted");
  EXPECT_NE(Hlov({"run", "swap_loop.hlo", "--inputs", "w.npz"}, 0).out,
            Hlov({"run", "swap_loop_miscompiled.hlo", "--inputs", "w.npz"}, 0).out);
  EXPECT_THAT(OrDie(ReadFile(OrDie(ListFiles(folder_.path() / "smt")).at(0))),
              HasSubstr("(check-sat)"));
  EXPECT_EQ(Json({"prove-buffers", "swap_loop.hlo"}, 1)["verdict"], "refuted");
}

TEST_F(CommandTest, AWrongFusionInADumpHasAWitnessOfTheModulesArguments) {
  const std::string shift =
      "{ x = s32[8] parameter(0) head = slice(x), slice={[0:7]} "
      "ROOT r = dynamic-update-slice(x, head, s32[] constant(1)) }";
  const auto fused = [&](const char* operand) {
    return absl::StrCat("shift ", shift, "ENTRY main { x = s32[8] parameter(0) ROOT f = fusion(",
                        operand, "), kind=kLoop, calls=shift }");
  };
  std::filesystem::create_directory(folder_.path() / "dump");
  const std::string first = "dump/module_0000.m.0000.p.after_pipeline-start.before_fusion.txt";
  folder_.Write(first, "main " + shift);
  folder_.Write("dump/module_0000.m.0001.p.after_fusion.before_copy-insertion.txt", fused("x"));
  folder_.Write("dump/module_0000.m.0002.p.after_copy-insertion.before_dce.txt", fused("copy(x)"));
  EXPECT_EQ(Json({"check", "dump", "--witness", "w.npz"}, 1)["culprit"], "fusion");
  Hlov({"run", first, "--inputs", "w.npz"}, 0);
}

TEST_F(CommandTest, ADumpThatEndsEarlySaysWhatIsUnchecked) {
  std::filesystem::create_directory(folder_.path() / "dump");
  const char* text = "main { ROOT r = negate(s32[] parameter(0)) }";
  folder_.Write("dump/module_0000.m.before_optimizations.txt", text);
  folder_.Write("dump/module_0000.m.0000.p.after_cse.before_dce.txt", absl::StrCat(text, "\n"));
  const nlohmann::json report = Json({"check", "dump"}, 3);
  EXPECT_EQ(report["steps"][0]["verdict"], "proved");
  EXPECT_THAT(report["unchecked"].dump(),
              testing::AllOf(HasSubstr("code-generation"), HasSubstr("buffer-assignment"),
                             HasSubstr("unfinished"), HasSubstr("the last pass that ran is cse")));
}

TEST_F(CommandTest, APassThatLeavesAnIllFormedModuleIsRefuted) {
  std::filesystem::create_directory(folder_.path() / "dump");
  folder_.Write("dump/module_0000.m.0000.p.after_pipeline-start.before_cse.txt",
                "main { ROOT r = s32[2] negate(s32[2] parameter(0)) }");
  folder_.Write("dump/module_0000.m.0001.p.after_cse.before_dce.txt",
                "main { ROOT r = s32[2] negate(s32[3] parameter(0)) }");
  EXPECT_EQ(Json({"check", "dump", "--witness", "w.npz"}, 1)["culprit"], "cse");
  EXPECT_TRUE(std::filesystem::exists(folder_.path() / "w.npz"));
}

TEST_F(CommandTest, TheSummaryOfManyModulesIsShortAndNamesTheWrongOne) {
  std::filesystem::create_directory(folder_.path() / "dump");
  constexpr int kModules = 256;
  for (int i = 0; i < kModules; ++i) {
    const std::string name = absl::StrCat("dump/module_", 1000 + i, ".m.");
    folder_.Write(name + "0000.p.after_pipeline-start.before_cse.txt",
                  "main { ROOT r = negate(s32[] parameter(0)) }");
    folder_.Write(
        name + "0001.p.after_cse.before_dce.txt",
        absl::StrCat("main { ROOT s = ", i == 100 ? "not" : "negate", "(s32[] parameter(0)) }"));
  }
  const std::string out = Hlov({"check", "dump", "--jobs", "3"}, 1).out;
  const std::string summary = out.substr(out.find("steps of 256 modules"));
  EXPECT_LT(absl::c_count(summary, '\n'), 12);
  EXPECT_THAT(summary, HasSubstr("refuted: the culprit is cse in module_1100.m"));
}

TEST_F(CommandTest, WhatIsLeftWhenTheTimeIsUpIsUnknown) {
  // Opening a pipe that nobody writes to never ends.
  std::filesystem::create_directory(folder_.path() / "dump");
  folder_.Write("dump/module_0000.m.before_optimizations.txt",
                "main { ROOT r = negate(s32[] parameter(0)) }");
  folder_.Write("dump/module_0000.m.0000.p.after_cse.before_dce.txt",
                "main { ROOT r = add(not(s32[] parameter(0)), s32[] constant(1)) }");
  std::filesystem::create_directory(folder_.path() / "smt");
  ASSERT_EQ(mkfifo((folder_.path() / "smt/query_00000.smt2").c_str(), S_IRWXU), 0);
  const nlohmann::json report =
      Json({"check", "dump", "--emit-smt", "smt", "--time", "200ms", "--report", "page.html"}, 3);
  EXPECT_EQ(report["steps"][0]["reason"], "the time was up");
  EXPECT_THAT(OrDie(ReadFile(folder_.path() / "page.html")), HasSubstr("the time was up"));
}

TEST_F(CommandTest, RealLetsFloatsRoundAndNoMore) {
  const auto write = [&](const char* name, const char* root) {
    folder_.Write(name, absl::StrCat("main { x = f32[] parameter(0) ROOT r = ", root, " }"));
  };
  write("a.hlo", "divide(x, f32[] constant(3))");
  write("b.hlo", "multiply(x, f32[] constant(0.33333334))");
  write("c.hlo", "multiply(x, f32[] constant(0.3333))");
  EXPECT_EQ(Json({"prove", "a.hlo", "b.hlo"}, 1)["verdict"], "refuted");
  EXPECT_EQ(Json({"prove", "--real", "a.hlo", "b.hlo"}, 0)["verdict"], "proved-real");
  EXPECT_EQ(Json({"prove", "--real", "a.hlo", "c.hlo"}, 1)["verdict"], "refuted");
}

TEST_F(CommandTest, NoProofAndNoFaultIsUndecided) {
  folder_.Write("elided.hlo", "main { ROOT c = f32[99] constant({...}) }");
  EXPECT_EQ(Json({"prove", "elided.hlo", "elided.hlo"}, 3)["verdict"], "tested");
  folder_.Write("other.hlo", "main { ROOT d = f32[99] constant({...}) }");
  EXPECT_EQ(Json({"prove", "elided.hlo", "other.hlo"}, 3)["verdict"], "unknown");
}

TEST_F(CommandTest, GeneratesFuzzesAndMerges) {
  Hlov({"gen", "--seed", "4", "--count", "3", "--out", "generated"}, 0);
  EXPECT_EQ(OrDie(ListFiles(folder_.path() / "generated")).size(), 3);
  const nlohmann::json report = Json(
      {"fuzz", "--seed", "4", "--count", "6", "--corpus", "generated", "--junit", "junit.xml"}, 0);
  EXPECT_EQ(report["modules"], 6);
  EXPECT_GT(report["verdicts"]["proved"], 0);
  EXPECT_THAT(OrDie(ReadFile(folder_.path() / "junit.xml")),
              HasSubstr(R"(tests="1" failures="0")"));
  EXPECT_EQ(Json({"merge", "findings", "--out", "merged"}, 0)["modules"], 6);
}

TEST_F(CommandTest, ReplaysFindingsAndKeepsTheirNamesTextInJunit) {
  folder_.Write("found/<a&b>.hlo", FindingText({GenerateTrial(1), {"fusion", "crash", ""}}));
  EXPECT_THAT(Hlov({"repro", "found", "--junit", "junit.xml"}, 0).out, HasSubstr("no fault"));
  EXPECT_THAT(OrDie(ReadFile(folder_.path() / "junit.xml")),
              HasSubstr("found/&lt;a&amp;b&gt;.hlo"));
  EXPECT_THAT(Hlov({"repro", "m.hlo"}, 2).err, HasSubstr("is not a finding"));
}

TEST_F(CommandTest, ReducesAnyModuleAgainstACommand) {
  std::filesystem::copy(folder_.path() / "swap_loop.hlo", folder_.path() / "it's $HOME.hlo");
  EXPECT_LE(Json({"reduce", "it's $HOME.hlo", "--test", "grep -q ' multiply('", "-o", "small.hlo"},
                 0)["instructions"],
            3);
  EXPECT_THAT(OrDie(ReadFile(folder_.path() / "small.hlo")), HasSubstr("s32[1] multiply("));
  EXPECT_THAT(Hlov({"reduce", "m.hlo", "--test", "false"}, 2).err, HasSubstr("nothing to reduce"));
}

TEST_F(CommandTest, TheDocsHaveTheCurrentTableOfOps) {
  EXPECT_EQ(Hlov({"ops"}, 0).out, OrDie(ReadFile(HLOV_SOURCE_DIR "/docs/ops.md")))
      << "./dev hlov ops > docs/ops.md";
}

TEST_F(CommandTest, ChecksItsOwnDumpAndNamesAPassThatWasTamperedWith) {
  Hlov({"opt", "swap_loop.hlo", "--target", "cpu", "--dump-to", "dump"}, 0);
  EXPECT_EQ(Json({"check", "dump"}, 0)["verdict"], "proved");
  for (const std::filesystem::path& file : OrDie(ListFiles(folder_.path() / "dump"))) {
    if (absl::StrContains(file.string(), "after_copy-insertion"))
      std::filesystem::copy(folder_.path() / "swap_loop_miscompiled.hlo", file,
                            std::filesystem::copy_options::overwrite_existing);
  }
  EXPECT_EQ(Json({"check", "dump"}, 1)["culprit"], "copy-insertion");
  EXPECT_THAT(Hlov({"check", "."}, 2).err, HasSubstr("--xla_dump_to"));
}

TEST_F(CommandTest, FuzzingXlaWithoutJaxSaysHowToGetIt) {
  const ProgramOutput result =
      folder_.Run({"/usr/bin/env", "HLOV_XLA_PYTHON=/bin/false", HLOV_COMMAND, "fuzz", "--target",
                   "xla", "--count", "1"});
  EXPECT_EQ(result.code, 2);
  EXPECT_THAT(result.err, HasSubstr("./dev install-xla"));
}

TEST_F(CommandTest, CompilesExecutablesThatTheRunnerChecksWithoutLlvmOrZ3) {
  Save("in.npz", {"s32[2] {1, 2}"});
  Hlov({"run", "m.hlo", "--inputs", "in.npz", "--output", "out.npz"}, 0);
  for (const auto& [target, backend] : {std::pair("cpu", "cpu"), {"gpu", "gpu-sim"}}) {
    Hlov({"compile", "m.hlo", "--target", target, "-o", "m.hlovx"}, 0);
    EXPECT_EQ(Hlov({"run", "m.hlovx", "--backend", backend, "--inputs", "in.npz"}, 0).out,
              "out0 = s32[2] {-1, -2}\n");
    EXPECT_EQ(folder_
                  .Run({HLOV_RUNNER, "m.hlovx", "--backend", backend, "--inputs", "in.npz",
                        "--expect", "out.npz"})
                  .code,
              0);
    EXPECT_EQ(
        folder_.Run({HLOV_RUNNER, "m.hlovx", "--backend", backend, "--expect", "out.npz"}).code, 1);
  }
  EXPECT_THAT(
      folder_.Run({"ldd", HLOV_RUNNER}).out,
      testing::AllOf(HasSubstr("libc.so"), testing::Not(testing::ContainsRegex("LLVM|z3"))));
  EXPECT_THAT(Hlov({"compile", "m.hlo", "--emit", "ptx"}, 0).out, HasSubstr(".entry"));
  EXPECT_THAT(Hlov({"compile", "m.hlo", "--emit", "asm"}, 0).out, HasSubstr("hlov_entry:"));
  EXPECT_THAT(Hlov({"compile", "m.hlo"}, 2).err, HasSubstr("-o FILE"));
  EXPECT_THAT(Hlov({"compile", "m.hlo", "--target", "gpu", "--json"}, 0).out,
              testing::AllOf(HasSubstr("\"launches\": 1,"), HasSubstr("\"traffic_bytes\": "),
                             HasSubstr("\"thread_steps\": ")));
}

TEST_F(CommandTest, SaysWhatTheGpuBackEndLacks) {
  const ProgramOutput run = folder_.Run(
      {"env", "CUDA_VISIBLE_DEVICES=", HLOV_COMMAND, "run", "m.hlo", "--backend", "gpu"});
  EXPECT_EQ(run.code, 2);
  EXPECT_THAT(run.err, HasSubstr("--backend gpu-sim"));
  EXPECT_THAT(folder_
                  .Run({"env", "CUDA_HOME=/absent", HLOV_COMMAND, "compile", "-", "--emit", "ptx"},
                       "main { ROOT r = sine(f32[] parameter(0)) }")
                  .err,
              HasSubstr("PTX for sinf needs NVIDIA's libdevice"));
}

TEST_F(CommandTest, FuzzesReducesAndDrawsAnOutsideProgram) {
  EXPECT_EQ(Json({"fuzz", "--seed", "1", "--count", "5", "--pass-command", "cat"}, 0)["findings"],
            0);
  const std::string wrong = "sed 's/ subtract(/ add(/'";
  const nlohmann::json report = Json(
      {"fuzz", "--seed", "1", "--count", "12", "--pass-command", wrong, "--report", "fuzz.html"},
      1);
  const std::string finding = report["causes"][0]["files"][0];
  EXPECT_THAT(OrDie(ReadFile(folder_.path() / "fuzz.html")),
              testing::AllOf(HasSubstr("pass-command fails equivalence"), HasSubstr("<polyline"),
                             HasSubstr("<meter")));
  EXPECT_THAT(Hlov({"repro", finding}, 2).err, HasSubstr("name that again with --pass-command"));
  EXPECT_LE(
      Json({"reduce", finding, "--pass-command", wrong, "-o", "small.hlo"}, 0)["instructions"], 10);
  Hlov({"repro", "small.hlo", "--pass-command", wrong, "--report", "repro.html"}, 1);
  EXPECT_THAT(OrDie(ReadFile(folder_.path() / "repro.html")), HasSubstr("class=\"added\""));
  Hlov({"repro", "small.hlo", "--pass-command", "cat"}, 0);
  EXPECT_THAT(Hlov({"fuzz", "--passes", "fusion"}, 2).err, HasSubstr("needs layout-assignment"));
}

TEST(LayersTest, ACheckerMayNotIncludeWhatItJudges) {
  const ScratchFolder tree;
  const auto check = [&] { return tree.Run({HLOV_SOURCE_DIR "/ci/check-layers", "."}); };
  tree.Write("proofs/a.cc",
             "#include <z3++.h>\n#include \"hlov/oracles/interpreter/interpreter.h\"\n");
  EXPECT_EQ(check().code, 0);
  tree.Write("proofs/b.cc", "#include \"hlov/core/analysis/dataflow.h\"\n");
  EXPECT_EQ(check().code, 1);
  EXPECT_THAT(check().out, HasSubstr("proofs/b.cc:1:"));
}

}  // namespace
}  // namespace hlov
