#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "hlov/oracles/compare/arguments.h"
#include "hlov/oracles/compare/runner.h"

namespace hlov {

// From strongest to weakest. docs/proofs.md says what each promises.
enum class Verdict : uint8_t { kProved, kProvedReal, kTested, kUnknown, kRefuted };
inline constexpr Verdict kVerdicts[] = {Verdict::kProved, Verdict::kProvedReal, Verdict::kTested,
                                        Verdict::kUnknown, Verdict::kRefuted};

inline absl::string_view Name(Verdict verdict) {
  constexpr absl::string_view kNames[] = {"proved", "proved-real", "tested", "unknown", "refuted"};
  return kNames[static_cast<int>(verdict)];
}

// What a step changed in one place: two small modules that take the same arguments, and must give
// the same result.
struct RegionPair {
  Module before;
  Module after;
};

// A verdict with its grounds. One that nobody has filled in is `unknown`.
struct Judgement {
  Verdict verdict = Verdict::kUnknown;
  // The fault, or why there is no proof.
  std::string reason;
  // The arguments of the run that showed the fault.
  std::optional<Arguments> witness;
  // The fault is in something that the prover had proved.
  bool contradicts_proof = false;
  // The region that the reason shows, if it shows one.
  std::shared_ptr<const RegionPair> region;
};

inline Judgement Proved() { return {.verdict = Verdict::kProved}; }
inline Judgement Unknown(std::string reason) {
  return {.verdict = Verdict::kUnknown, .reason = std::move(reason)};
}

// Whether one attempt at a proof went through. A failure says nothing about the claim itself.
// Only Success() makes a proof, so neither a default value nor an empty reason can pass for one.
class [[nodiscard]] ProofStatus {
 public:
  static ProofStatus Success() {
    ProofStatus status;
    status.is_proved_ = true;
    status.reason_.clear();
    return status;
  }
  static ProofStatus Failure(std::string reason) {
    ProofStatus status;
    status.reason_ = std::move(reason);
    return status;
  }

  bool is_proved() const { return is_proved_; }
  // For a failure, the obligation that could not be met.
  const std::string& reason() const { return reason_; }

 private:
  bool is_proved_ = false;
  std::string reason_ = "none was tried";
};

struct CheckOptions {
  // How many inputs to run where there is no proof, and what they are drawn from.
  int runs = 48;
  uint64_t seed = 0;
  // The interpreter's limit for one run.
  int64_t max_steps = 8'000'000;
  // Run before any drawn input.
  std::optional<Leaves> first_input;
  // Also follow that input through the steps without a proof, with the runner.
  bool finds_drift = false;
  // Also run what is proved on this many inputs, to catch the prover out.
  int runs_when_proved = 0;
  // The step may round floats differently, so only a difference that rounding cannot explain
  // counts.
  bool may_round = false;
  // Z3's resource limit for one query. Unlike a time limit, it does not depend on the machine.
  unsigned solver_budget = 2'000'000;
  // If not empty, each query is written to this folder as SMT-LIB.
  std::filesystem::path emit_smt;
  // Runs whole modules. Without one, the interpreter does, within its limit.
  Runner runner;
  // How many threads may work at once.
  int jobs = 1;
};

}  // namespace hlov
