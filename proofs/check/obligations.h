// What is to be checked of a compilation: a list of claims, each of which can be judged on its own.
#pragma once

#include "hlov/core/ir/trace.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

struct Obligation {
  enum class Kind : uint8_t {
    kEquivalence,
    kAnnotations,
    kInPlace,
    // Before copy insertion: no new fusion is unsafe whatever copies are added.
    kFusionsInPlace,
    kPlan,
  };

  // Its name in reports.
  absl::string_view property() const;

  Kind kind;
  std::string pass;
  // The same object if the step changed nothing.
  const Module* before = nullptr;
  const Module* after = nullptr;
  bool may_round = false;
  // The first module of the trace that has the signature of these.
  const Module* first_of_signature = nullptr;
  // Set if no work is needed: the step changed nothing, or left a module that is ill-formed.
  std::optional<Judgement> settled;
};

// In the order of the steps. The list ends at a module that is ill-formed.
std::vector<Obligation> ObligationsOf(const Trace& trace);

}  // namespace hlov
