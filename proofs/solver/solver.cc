#include "hlov/proofs/solver/solver.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_format.h>

#include <atomic>

#include "hlov/core/base/files.h"
#include "hlov/core/base/status.h"

namespace hlov {
namespace {

// Z3's resource limit misses two kinds of work: the search through a bit-vector circuit, and
// building the circuit. These say what each is charged.
constexpr unsigned kBudgetPerConflict = 200;
constexpr int64_t kBudgetPerAdder = 20;
// A new solver costs ten times as much as a small query, but one that lives on keeps growing.
constexpr int kQueriesPerSharedSolver = 200;
// Nearly all queries are small, so the shared solver gets the budget divided by this.
constexpr unsigned kSharedBudgetDivisor = 50;

// Z3 keeps the formula and the model of each.
constexpr size_t kMaxRemembered = 2048;

// A context takes over a hundred times as long to make as a small query takes to answer.
z3::context& ThreadContext() {
  thread_local z3::context context;
  return context;
}

z3::solver NewSolver(unsigned budget) {
  z3::solver solver(ThreadContext(), z3::solver::simple());
  solver.set("rlimit", budget);
  solver.set("max_conflicts", budget / kBudgetPerConflict + 1);
  // Otherwise Z3 takes over SIGINT, and an interrupt looks like a budget that ran out.
  solver.set("ctrl_c", false);
  return solver;
}

// The solver that the small queries of one thread take turns on.
class SharedSolver {
 public:
  z3::solver& Get(unsigned budget) {
    if (solver_ && budget == budget_ && reuses_ < kQueriesPerSharedSolver) {
      ++reuses_;
      return *solver_;
    }
    solver_.reset();
    solver_.emplace(NewSolver(budget));
    budget_ = budget;
    reuses_ = 0;
    return *solver_;
  }
  void Discard() { solver_.reset(); }

 private:
  std::optional<z3::solver> solver_;
  unsigned budget_ = 0;
  int reuses_ = 0;
};

// Roughly how many one-bit adders the top operation of a term turns into.
int64_t AddersIn(const z3::expr& term) {
  if (!term.is_bv()) return 0;
  const int64_t width = term.get_sort().bv_size();
  const Z3_decl_kind kind = term.decl().decl_kind();
  if (kind == Z3_OP_BADD) return width * (term.num_args() - 1);
  if (kind == Z3_OP_BMUL) return width * (term.arg(0).is_numeral() ? 2 : width / 2);
  const bool divides = kind == Z3_OP_BSDIV_I || kind == Z3_OP_BSREM_I || kind == Z3_OP_BUDIV_I ||
                       kind == Z3_OP_BUREM_I;
  return divides ? width * width : 0;
}

// Z3 builds the whole circuit before it first looks at its budget.
int64_t CircuitSize(const z3::expr& formula) {
  int64_t adders = 0;
  absl::flat_hash_set<unsigned> seen;
  std::vector<z3::expr> stack = {formula};
  while (!stack.empty()) {
    const z3::expr term = stack.back();
    stack.pop_back();
    if (!term.is_app() || term.num_args() == 0) continue;
    if (!seen.insert(term.id()).second) continue;
    for (unsigned i = 0; i < term.num_args(); ++i) stack.push_back(term.arg(i));
    adders += AddersIn(term);
  }
  return adders;
}

}  // namespace

Query::Query(const CheckOptions& options)
    : options_(options), context_(ThreadContext()), assumptions_(context_) {}

z3::expr Query::NewIntBelow(int64_t size) {
  if (size == 1) return Int(0);
  const z3::expr variable = context_.int_const(absl::StrCat("i", variable_count_).c_str());
  ++variable_count_;
  Assume(variable >= 0 && variable < Int(size));
  return variable;
}

Query::Answer Query::Check(const z3::expr& goal) {
  if (!options_.emit_smt.empty()) WriteSmtLib(goal);
  // Each step of a compilation asks about the same loops and indices again. Z3 shares equal
  // formulas, so one that is kept alive is known by its number.
  struct Remembered {
    z3::expr formula;
    Answer answer;
    std::optional<z3::model> model;
  };
  thread_local std::map<std::pair<unsigned, unsigned>, Remembered> remembered;
  const z3::expr formula = z3::mk_and(assumptions_) && goal;
  const std::pair key(formula.id(), options_.solver_budget);
  if (const auto known = remembered.find(key); known != remembered.end()) {
    if (known->second.model) model_ = known->second.model;
    return known->second.answer;
  }
  const Answer answer = Solve(goal);
  if (remembered.size() == kMaxRemembered) remembered.clear();
  remembered.try_emplace(
      key, Remembered{.formula = formula,
                      .answer = answer,
                      .model = answer == Answer::kSatisfiable ? model_ : std::nullopt});
  return answer;
}

Query::Answer Query::Solve(const z3::expr& goal) {
  const z3::expr simplified = goal.simplify();
  if (simplified.is_false()) return Answer::kUnsatisfiable;
  const unsigned budget = options_.solver_budget;
  if (CircuitSize(simplified) * kBudgetPerAdder > budget) return Answer::kUnknown;

  thread_local SharedSolver shared;
  const Answer quick = CheckWith(shared.Get(budget / kSharedBudgetDivisor + 1), simplified);
  if (quick != Answer::kUnknown) return quick;
  // Only a new solver may say that it ran out, so that this does not depend on earlier queries.
  shared.Discard();
  z3::solver fresh = NewSolver(budget);
  return CheckWith(fresh, simplified);
}

// After kUnknown the solver may still hold the goal, and must not be used again.
Query::Answer Query::CheckWith(z3::solver& solver, const z3::expr& goal) {
  try {
    solver.push();
    for (const z3::expr& fact : assumptions_) solver.add(fact);
    solver.add(goal);
    const z3::check_result result = solver.check();
    if (result == z3::sat) model_ = solver.get_model();
    solver.pop();
    if (result == z3::unsat) return Answer::kUnsatisfiable;
    return result == z3::sat ? Answer::kSatisfiable : Answer::kUnknown;
  } catch (const z3::exception&) {
    return Answer::kUnknown;
  }
}

void Query::WriteSmtLib(const z3::expr& goal) const {
  static std::atomic<int> files_written = 0;
  z3::solver printer(context_, z3::solver::simple());
  printer.add(assumptions_);
  printer.add(goal);
  const std::string name = absl::StrFormat("query_%05d.smt2", files_written.fetch_add(1));
  WriteFile(options_.emit_smt / name, printer.to_smt2()).IgnoreError();
}

z3::expr Query::ValueOf(const z3::expr& term) const {
  HLOV_CHECK(model_);
  return model_->eval(term, /*model_completion=*/true);
}

}  // namespace hlov
