#include "hlov/proofs/values/whole_runs.h"

#include <deque>

#include "hlov/core/ir/source_line.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/memory/memory_interpreter.h"

namespace hlov {
namespace {

// A missing edge shows only in some orders, so each input is run in several.
constexpr int kOrdersPerInput = 4;
constexpr size_t kMaxNewIntegersTried = 3;
// Bounds the memory for the original's intermediate values, of which a long loop makes many.
constexpr int64_t kMaxBytesKept = 64 << 20;
constexpr int64_t kBytesPerKeptValue = 64;

void InterpretAndWatch(const Module& module, const Leaves& input, const CheckOptions& options,
                       absl::FunctionRef<void(const Instruction&, const Leaves&)> watch) {
  const auto watch_arrays = [&](const Instruction& op, const Leaves& value) {
    if (op.shape.is_array() && !op.Is(Opcode::kParameter)) watch(op, value);
  };
  RecordingHost host;
  Interpret(module, input, {.host = &host, .max_steps = options.max_steps, .watch = watch_arrays})
      .IgnoreError();
}

// A line that names the first instruction of `after` whose value is not its namesake's in `before`.
std::string FirstDivergenceText(const Module& before, const Module& after, const Leaves& input,
                                const CheckOptions& options) {
  // By the names of the computation and the instruction, one value for each time that it ran.
  absl::flat_hash_map<std::pair<std::string, std::string>, std::deque<Literal>> expected;
  int64_t bytes = 0;
  InterpretAndWatch(before, input, options, [&](const Instruction& op, const Leaves& value) {
    bytes += op.shape.byte_size() + kBytesPerKeptValue;
    if (bytes < kMaxBytesKept) expected[{op.parent->name(), op.name}].push_back(value[0]);
  });

  std::optional<std::string> line;
  InterpretAndWatch(after, input, options, [&](const Instruction& op, const Leaves& value) {
    if (line) return;
    const auto namesake = expected.find({op.parent->name(), op.name});
    if (namesake == expected.end()) return;
    std::deque<Literal>& values = namesake->second;
    if (values.empty() || !values.front().shape().Compatible(op.shape)) return;
    if (const auto difference = FindDifference({values.front()}, value))
      line = absl::StrCat("\nthe first value to differ is ", Describe(op), ", whose ", *difference);
    values.pop_front();
  });
  return line ? *line : FirstNewInstructionText(before, after);
}

// The largest of the integers that only `after` mentions. A fault may wait for a counter to pass
// one.
std::vector<int64_t> NewIntegers(const Module& before, const Module& after) {
  NotableValues old;
  NotableValues now;
  old.AddFrom(before);
  now.AddFrom(after);
  std::vector<int64_t> added;
  absl::c_set_difference(now.integers, old.integers, std::back_inserter(added));
  absl::c_reverse(added);
  added.resize(std::min(added.size(), kMaxNewIntegersTried));
  return added;
}

Leaves WithIntegerScalars(Leaves input, uint64_t bits) {
  for (Literal& array : input) {
    if (array.size() == 1 && IsInteger(array.type())) array.SetBits(0, bits);
  }
  return input;
}

class WholeRunComparison {
 public:
  WholeRunComparison(const Module& before, const Module& after, const CheckOptions& options,
                     Samples& samples)
      : before_(before), after_(after), options_(options), samples_(samples) {}

  const RunSeries& series() const { return series_; }

  void RunSamples(int count) {
    Run(count, [&](int number) -> absl::StatusOr<RunOutcome> {
      const absl::StatusOr<Observation>& expected = samples_.Observed(before_, number);
      HLOV_RETURN_IF_ERROR(expected.status());
      const absl::StatusOr<Observation>& actual = samples_.Observed(after_, number);
      if (IsEndlessLoop(actual.status()) && !expected->unspecified) {
        Arguments witness(*samples_.Input(number));
        std::string description =
            absl::StrCat("the original ends, but ", actual.status().message(), InputsText(witness));
        return RunOutcome::Showed(
            {.description = std::move(description), .witness = std::move(witness)});
      }
      HLOV_RETURN_IF_ERROR(actual.status());
      return Compare(*samples_.Input(number), *expected, *actual);
    });
  }

  // The newest first, since that is the nearest to the outputs.
  void RunHints(const std::vector<InputHint>& hints) {
    Run(std::ssize(hints), [&](int number) -> absl::StatusOr<RunOutcome> {
      const InputHint& hint = hints[hints.size() - 1 - number];
      if (hint.elements.empty()) return RunOutcome::Inconclusive();
      HLOV_ASSIGN_OR_RETURN(const Leaves input, samples_.InputFrom(hint));
      return ObserveAndCompare(input);
    });
  }

  void RunPastNewIntegers() {
    const std::vector<int64_t> integers = NewIntegers(before_, after_);
    Run(std::ssize(integers), [&](int number) -> absl::StatusOr<RunOutcome> {
      HLOV_ASSIGN_OR_RETURN(const Leaves first, samples_.Input(0));
      return ObserveAndCompare(
          WithIntegerScalars(first, static_cast<uint64_t>(integers[number]) + 1));
    });
  }

  void RunInRandomOrders() {
    Run(int64_t{kOrdersPerInput} * options_.runs, [&](int number) -> absl::StatusOr<RunOutcome> {
      const int sample = number / kOrdersPerInput;
      const absl::StatusOr<Observation>& expected = samples_.Observed(before_, sample);
      HLOV_RETURN_IF_ERROR(expected.status());
      const Leaves input = *samples_.Input(sample);
      const uint64_t seed = options_.seed + number;
      HLOV_ASSIGN_OR_RETURN(const Observation actual,
                            Observe(InRandomOrder(after_, seed), input, options_.max_steps));
      return Compare(input, *expected, actual, seed);
    });
  }

 private:
  // All runs together get the interpreter's limit for one.
  void Run(int64_t count, absl::FunctionRef<absl::StatusOr<RunOutcome>(int)> run) {
    series_.Run(count, [&](int number) -> absl::StatusOr<RunOutcome> {
      if (steps_ >= options_.max_steps) return RunOutcome::Inconclusive();
      return run(number);
    });
  }

  absl::StatusOr<RunOutcome> ObserveAndCompare(const Leaves& input) {
    HLOV_ASSIGN_OR_RETURN(const Observation expected, Observe(before_, input, options_.max_steps));
    HLOV_ASSIGN_OR_RETURN(const Observation actual, Observe(after_, input, options_.max_steps));
    return Compare(input, expected, actual);
  }

  RunOutcome Compare(const Leaves& input, const Observation& expected, const Observation& actual,
                     std::optional<uint64_t> order_seed = std::nullopt) {
    steps_ += expected.steps;
    const std::optional<std::string> difference = FindDifference(expected, actual);
    if (!difference) return RunOutcome::Agreed();
    // HLO leaves the original's result open on this input.
    if (expected.unspecified) return RunOutcome::Inconclusive();

    Arguments witness(input);
    const std::string order =
        order_seed ? absl::StrCat("\nin the random order of seed ", *order_seed) : "";
    std::string description =
        absl::StrCat(*difference, FirstDivergenceText(before_, after_, input, options_),
                     InputsText(witness), order);
    return RunOutcome::Showed(
        {.description = std::move(description), .witness = std::move(witness)});
  }

  const Module& before_;
  const Module& after_;
  const CheckOptions& options_;
  Samples& samples_;
  RunSeries series_;
  int64_t steps_ = 0;
};

}  // namespace

std::string FirstNewInstructionText(const Module& before, const Module& after) {
  absl::flat_hash_set<absl::string_view> old_names;
  for (const Computation* computation : before.PostOrder()) {
    for (const Instruction* op : computation->instructions()) old_names.insert(op->name);
  }
  for (const Computation* computation : after.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (!old_names.contains(op->name) && !SourceLine(*op).empty())
        return "\nthe first new instruction with a source line is " + Describe(*op);
    }
  }
  return "";
}

RunSeries CompareWholeRuns(const Module& before, const Module& after, const ProofAttempt& attempt,
                           const CheckOptions& options, Samples& samples) {
  WholeRunComparison comparison(before, after, options, samples);
  const bool is_proved = attempt.status.is_proved();
  comparison.RunSamples(is_proved ? options.runs_when_proved : options.runs);
  comparison.RunHints(attempt.hints);
  if (!is_proved && options.runs > 0) comparison.RunPastNewIntegers();
  if (attempt.may_have_lost_order && !after.is_scheduled) comparison.RunInRandomOrders();
  return comparison.series();
}

}  // namespace hlov
