// A thin layer over Z3, private to proofs/.
#pragma once

#include <z3++.h>

#include <optional>
#include <vector>

#include "hlov/proofs/verdict.h"

namespace hlov {

// One question: can these constraints hold together?
class Query {
 public:
  enum class Answer : uint8_t { kNo, kYes, kUnknown };

  explicit Query(const CheckOptions& options);

  z3::context& context() const { return context_; }
  z3::expr Int(int64_t value) const { return context_.int_val(value); }
  // A new integer in [0, size).
  z3::expr IntBelow(int64_t size);
  // Holds in every question that is asked afterwards.
  void Assume(const z3::expr& fact) { facts_.push_back(fact); }

  Answer Possible(const z3::expr& goal);
  // After kYes.
  z3::expr ValueOf(const z3::expr& term) const;

 private:
  Answer Ask(z3::solver& solver, const z3::expr& goal);

  const CheckOptions& options_;
  z3::context& context_;
  z3::expr_vector facts_;
  std::optional<z3::model> model_;
  int variables_ = 0;
};

}  // namespace hlov
