#include "hlov/fuzz/campaign/campaign.h"

#include <absl/strings/str_replace.h>

#include <csignal>
#include <thread>

#include "hlov/core/base/files.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/byte_targets.h"
#include "hlov/fuzz/reduce/reducer.h"
#include "hlov/passes/rewrite.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::HasSubstr;
using Sabotage = std::function<void(Module&)>;

// A compiler in which `sabotage` follows the pass, as part of it.
TrialOptions Breaking(const std::string& name, const Sabotage& sabotage) {
  return {.edit_pipeline =
              [=](Pipeline& pipeline) {
                for (Pass& pass : pipeline.passes) {
                  if (pass.name != name) continue;
                  pass.run = [sabotage, run = pass.run](Module& module) -> absl::StatusOr<bool> {
                    HLOV_RETURN_IF_ERROR(run(module).status());
                    sabotage(module);
                    return true;
                  };
                }
              },
          .run_native_code = false};
}

Finding FirstFinding(const CampaignReport& report, const std::filesystem::path& folder) {
  return OrDie(ParseFinding(OrDie(ReadFile(folder / report.causes.begin()->second.files.at(0)))));
}

void ExpectFoundBlamedReducedAndReplayed(const std::string& pass, const std::string& property,
                                         const Sabotage& sabotage) {
  const ScratchFolder folder;
  const TrialOptions broken = Breaking(pass, sabotage);
  const CampaignReport report = OrDie(RunCampaign(
      {.seed = 1, .modules = 500, .findings = 1, .out = folder.path(), .trials = broken}));
  ASSERT_EQ(report.findings(), 1);
  const Finding finding = FirstFinding(report, folder.path());
  EXPECT_EQ(finding.failure.cause(), pass + "-" + property) << finding.failure.seen;

  const Finding reduced = OrDie(ParseFinding(FindingText(OrDie(ReduceFinding(finding, broken)))));
  EXPECT_LE(Parse(reduced.trial.module).instruction_count(), 25) << reduced.trial.module;
  EXPECT_LT(reduced.trial.module.size(), finding.trial.module.size());
  EXPECT_LE(reduced.trial.passes.size(), 3);
  EXPECT_EQ(OrDie(RunTrial(reduced.trial, broken)).failure.value_or(Failure{}).cause(),
            finding.failure.cause());
  EXPECT_EQ(OrDie(RunTrial(reduced.trial)).failure.value_or(Failure{}).seen, "");
  EXPECT_THAT(ReduceFinding(reduced), FailsWith("no longer shows"));
}

TEST(CampaignTest, CatchesALicmThatTakesAChangingSlotForInvariant) {
  ExpectFoundBlamedReducedAndReplayed(
      "while-loop-invariant-code-motion", "equivalence", [](Module& module) {
        for (const Instruction* loop : OpsOf(module, Opcode::kWhile)) {
          Computation& body = *loop->body();
          if (!body.root()->Is(Opcode::kTuple) || body.root()->operand_count() < 2) continue;
          body.root()->operands.back() =
              Builder(body).Element(body.parameter(0), body.root()->operand_count() - 1);
          HLOV_CHECK(body.Sort());
        }
      });
}

TEST(CampaignTest, CatchesALayoutAssignmentThatReinterpretsInsteadOfCopying) {
  ExpectFoundBlamedReducedAndReplayed("layout-assignment", "equivalence", [](Module& module) {
    for (Instruction* copy : OpsOf(module, Opcode::kCopy)) {
      if (copy->shape.is_array()) copy->opcode = Opcode::kBitcast;
    }
  });
}

TEST(CampaignTest, CatchesACopyInsertionThatLeavesOutCopiesInLoops) {
  ExpectFoundBlamedReducedAndReplayed("copy-insertion", "in-place", [](Module& module) {
    for (const Instruction* loop : OpsOf(module, Opcode::kWhile)) {
      Rewrite(*loop->body(), [](Instruction& op, Builder&) {
        return op.Is(Opcode::kCopy) && op.shape == op.operand_shape(0) ? op.operand(0) : nullptr;
      });
    }
  });
}

Failure FailureOf(const Sabotage& sabotage, WorkerLimits limits = {}) {
  Worker worker(Breaking("layout-assignment", sabotage), limits);
  return OrDie(worker.Run(GenerateTrial(1))).failure.value_or(Failure{});
}

TEST(WorkerTest, ACrashAHangAndAMemoryBlowUpAreFindings) {
  const Failure crash = FailureOf([](Module& module) { HLOV_CHECK(module.name.empty()); });
  EXPECT_EQ(crash.cause(), "layout-assignment-crash");
  EXPECT_THAT(crash.seen, HasSubstr("expected module.name.empty()"));
  EXPECT_EQ(FailureOf([](Module&) { std::this_thread::sleep_for(std::chrono::hours(1)); },
                      {.time = std::chrono::seconds(2)})
                .cause(),
            "layout-assignment-hang");
  // A sanitizer ends the process in its own way.
  EXPECT_THAT(
      FailureOf([](Module& module) { module.name.resize(1 << 30); }, {.memory_bytes = 256 << 20})
          .cause(),
      testing::AnyOf("layout-assignment-memory", "layout-assignment-crash"));
}

TEST(WorkerTest, ManySlowStagesAreNoHang) {
  const auto pause = [](Module&) { std::this_thread::sleep_for(std::chrono::milliseconds(50)); };
  const Trial trial{.module = "main { ROOT r = s32[] constant(1) }",
                    .passes = std::vector<std::string>(50, "dce")};
  Worker worker(Breaking("dce", pause), {.time = std::chrono::seconds(2)});
  EXPECT_EQ(OrDie(worker.Run(trial)).failure.value_or(Failure{}).seen, "");
}

// Crashes on about every second module.
TrialOptions Crashing() {
  return Breaking("layout-assignment", [](Module& module) {
    if (module.instruction_count() % 2 == 0) std::raise(SIGKILL);
  });
}

TEST(CampaignTest, GoesOnAfterAnInterruptWithNothingLostOrCountedTwice) {
  const ScratchFolder whole;
  const ScratchFolder parts;
  CampaignOptions options{
      .seed = 3, .modules = 24, .jobs = 2, .out = whole.path(), .trials = Crashing()};
  const CampaignReport expected = OrDie(RunCampaign(options));
  ASSERT_EQ(expected.causes.size(), 1);

  options.out = parts.path();
  options.progress = [](const CampaignReport& so_far) { return so_far.modules < 10; };
  EXPECT_FALSE(OrDie(RunCampaign(options)).finished);
  options.seed.reset();
  options.progress = [](const CampaignReport& so_far) { return so_far.modules >= 10; };
  const CampaignReport resumed = OrDie(RunCampaign(options));
  EXPECT_TRUE(resumed.finished);
  EXPECT_EQ(resumed.modules, 24);
  EXPECT_EQ(resumed.verdicts, expected.verdicts);
  EXPECT_THAT(resumed.causes.begin()->second.files,
              testing::UnorderedElementsAreArray(expected.causes.begin()->second.files));
}

TEST(CampaignTest, ShardsMergeIntoTheWholeWithoutDuplicates) {
  const ScratchFolder folder;
  const auto run = [&](const char* name, int64_t shard, int64_t shards) {
    return OrDie(RunCampaign({.seed = 3,
                              .modules = 12 / shards,
                              .shard = shard,
                              .shards = shards,
                              .out = folder.path() / name,
                              .trials = Crashing()}));
  };
  const CampaignReport whole = run("whole", 0, 1);
  run("even", 0, 2);
  run("odd", 1, 2);
  const CampaignReport halves =
      OrDie(MergeCampaigns({folder.path() / "even", folder.path() / "odd", folder.path() / "odd"},
                           folder.path() / "halves"));
  EXPECT_EQ(halves.modules, 12);
  EXPECT_EQ(halves.verdicts, whole.verdicts);
  const CampaignReport all =
      OrDie(MergeCampaigns({folder.path() / "even", folder.path() / "odd", folder.path() / "whole"},
                           folder.path() / "all"));
  EXPECT_EQ(all.findings(), whole.findings());
  EXPECT_EQ(OrDie(ListFiles(folder.path() / "all")).size(), whole.findings());
}

TEST(CampaignReportTest, Version1Opens) {
  const CampaignReport report =
      OrDie(LoadReport(HLOV_SOURCE_DIR "/testing/stored/campaign-1.json"));
  EXPECT_EQ(report.modules, 1463);
  EXPECT_EQ(report.ops.at("while"), 887);
  EXPECT_EQ(report.verdicts.size(), 41);
  EXPECT_THAT(report.decisions, testing::IsEmpty());
}

TEST(CampaignTest, SteeredTrialsAreTheSameForAnyNumberOfJobs) {
  const ScratchFolder folder;
  const auto run = [&](int jobs) {
    return OrDie(RunCampaign({.seed = 3,
                              .passes = {"cse"},
                              .modules = kSteeringLag + 40,
                              .jobs = jobs,
                              .out = folder.path() / absl::StrCat(jobs)}));
  };
  const CampaignReport alone = run(1);
  const CampaignReport together = run(3);
  EXPECT_GT(alone.decisions.at(std::string(decisions::kMergesCallers)), 0);
  EXPECT_EQ(alone.decisions, together.decisions);
  EXPECT_EQ(alone.ops, together.ops);
}

// Every module of it is a finding.
CampaignReport RunFailingShard(const std::filesystem::path& out, int64_t shard, int64_t modules) {
  const auto crash = [](Module&) { std::raise(SIGKILL); };
  return OrDie(RunCampaign({.seed = 3,
                            .modules = modules,
                            .shard = shard,
                            .shards = 2,
                            .out = out,
                            .trials = Breaking("layout-assignment", crash)}));
}

TEST(MergeTest, NamesADamagedFindingAndMergesTheRest) {
  const ScratchFolder folder;
  const std::filesystem::path shards = folder.path() / "shards";
  RunFailingShard(shards, /*shard=*/0, /*modules=*/2);
  const CampaignReport odd = RunFailingShard(shards, /*shard=*/1, /*modules=*/1);
  const std::string damaged = odd.causes.begin()->second.files.at(0);
  folder.Write("shards/" + damaged, "// hlov-finding: 1\nHloModule cut_short\nmain {");

  HLOV_ASSERT_OK_AND_ASSIGN(const CampaignReport merged,
                            MergeCampaigns({shards}, folder.path() / "merged"));
  EXPECT_THAT(merged.missing, testing::ElementsAre(HasSubstr(damaged)));
  EXPECT_FALSE(merged.finished);
  EXPECT_EQ(merged.findings(), 3);
  EXPECT_EQ(OrDie(ListFiles(folder.path() / "merged")).size(), 2);
}

TEST(MergeTest, ADamagedRecordHidesNoOtherInItsFolder) {
  const ScratchFolder folder;
  const std::filesystem::path shards = folder.path() / "shards";
  RunFailingShard(shards, /*shard=*/0, /*modules=*/2);
  folder.Write("shards/campaign-cut-short.json", "{");

  HLOV_ASSERT_OK_AND_ASSIGN(const CampaignReport merged,
                            MergeCampaigns({shards}, folder.path() / "merged"));
  EXPECT_THAT(merged.missing, testing::ElementsAre(HasSubstr("campaign-cut-short.json"),
                                                   "of the 2 shards of seed 3: 1"));
  EXPECT_EQ(merged.findings(), 2);
}

TEST(MergeTest, AnOlderCopyOfAShardHidesNoFinding) {
  const ScratchFolder folder;
  const std::filesystem::path older = folder.path() / "older";
  const std::filesystem::path newer = folder.path() / "newer";
  RunFailingShard(older, /*shard=*/0, /*modules=*/1);
  RunFailingShard(newer, /*shard=*/0, /*modules=*/3);

  EXPECT_EQ(OrDie(MergeCampaigns({older, newer}, folder.path() / "a")).findings(), 3);
  EXPECT_EQ(OrDie(MergeCampaigns({newer, older}, folder.path() / "b")).findings(), 3);
}

TEST(CampaignTest, MutatesTheModulesOfACorpus) {
  const ScratchFolder folder;
  folder.Write(
      "corpus/real.hlo",
      "HloModule from_corpus\nmain { x = s32[4] parameter(0) ROOT r = subtract(not(x), x) }");
  folder.Write("corpus/broken.hlo", "main {");
  std::vector<std::string> unfit;
  const CampaignReport report =
      OrDie(RunCampaign({.seed = 1,
                         .modules = 4,
                         .out = folder.path(),
                         .corpus = OrDie(LoadCorpus(folder.path() / "corpus", unfit)),
                         .trials = Breaking("layout-assignment", [](Module& module) {
                           HLOV_CHECK(module.name != "from_corpus");
                         })}));
  EXPECT_THAT(unfit, testing::ElementsAre(HasSubstr("broken.hlo:1:")));
  EXPECT_EQ(report.findings(), 2);
}

TEST(SoundnessTest, NoMutantThatARunShowsToDifferIsProved) {
  const ScratchFolder folder;
  CampaignReport report = OrDie(RunCampaign({.seed = 1,
                                             .target = FuzzTarget::kProver,
                                             .modules = 60,
                                             .out = folder.path(),
                                             .trials = {.rewrite_mutants = 1}}));
  for (const auto& [name, cause] : report.causes) ADD_FAILURE() << cause.first.seen;
  for (const char* property : {"equivalence", "in-place", "plan"}) {
    for (const Verdict verdict : {Verdict::kProved, Verdict::kRefuted}) {
      const StepVerdict step{.pass = "mutation", .property = property, .verdict = verdict};
      EXPECT_GT(report.verdicts[step], 10) << property << " " << Name(verdict);
    }
  }
}

TEST(FindingTest, IsValidHloAndReadsBackAsPeopleSaveIt) {
  const std::string text = FindingText({GenerateTrial(2), {"fusion", "in-place", "two\n  lines"}});
  EXPECT_EQ(ModuleText(Parse(text)), GenerateTrial(2).module);
  EXPECT_EQ(FindingText(OrDie(ParseFinding(text))), text);
  Finding saved = OrDie(
      ParseFinding("\xEF\xBB\xBF// My note.\r\n" + absl::StrReplaceAll(text, {{"\n", "\r\n"}})));
  saved.trial.module = ModuleText(Parse(saved.trial.module));
  EXPECT_EQ(FindingText(saved), text);
  EXPECT_THAT(ParseFinding(absl::StrReplaceAll(text, {{"hlov-finding: 2", "hlov-finding: 9"},
                                                      {"hlov-finding: 1", "hlov-finding: 9"}})),
              FailsWith("has version 9"));
  EXPECT_THAT(ParseFinding(GenerateTrial(2).module), FailsWith("is not a finding"));
}

TEST(RegressionTest, EveryStoredFindingIsFixed) {
  const std::vector<std::filesystem::path> files =
      OrDie(ListFiles(HLOV_SOURCE_DIR "/fuzz/regressions"));
  ASSERT_FALSE(files.empty());
  Worker worker({});
  for (const std::filesystem::path& file : files) {
    HLOV_ASSERT_OK_AND_ASSIGN(const Finding finding,
                              ParseFinding(OrDie(ReadFile(file)), file.string()));
    HLOV_ASSERT_OK_AND_ASSIGN(const TrialResult result, worker.Run(finding.trial));
    EXPECT_FALSE(result.failure) << file << ": " << result.failure.value_or(Failure{}).seen;
  }
}

TEST(ByteTargetTest, EachTargetTakesNothingGarbageAndItsOwnMutants) {
  for (const ByteTarget& target : ByteTargets()) {
    std::string input;
    for (uint64_t seed = 0; seed < 4; input = target.mutate(input, seed++)) {
      EXPECT_EQ(target.run(input), std::nullopt) << target.name;
      EXPECT_EQ(target.run(input.substr(input.size() / 2)), std::nullopt) << target.name;
    }
    EXPECT_NE(input, "");
  }
}

}  // namespace
}  // namespace hlov
