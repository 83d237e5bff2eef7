// The reference interpreter: hlov's definition of what a module means. docs/semantics.md has the
// choices that it makes where XLA's documentation makes none.
//
// It is written to be plainly right, and not to be fast. Each instruction computes whole arrays,
// which share no memory, and layouts matter only to bitcasts and custom calls. There is one
// exhaustive switch for each family of ops, so a new op fails to compile until it has a meaning:
//
//   elementwise    scalar_ops.cc, once each for integers, floats and complex numbers
//   movement       SourceOf in index_maps.cc
//   all others     interpreter.cc
#pragma once

#include <absl/container/node_hash_map.h>

#include <functional>
#include <optional>
#include <string>

#include "hlov/core/base/rendezvous.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/host.h"
#include "hlov/core/ir/module.h"
#include "hlov/oracles/interpreter/applied_ops.h"

namespace hlov {

struct InterpreterOptions {
  // Needed only by modules with feeds, channels or custom calls.
  Host* host = nullptr;
  // As StepsOf counts them.
  int64_t max_steps = 1'000'000'000;
  // Sees the value of each instruction, each time that it has run.
  std::function<void(const Instruction&, const Leaves&)> watch;
  // Decides what `rng` draws.
  uint64_t rng_seed = 0;
  // For an Evaluator that is one of several devices.
  const DeviceThread* device = nullptr;
};

struct Interpretation {
  Leaves results;
  // Set if another correct implementation might give other results, and says why.
  std::optional<std::string> unspecified;
  // How often the state of `rng` moved on.
  int64_t draws = 0;
  int64_t steps = 0;
};

// `arguments` are the leaves of all the entry's parameters. If several devices run the module, each
// has a thread and `max_steps` of its own, and arguments and results have a row for each.
absl::StatusOr<Interpretation> Interpret(const Module& module, absl::Span<const Literal> arguments,
                                         const InterpreterOptions& options = {});

// True if a run was given up because a loop came back to a state, with no effect in between. That
// error is otherwise like the one for the limit on steps.
bool IsEndlessLoop(const absl::Status& status);

// Evaluates parts of a module that VerifyRunnable accepts. Errors are sticky: after the first,
// every result is zeros, so look at status() before trusting one.
class Evaluator final : public Applier {
 public:
  explicit Evaluator(const InterpreterOptions& options) : options_(options) {}

  const absl::Status& status() const { return status_; }
  // These three are as in Interpretation.
  const std::optional<std::string>& unspecified() const { return unspecified_; }
  int64_t draws() const { return draws_; }
  int64_t steps() const { return steps_; }

  // `operands` are the leaves of all operands, in order.
  Leaves Evaluate(const Instruction& op, absl::Span<const Literal> operands);
  // The value of every instruction, given the leaves of all parameters.
  std::vector<Leaves> EvaluateAll(const Computation& computation,
                                  absl::Span<const Literal> arguments);
  Leaves Apply(const Computation& computation, absl::Span<const Literal> arguments) override;
  void NoteUnspecified(const Instruction& op, absl::string_view what) override;

  // Counts work against the limit. False once the run has failed.
  bool Spend(int64_t steps);

 private:
  Leaves EvaluateArrayOp(const Instruction& op, absl::Span<const Literal> operands);
  Leaves EvaluateControl(const Instruction& op, absl::Span<const Literal> operands);
  Leaves EvaluateWhile(const Instruction& loop, absl::Span<const Literal> initial);
  absl::StatusOr<Leaves> EvaluateEffect(const Instruction& op, absl::Span<const Literal> operands);
  absl::StatusOr<Leaves> EvaluateExchange(const Instruction& op,
                                          absl::Span<const Literal> operands);
  absl::StatusOr<Leaves> EvaluateAsync(const Instruction& op, absl::Span<const Literal> operands);
  absl::StatusOr<Leaves> EvaluateOnHost(const Instruction& op, absl::Span<const Literal> operands);
  // Holds nothing if there is one device.
  std::unique_lock<std::mutex> LockShared() const;
  int64_t device_number() const { return options_.device ? options_.device->number() : 0; }
  // Gives the generator's state, and then moves it on.
  Literal DrawRngState(int64_t words);

  InterpreterOptions options_;
  int64_t steps_ = 0;
  int64_t draws_ = 0;
  int64_t effects_run_ = 0;
  uint64_t rng_counter_ = 0;
  absl::Status status_;
  std::optional<std::string> unspecified_;
  absl::node_hash_map<const Instruction*, Collective> collectives_;
};

// Calls `run` for each run of the module, with that device's options and arguments.
absl::Status ForEachDevice(
    const Module& module, absl::Span<const Literal> arguments, const InterpreterOptions& options,
    absl::FunctionRef<absl::Status(int64_t device, const InterpreterOptions& options,
                                   absl::Span<const Literal> arguments)>
        run);

// The unit of all budgets: roughly how many elements or products the op works through, apart from
// its callees.
int64_t StepsOf(const Instruction& op);

// The branch that a conditional takes for this selector.
int64_t BranchTaken(const Instruction& conditional, const Literal& selector);
// Where the argument of that branch starts, among the leaves of all the conditional's operands.
int FirstLeafOfBranchArgument(const Instruction& conditional, int64_t branch);

// Refuses a module whose arrays would not fit in kMaxRunBytes.
absl::Status CheckMemoryNeeded(const Module& module);

}  // namespace hlov
