// One trial: a module and its inputs, through the compiler, the checks and the native code.
#pragma once

#include <functional>
#include <map>

#include "hlov/passes/pipeline.h"

namespace hlov {

struct Trial {
  // HLO text, so that what runs is exactly what a finding stores.
  std::string module;
  Leaves inputs;
  // For the other inputs and the orders that the checks draw.
  uint64_t seed = 0;
  cpu::Options options;
};

Trial GenerateTrial(uint64_t seed);

struct Failure {
  // A pass, `buffer-assignment`, `cpu-backend`, `prover` or `checker`.
  std::string culprit;
  // A property of `hlov check`, or `result`, `error`, `crash` or `hang`.
  std::string property;
  std::string seen;

  bool SameCause(const Failure& other) const { return culprit == other.culprit && property == other.property; }
};

struct TrialResult {
  std::optional<Failure> failure;
  // If not empty, why the trial could not be finished.
  std::string skipped;
  // By `pass/property/verdict`, over the steps that changed something.
  std::map<std::string, int64_t> verdicts;
};

// The compiler under test.
using PipelineMaker = std::function<Pipeline(const CompileOptions&)>;

struct TrialOptions {
  PipelineMaker pipeline = CpuPipeline;
  bool run_native_code = true;
  // Told whom to blame if the process dies from now on.
  std::function<void(absl::string_view)> entering = [](absl::string_view) {};
};

// An error means that the trial itself is malformed.
absl::StatusOr<TrialResult> RunTrial(const Trial& trial, const TrialOptions& options = {});

}  // namespace hlov
