#include "hlov/proofs/solver/solver.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_format.h>

#include <atomic>

#include "hlov/core/base/files.h"
#include "hlov/core/base/status.h"

namespace hlov {
namespace {

// A context takes over a hundred times as long to make as a small query takes to answer.
z3::context& ThreadContext() {
  thread_local z3::context context;
  return context;
}

// A new solver costs ten times as much as a small query, but one that lives on keeps growing.
class SharedSolver {
 public:
  z3::solver& With(unsigned budget) {
    constexpr int kQueriesPerSolver = 200;
    constexpr unsigned kBudgetPerConflict = 200;
    if (!solver_ || budget != budget_ || ++queries_ > kQueriesPerSolver) {
      solver_.emplace(ThreadContext(), z3::solver::simple());
      solver_->set("rlimit", budget);
      // The search through a bit-vector circuit hardly counts against that limit.
      solver_->set("max_conflicts", budget / kBudgetPerConflict + 1);
      // Otherwise Z3 takes over SIGINT, and an interrupt looks like a budget that ran out.
      solver_->set("ctrl_c", false);
      budget_ = budget;
      queries_ = 0;
    }
    return *solver_;
  }
  void Drop() { solver_.reset(); }

 private:
  std::optional<z3::solver> solver_;
  unsigned budget_ = 0;
  int queries_ = 0;
};

// Roughly how many adders the arithmetic in a formula turns into. Z3 builds them all before it
// first looks at its budget.
int64_t CircuitSize(const z3::expr& formula) {
  int64_t adders = 0;
  absl::flat_hash_set<unsigned> seen;
  for (std::vector<z3::expr> stack = {formula}; !stack.empty();) {
    const z3::expr term = stack.back();
    stack.pop_back();
    if (!term.is_app() || term.num_args() == 0 || !seen.insert(term.id()).second) continue;
    for (unsigned i = 0; i < term.num_args(); ++i) stack.push_back(term.arg(i));
    const int64_t width = term.is_bv() ? term.get_sort().bv_size() : 0;
    switch (term.decl().decl_kind()) {
      case Z3_OP_BADD: adders += width * (term.num_args() - 1); break;
      case Z3_OP_BMUL: adders += width * (term.arg(0).is_numeral() ? 2 : width / 2); break;
      case Z3_OP_BSDIV_I:
      case Z3_OP_BSREM_I:
      case Z3_OP_BUDIV_I:
      case Z3_OP_BUREM_I: adders += width * width; break;
      default: break;
    }
  }
  return adders;
}

}  // namespace

Query::Query(const CheckOptions& options)
    : options_(options), context_(ThreadContext()), facts_(context_) {}

z3::expr Query::IntBelow(int64_t size) {
  if (size == 1) return Int(0);
  const z3::expr variable = context_.int_const(absl::StrCat("i", variables_++).c_str());
  Assume(variable >= 0 && variable < Int(size));
  return variable;
}

Query::Answer Query::Ask(z3::solver& solver, const z3::expr& goal) {
  try {
    solver.push();
    for (const z3::expr& fact : facts_) solver.add(fact);
    solver.add(goal);
    const z3::check_result result = solver.check();
    if (result == z3::sat) model_ = solver.get_model();
    solver.pop();
    return result == z3::unsat ? Answer::kNo : result == z3::sat ? Answer::kYes : Answer::kUnknown;
  } catch (const z3::exception&) {
    return Answer::kUnknown;
  }
}

Query::Answer Query::Possible(const z3::expr& goal) {
  if (!options_.emit_smt.empty()) {
    static std::atomic<int> written = 0;
    z3::solver text(context_, z3::solver::simple());
    text.add(facts_);
    text.add(goal);
    WriteFile(options_.emit_smt / absl::StrFormat("query_%05d.smt2", written++), text.to_smt2())
        .IgnoreError();
  }
  const z3::expr simple = goal.simplify();
  if (simple.is_false()) return Answer::kNo;
  constexpr int64_t kBudgetPerAdder = 20;
  if (CircuitSize(simple) * kBudgetPerAdder > options_.solver_budget) return Answer::kUnknown;

  // The shared solver gets a small part of the budget. Only a new one may say that it ran out, so
  // that this does not depend on earlier queries.
  constexpr unsigned kSharedPart = 50;
  thread_local SharedSolver shared;
  if (const Answer quick = Ask(shared.With(options_.solver_budget / kSharedPart + 1), simple);
      quick != Answer::kUnknown)
    return quick;
  shared.Drop();
  return Ask(SharedSolver().With(options_.solver_budget), simple);
}

z3::expr Query::ValueOf(const z3::expr& term) const {
  HLOV_CHECK(model_);
  return model_->eval(term, /*model_completion=*/true);
}

}  // namespace hlov
