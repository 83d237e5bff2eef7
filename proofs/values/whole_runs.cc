#include "hlov/proofs/values/whole_runs.h"

#include <deque>

#include "hlov/core/ir/source_line.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/memory/memory_interpreter.h"

namespace hlov {
namespace {

// Runs that hit the step limit are slow and tell nothing.
constexpr int kMaxFailedRuns = 3;
constexpr int kOrdersPerRun = 4;

// The first instruction of `after` whose value is not that of its namesake in `before`.
std::string FirstDivergence(const Module& before, const Module& after, const Leaves& input,
                            const CheckOptions& options) {
  constexpr int64_t kMaxBytesKept = 64 << 20;
  absl::flat_hash_map<std::pair<std::string, std::string>, std::deque<Literal>> expected;
  int64_t bytes = 0;
  const auto comparable = [](const Instruction& op) {
    return op.shape.is_array() && !op.Is(Opcode::kParameter);
  };
  const auto run = [&](const Module& module,
                       std::function<void(const Instruction&, const Leaves&)> watch) {
    RecordingHost host;
    Interpret(module, input, {&host, options.max_steps, std::move(watch)}).IgnoreError();
  };
  run(before, [&](const Instruction& op, const Leaves& value) {
    if (comparable(op) && (bytes += op.shape.byte_size() + 64) < kMaxBytesKept)
      expected[{op.parent->name(), op.name}].push_back(value[0]);
  });
  std::string found;
  run(after, [&](const Instruction& op, const Leaves& value) {
    const auto earlier = comparable(op) && found.empty()
                             ? expected.find({op.parent->name(), op.name})
                             : expected.end();
    if (earlier == expected.end() || earlier->second.empty() ||
        !earlier->second[0].shape().Compatible(op.shape))
      return;
    if (const auto difference = FindDifference({earlier->second[0]}, value)) {
      found =
          absl::StrCat("\nthe first value to differ is ", Describe(op), ", whose ", *difference);
    }
    earlier->second.pop_front();
  });
  return found.empty() ? FirstNewInstruction(before, after) : found;
}

// The largest of the integers that only `after` mentions. A fault may wait for a counter to pass
// one.
std::vector<int64_t> NewIntegers(const Module& before, const Module& after) {
  constexpr size_t kMaxTried = 3;
  NotableValues old;
  NotableValues now;
  old.AddFrom(before);
  now.AddFrom(after);
  std::vector<int64_t> added;
  absl::c_set_difference(now.integers, old.integers, std::back_inserter(added));
  absl::c_reverse(added);
  added.resize(std::min(added.size(), kMaxTried));
  return added;
}

Leaves WithIntegerScalars(Leaves input, uint64_t bits) {
  for (Literal& array : input) {
    if (array.size() == 1 && IsInteger(array.type())) array.SetBits(0, bits);
  }
  return input;
}

// Counts the runs that agree, until one does not or they have used up one run's limit together.
class Replay {
 public:
  Replay(const Module& before, const Module& after, const CheckOptions& options)
      : before_(before), after_(after), options_(options) {}

  bool going() const {
    return !runs.refutation && failed_ < kMaxFailedRuns && steps_ < options_.max_steps;
  }

  void Compare(const absl::StatusOr<Leaves>& input, const absl::StatusOr<Observation>& expected,
               const absl::StatusOr<Observation>& actual) {
    if (!expected.ok() || !actual.ok()) {
      runs.obstacle = expected.ok() ? actual.status() : expected.status();
      ++failed_;
      return;
    }
    steps_ += expected->steps;
    const std::optional<std::string> difference = FindDifference(*expected, *actual);
    if (!difference) {
      ++runs.agreed;
    } else if (expected->unspecified) {
      runs.obstacle =
          Invalid("the results differ, but HLO leaves them open at ", *expected->unspecified);
    } else {
      const Arguments witness(*input);
      runs.refutation = {
          Verdict::kRefuted,
          absl::StrCat(*difference, FirstDivergence(before_, after_, *input, options_),
                       InputsText(witness)),
          witness};
    }
  }

  WholeRuns runs;

 private:
  const Module& before_;
  const Module& after_;
  const CheckOptions& options_;
  int failed_ = 0;
  int64_t steps_ = 0;
};

}  // namespace

std::string FirstNewInstruction(const Module& before, const Module& after) {
  absl::flat_hash_set<absl::string_view> old;
  for (const Computation* computation : before.PostOrder()) {
    for (const Instruction* op : computation->instructions()) old.insert(op->name);
  }
  for (const Computation* computation : after.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (!old.contains(op->name) && !SourceLine(*op).empty())
        return "\nthe first new instruction with a source line is " + Describe(*op);
    }
  }
  return "";
}

WholeRuns CompareWholeRuns(const Module& before, const Module& after, const ProofAttempt& attempt,
                           const CheckOptions& options, Samples& samples) {
  Replay replay(before, after, options);
  const int runs = attempt.failure ? options.runs : options.runs_when_proved;
  for (int i = 0; i < runs && replay.going(); ++i) {
    const absl::StatusOr<Observation>& expected = samples.Observed(before, i);
    replay.Compare(samples.Input(i), expected,
                   expected.ok() ? samples.Observed(after, i) : expected);
  }
  for (auto hint = attempt.hints.rbegin(); hint != attempt.hints.rend() && replay.going(); ++hint) {
    if (hint->elements.empty()) continue;
    const absl::StatusOr<Leaves> input = samples.InputFrom(*hint);
    if (!input.ok()) break;
    replay.Compare(input, Observe(before, *input, options.max_steps),
                   Observe(after, *input, options.max_steps));
  }
  for (const int64_t integer :
       attempt.failure ? NewIntegers(before, after) : std::vector<int64_t>{}) {
    const absl::StatusOr<Leaves> first = samples.Input(0);
    if (!first.ok() || !replay.going() || options.runs == 0) break;
    const Leaves input = WithIntegerScalars(*first, static_cast<uint64_t>(integer) + 1);
    const absl::StatusOr<Observation> expected = Observe(before, input, options.max_steps);
    replay.Compare(input, expected,
                   expected.ok() ? Observe(after, input, options.max_steps) : expected);
  }
  if (!attempt.may_have_lost_order || after.is_scheduled) return replay.runs;
  for (int i = 0; i < kOrdersPerRun * options.runs && replay.going(); ++i) {
    const absl::StatusOr<Observation>& expected = samples.Observed(before, i / kOrdersPerRun);
    const absl::StatusOr<Leaves> input = samples.Input(i / kOrdersPerRun);
    const uint64_t seed = options.seed + i;
    replay.Compare(
        input, expected,
        expected.ok() ? Observe(InRandomOrder(after, seed), *input, options.max_steps) : expected);
    if (replay.runs.refutation)
      absl::StrAppend(&replay.runs.refutation->reason, "\nin the random order of seed ", seed);
  }
  return replay.runs;
}

}  // namespace hlov
