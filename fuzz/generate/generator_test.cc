#include "hlov/fuzz/generate/generator.h"

#include "hlov/core/text/printer.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/memory/sharing.h"
#include "hlov/passes/simplify/dce.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

constexpr uint64_t kModules = 1500;

TEST(GeneratorTest, TheSameSeedGivesTheSameModule) {
  EXPECT_EQ(ModuleText(GenerateModule(uint64_t{5})), ModuleText(GenerateModule(uint64_t{5})));
  EXPECT_NE(ModuleText(GenerateModule(uint64_t{5})), ModuleText(GenerateModule(uint64_t{6})));
}

TEST(GeneratorTest, CoversEveryOpAndTypeThatRuns) {
  std::set<absl::string_view> missing;
  for (const OpInfo& info : kOps) missing.insert(info.name);
  missing.erase(Info(Opcode::kOpaque).name);
  // Only the padder sees these, and its test draws chains of them.
  missing.erase(Info(Opcode::kDynamicReshape).name);
  missing.erase(Info(Opcode::kSetDimensionSize).name);
  for (const TypeInfo& info : kTypes) {
    if (info.kind != kForeignKind) missing.insert(info.name);
  }
  for (uint64_t seed = 0; seed < kModules; ++seed) {
    const Module module = GenerateModule(seed, {.devices = seed % 4 == 0 ? 4 : 1});
    for (const Computation* computation : module.PostOrder()) {
      for (const Instruction* op : computation->instructions()) {
        missing.erase(op->op_name());
        for (const Shape& leaf : op->shape.leaves()) missing.erase(Name(leaf.type()));
      }
    }
  }
  EXPECT_THAT(missing, testing::IsEmpty()) << "these are never fuzzed: add a generator to "
                                              "fuzz/generate/*_ops.cc, or a type to profile.cc";
}

bool AllZeroOrNan(const Leaves& results) {
  for (const Literal& result : results) {
    if (!result.shape().is_array()) continue;
    for (int64_t i = 0; i < result.size(); ++i) {
      const bool shows_something =
          IsInexact(result.type()) ? std::abs(result.Complex(i)) > 0 : result.Bits(i) != 0;
      if (shows_something) return false;
    }
  }
  return true;
}

TEST(GeneratorTest, MostOfAModuleMattersAndResultsAreRarelyBlank) {
  constexpr uint64_t kSample = 300;
  int64_t generated = 0;
  int64_t live = 0;
  int blank = 0;
  for (uint64_t seed = 0; seed < kSample; ++seed) {
    Module module = GenerateModule(seed);
    const Leaves arguments = OrDie(RandomArguments(module, seed));
    if (AllZeroOrNan(OrDie(Observe(module, arguments, /*max_steps=*/10'000'000)).results)) ++blank;
    generated += module.instruction_count();
    EliminateDeadCode(module);
    live += module.instruction_count();
  }
  EXPECT_GT(live, generated * 3 / 4);
  EXPECT_LT(blank, kSample / 20);
}

}  // namespace
}  // namespace hlov
