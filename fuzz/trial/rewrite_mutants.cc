#include "hlov/fuzz/trial/rewrite_mutants.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/parser.h"
#include "hlov/fuzz/generate/rewrite_pairs.h"
#include "hlov/fuzz/trial/formula_check.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/proofs/values/proof_attempt.h"

namespace hlov {
namespace {

using enum ElementType;

constexpr int kRuns = 12;
constexpr int64_t kMaxSteps = 100'000;

struct Mutant {
  Module before;
  Module after;
  PairText text;
  std::string mutation;
  FloatModel floats;
};

absl::StatusOr<Module> ParseAndVerify(absl::string_view text) {
  HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(text));
  HLOV_RETURN_IF_ERROR(Verify(module));
  return module;
}

Mutant DrawMutant(Random& random) {
  while (true) {
    const RewritePair& pair = RewritePairs()[random.Below(std::ssize(RewritePairs()))];
    // Each pair is also tried bit for bit where it holds only of reals.
    const FloatModel floats = random.OneIn(3) ? FloatModel::kReals : FloatModel::kBits;
    const ElementType type =
        floats == FloatModel::kReals ? kF64 : random.Choose({kS32, kS32, kU8, kF32, kBF16});
    if (!IsStatedFor(pair, type)) continue;
    // With equal sizes, more of the wrong dimension numbers are valid.
    IntList sizes(3, random.Between(2, 4));
    for (int64_t& size : sizes) {
      if (random.OneIn(2)) size = random.Between(2, 6);
    }
    PairText text = Instantiate(pair, type, sizes);
    const std::string mutation = MutateText(random.OneIn(3) ? text.before : text.after, random);
    absl::StatusOr<Module> before = ParseAndVerify(text.before);
    absl::StatusOr<Module> after = ParseAndVerify(text.after);
    if (!before.ok() || !after.ok() || !CheckSameSignature(*before, *after).ok()) continue;
    return {.before = *std::move(before),
            .after = *std::move(after),
            .text = std::move(text),
            .mutation = absl::StrCat(mutation, " of ", pair.name),
            .floats = floats};
  }
}

std::optional<std::string> FindDifferenceByRunning(const Mutant& mutant, Random& random) {
  const bool is_real = mutant.floats == FloatModel::kReals;
  for (int run = 0; run < kRuns; ++run) {
    const ValueRange range =
        is_real || run % 3 != 0 ? ValueRange::kModerate : ValueRange::kWithExtremes;
    const absl::StatusOr<Leaves> input = RandomArguments(mutant.before, random.Bits(), range);
    if (!input.ok()) return std::nullopt;
    const absl::StatusOr<Observation> expected = Observe(mutant.before, *input, kMaxSteps);
    if (!expected.ok()) return std::nullopt;
    if (expected->unspecified) continue;
    const absl::StatusOr<Observation> actual = Observe(mutant.after, *input, 10 * kMaxSteps);
    if (!actual.ok()) return std::string(actual.status().message());
    if (actual->unspecified) return "HLO leaves the result open, and not the original";
    std::optional<std::string> difference =
        FindDifference(expected->results[0], actual->results[0], mutant.floats);
    if (difference) return difference;
  }
  return std::nullopt;
}

}  // namespace

RewriteMutant CheckRewriteMutant(const CheckOptions& options, Random& random) {
  const Mutant mutant = DrawMutant(random);
  RewriteMutant result = {.mutation = mutant.mutation};
  const ProofAttempt attempt =
      ProveOnDemand(mutant.before, mutant.after, options, NanEquality::kAllAlike, mutant.floats);
  std::optional<std::string> difference;
  if (attempt.status.is_proved()) {
    result.verdict = mutant.floats == FloatModel::kReals ? Verdict::kProvedReal : Verdict::kProved;
    difference = FindDifferenceByRunning(mutant, random);
  }
  for (const Module* side : {&mutant.before, &mutant.after}) {
    if (!difference) difference = CheckFormulas(*side, mutant.floats, random).difference;
  }
  if (difference)
    result.contradiction =
        absl::StrCat(*difference, "\nbefore:", mutant.text.before, "\nafter:", mutant.text.after);
  return result;
}

}  // namespace hlov
