// Checks a compilation step by step, from its modules and plan alone: translation validation.
//
// obligations.h lists what the trace claims. Each claim goes to its prover, in values/ or buffers/,
// and they are judged in parallel. If the user gave inputs, drift.h then follows those through the
// steps that have no proof.
#pragma once

#include "hlov/core/ir/trace.h"
#include "hlov/proofs/values/regions/region_checker.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

struct CheckedStep {
  std::string pass;
  // `equivalence`, `in-place`, `annotations` or `plan`.
  std::string property;
  // False if the pass left the module as it was.
  bool changed = true;
  Judgement judgement;
  // False while it waits for its verdict.
  bool is_done = false;
  // It had another verdict, until the user's inputs refuted it.
  bool was_revised = false;
};

// A result that a step moved on the user's inputs, in a way that it may.
struct Drift {
  std::string pass;
  std::string instruction;
  std::string source_line;
  // Which element of the instruction, and its value before and after the step.
  IntList index;
  std::string before;
  std::string after;
  // The output that moved.
  std::string output;
};

std::string DriftText(const Drift& drift);

// In the list of what is unchecked, if the module could not be run on the user's inputs.
inline constexpr absl::string_view kDrift = "drift";

struct CheckReport {
  // The weakest of the steps' verdicts. It is at best unknown if steps are missing, as they are
  // from a report that no checker has filled in.
  Verdict verdict() const;
  // The first refuted step, or null.
  const CheckedStep* culprit() const;

  std::vector<CheckedStep> steps;
  std::vector<Unchecked> unchecked;
  std::vector<Drift> drift;
  // The checker found nothing to check: the trace has no step, plan or annotation.
  bool is_vacuous = false;
};

// Checks any number of compilations, also at once, with one set of threads and of known regions.
class Checker {
 public:
  // Shown the report before any work and after each verdict, by one thread at a time.
  using Watch = std::function<void(const CheckReport&)>;

  explicit Checker(int jobs) : workers_(jobs), regions_(workers_) {}

  Workers& workers() { return workers_; }
  CheckReport Check(const Trace& trace, const CheckOptions& options, const Watch& watch = nullptr);

 private:
  Workers workers_;
  RegionChecker regions_;
};

// Every step must keep the module valid and its meaning the same. Where the step says so, its
// layouts must also agree, and it must be safe in place.
CheckReport CheckTrace(const Trace& trace, const CheckOptions& options = {});

}  // namespace hlov
