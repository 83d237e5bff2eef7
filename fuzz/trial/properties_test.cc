#include "hlov/testing/properties.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/printer.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/memory/memory_interpreter.h"
#include "hlov/oracles/memory/sharing.h"
#include "hlov/passes/copies/copy_insertion.h"
#include "hlov/passes/rewrite.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

constexpr int kModules = 600;
constexpr int64_t kMaxSteps = 10'000'000;

// Bare, with the calls and fusions that were generated, or cleaned up and fused by our own passes.
std::vector<Module> ReadyForCopyInsertion(const Module& module) {
  std::vector<Module> modules;
  for (const std::vector<std::string>& passes :
       {std::vector<std::string>{"sequence-effects", "layout-assignment"},
        {"sequence-effects", "call-inliner", "tuple-simplifier", "algsimp", "cse",
         "layout-assignment", "fusion"}}) {
    modules.push_back(OrDie(RunTraced(OrDie(PipelineOf(passes)), module.Clone())).output().Clone());
  }
  return modules;
}

TEST(PropertyTest, GeneratedModulesAreValidEndAndReadBack) {
  const auto check = [](const Module& module) -> Complaint {
    const absl::Status valid = Verify(module);
    if (!valid.ok()) return valid.ToString();
    const Leaves arguments = OrDie(RandomArguments(module, /*seed=*/0, ValueRange::kWithExtremes));
    const absl::Status ended = Observe(module, arguments, kMaxSteps).status();
    if (!ended.ok()) return ended.ToString();
    const std::string text = ModuleText(module);
    if (ModuleText(Parse(text)) != text) return "it reads back as another";
    return std::nullopt;
  };
  EXPECT_EQ(FindCounterexample(kModules, check), std::nullopt);
}

TEST(PropertyTest, AfterCopyInsertionNoOrderHasABadReadAndASecondRunChangesNothing) {
  const auto check = [](const Module& generated) -> Complaint {
    for (Module& module : ReadyForCopyInsertion(generated)) {
      InsertCopies(module);
      for (uint64_t seed = 0; seed < 4; ++seed) {
        RecordingHost host;
        const MemoryRun run = OrDie(RunInMemory(module, OrDie(RandomArguments(module, seed)),
                                                {{&host}, nullptr, RandomOrders(seed)}));
        if (run.fault) return run.fault;
      }
      const std::string once = ModuleText(module);
      if (InsertCopies(module) || ModuleText(module) != once)
        return absl::StrCat("a second run turns\n", once, "into\n", ModuleText(module));
    }
    return std::nullopt;
  };
  EXPECT_EQ(FindCounterexample(kModules, check), std::nullopt);
}

// A copy that changes the layout has another job than to keep two buffers apart.
bool IsPlainCopy(const Instruction& op) {
  return op.Is(Opcode::kCopy) && op.shape.is_array() && op.shape == op.operand_shape(0);
}

bool IsSafeWithout(const Module& module, const Instruction& copy) {
  const Module without = module.Clone();
  Rewrite(*Named(without, copy.name).parent, [&](Instruction& op, Builder&) {
    return op.name == copy.name ? op.operand(0) : nullptr;
  });
  return CheckBuffers(without, /*plan=*/nullptr, {.runs = 0}).verdict == Verdict::kProved;
}

TEST(PropertyTest, NoCopyThatCopyInsertionLeavesCanBeDeleted) {
  int copies = 0;
  const auto check = [&](const Module& generated) -> Complaint {
    for (Module& module : ReadyForCopyInsertion(generated)) {
      InsertCopies(module);
      for (const Computation* computation : ComputationsRunInMemory(module)) {
        for (const Instruction* op : computation->instructions()) {
          if (!IsPlainCopy(*op)) continue;
          ++copies;
          if (IsSafeWithout(module, *op))
            return absl::StrCat(op->name, " is needless in\n", ModuleText(module));
        }
      }
    }
    return std::nullopt;
  };
  // Shrinking would take minutes.
  EXPECT_EQ(FindCounterexample(kModules, check, /*shrink=*/false), std::nullopt);
  EXPECT_GT(copies, 1000);
}

TEST(PropertyTest, AFalsePropertyShrinksToASmallModule) {
  int64_t first_size = 0;
  const auto check = [&](const Module& module) -> Complaint {
    if (CountOps(module, Opcode::kWhile) == 0) return std::nullopt;
    if (first_size == 0) first_size = module.instruction_count();
    return "it has a loop";
  };
  const std::optional<Counterexample> found = FindCounterexample(kModules, check);
  ASSERT_TRUE(found);
  EXPECT_LT(Parse(found->module).instruction_count(), std::min<int64_t>(first_size, 40))
      << found->module;
}

}  // namespace
}  // namespace hlov
