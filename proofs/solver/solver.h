// A thin layer over Z3, private to proofs/.
#pragma once

#include <z3++.h>

#include <optional>
#include <vector>

#include "hlov/proofs/verdict.h"

namespace hlov {

// A set of assumptions, and questions about what is possible under them. A claim is proved by
// finding its negation unsatisfiable. A query stays on the thread that made it.
class Query {
 public:
  enum class Answer : uint8_t { kUnknown, kSatisfiable, kUnsatisfiable };

  explicit Query(const CheckOptions& options);

  z3::context& context() const { return context_; }
  z3::expr Int(int64_t value) const { return context_.int_val(value); }
  z3::expr True() const { return context_.bool_val(true); }
  // A new integer variable in [0, size).
  z3::expr NewIntBelow(int64_t size);
  // Holds in every question that is asked afterwards.
  void Assume(const z3::expr& fact) { assumptions_.push_back(fact); }

  // Can the goal hold together with the assumptions? Unknown if the budget runs out.
  Answer Check(const z3::expr& goal);
  // In the model of the latest goal that was satisfiable.
  z3::expr ValueOf(const z3::expr& term) const;

 private:
  Answer Solve(const z3::expr& goal);
  Answer CheckWith(z3::solver& solver, const z3::expr& goal);
  void WriteSmtLib(const z3::expr& goal) const;

  const CheckOptions& options_;
  z3::context& context_;
  z3::expr_vector assumptions_;
  std::optional<z3::model> model_;
  int variable_count_ = 0;
};

}  // namespace hlov
