#include "hlov/proofs/solver.h"

#include <atomic>

#include "absl/strings/str_format.h"
#include "hlov/core/ir/status.h"
#include "hlov/core/text/files.h"

namespace hlov {
namespace {

// A context takes over a hundred times as long to make as a small query takes to answer.
z3::context& ThreadContext() {
  thread_local z3::context context;
  return context;
}

}  // namespace

Query::Query(const CheckOptions& options) : options_(options), context_(ThreadContext()), facts_(context_) {}

z3::expr Query::IntBelow(int64_t size) {
  if (size == 1) return Int(0);
  const z3::expr variable = context_.int_const(absl::StrCat("i", variables_++).c_str());
  Assume(variable >= 0 && variable < Int(size));
  return variable;
}

Query::Answer Query::Possible(const z3::expr& goal) {
  try {
    const z3::expr simple = goal.simplify();
    if (simple.is_false() && options_.emit_smt.empty()) return Answer::kNo;
    // A solver of its own, so that the answer does not depend on earlier queries.
    z3::solver solver(context_, z3::solver::simple());
    solver.set("rlimit", options_.solver_budget);
    for (const z3::expr& fact : facts_) solver.add(fact);
    solver.add(options_.emit_smt.empty() ? simple : goal);
    if (!options_.emit_smt.empty()) {
      static std::atomic<int> written = 0;
      WriteFile(options_.emit_smt / absl::StrFormat("query_%05d.smt2", written++), solver.to_smt2()).IgnoreError();
    }
    const z3::check_result result = solver.check();
    if (result == z3::sat) model_ = solver.get_model();
    return result == z3::unsat ? Answer::kNo : result == z3::sat ? Answer::kYes : Answer::kUnknown;
  } catch (const z3::exception&) {
    return Answer::kUnknown;
  }
}

z3::expr Query::ValueOf(const z3::expr& term) const {
  HLOV_CHECK(model_);
  return model_->eval(term, /*model_completion=*/true);
}

}  // namespace hlov
