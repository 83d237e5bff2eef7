#include "hlov/testing/modules.h"

#include <absl/strings/substitute.h>

#include "hlov/core/base/files.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/testing/matchers.h"

namespace hlov {

Module Parse(absl::string_view text) { return OrDie(ParseModule(text, "test.hlo")); }

std::string Loop(const std::vector<std::string>& slots, absl::string_view body, int64_t trips,
                 absl::string_view suffix) {
  std::string reads;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    absl::StrAppend(&reads, std::string(1, static_cast<char>('a' + slot)),
                    " = get-tuple-element(state), index=", slot + 1, "\n");
  }
  return absl::Substitute(R"(
    test$0 {
      state = (s32[], $1) parameter(0)
      i = get-tuple-element(state), index=0
      ROOT more = compare(i, s32[] constant($2)), direction=LT
    }
    body$0 {
      state = (s32[], $1) parameter(0)
      i = get-tuple-element(state), index=0
      next = add(i, s32[] constant(1))
      $3$4
    }
  )",
                          suffix, absl::StrJoin(slots, ", "), trips, reads, body);
}

std::string Combiner(absl::string_view name, absl::string_view type, absl::string_view opcode) {
  return absl::Substitute(
      "$0 {\n x = $1[] parameter(0)\n y = $1[] parameter(1)\n ROOT r = $2(x, y)\n}\n", name, type,
      opcode);
}

Instruction& Named(const Module& module, absl::string_view name) {
  for (const Computation* computation : module.PostOrder()) {
    Instruction* found = computation->Find(name);
    if (found != nullptr) return *found;
  }
  FailCheck(__FILE_NAME__, __LINE__,
            absl::StrCat("no ", name, " in\n", ModuleText(module)).c_str());
}

std::vector<Instruction*> OpsOf(const Module& module, Opcode opcode, absl::string_view prefix) {
  std::vector<Instruction*> ops;
  for (const Computation* computation : module.PostOrder()) {
    if (!absl::StartsWith(computation->name(), prefix)) continue;
    absl::c_copy_if(computation->instructions(), std::back_inserter(ops),
                    [&](const Instruction* op) { return op->Is(opcode); });
  }
  return ops;
}

int CountOps(const Module& module, Opcode opcode, absl::string_view prefix) {
  return static_cast<int>(OpsOf(module, opcode, prefix).size());
}

Leaves Values(const std::vector<std::string>& texts) {
  Leaves values;
  for (const std::string& text : texts) values.push_back(OrDie(ParseLiteral(text)));
  return values;
}

std::vector<std::string> Texts(const Leaves& values) {
  std::vector<std::string> texts;
  absl::c_transform(values, std::back_inserter(texts), LiteralText);
  return texts;
}

CheckOptions DoubleChecking() { return {.max_steps = 500'000, .runs_when_proved = 4}; }

Module AfterProvedPass(const Module& module, const Pass& pass) {
  const Trace trace = OrDie(RunTraced({.passes = {pass}}, module.Clone()));
  EXPECT_THAT(Verify(trace.output()), IsOk());
  EXPECT_THAT(CheckEquivalence(module, trace.output(), DoubleChecking()), IsProved())
      << ModuleText(trace.output());
  return trace.output().Clone();
}

Module AfterProvedPass(const Module& module, absl::string_view pass) {
  return AfterProvedPass(module, OrDie(PipelineOf({std::string(pass)})).passes[0]);
}

void ExpectCodeMatchesInterpreter(const Module& module, const CodeOptions& options) {
  HLOV_ASSERT_OK_AND_ASSIGN(const Executable executable, Compile(module.Clone(), {options}));
  for (uint64_t seed = 0; seed < 4; ++seed) {
    const ValueRange range =
        options.strict_float && seed % 2 == 1 ? ValueRange::kWithExtremes : ValueRange::kExactSums;
    const Leaves arguments = OrDie(RandomArguments(module, seed, range));
    HLOV_ASSERT_OK_AND_ASSIGN(const Observation expected,
                              Observe(module, arguments, /*max_steps=*/100'000'000));
    RecordingHost host;
    HLOV_ASSERT_OK_AND_ASSIGN(const Leaves results, executable.Run(arguments, {.host = &host}));
    EXPECT_EQ(FindDifference(expected, {.results = results, .events = host.events()}), std::nullopt)
        << "with seed " << seed;
  }
}

ScratchFolder::ScratchFolder() : path_(OrDie(MakeTemporaryFolder())) {}

std::filesystem::path ScratchFolder::Write(const std::string& name,
                                           absl::string_view contents) const {
  std::filesystem::path file = path() / name;
  HLOV_CHECK(MakeDirectories(file.parent_path()).ok());
  HLOV_CHECK(WriteFile(file, contents).ok());
  return file;
}

}  // namespace hlov
