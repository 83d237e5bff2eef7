#include "hlov/proofs/equivalence.h"

#include "hlov/core/ir/source_line.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/oracles/interpreter.h"
#include "hlov/oracles/memory_interpreter.h"
#include "hlov/oracles/rounding.h"
#include "hlov/oracles/sharing.h"
#include "hlov/oracles/sparse.h"
#include "hlov/proofs/samples.h"
#include "hlov/proofs/symbolic_run.h"

namespace hlov {
namespace {

using Solving = TermTable::Solving;

// Runs that hit the step limit are slow and tell nothing.
constexpr int kMaxFailedRuns = 3;
constexpr int kOrdersPerRun = 4;

struct Attempt {
  // Empty if it is a proof.
  std::string failure;
  std::vector<InputHint> hints;
  bool may_have_lost_order = false;
};

int64_t CountLoops(const Module& module) {
  int64_t count = 0;
  for (const Computation* computation : module.PostOrder()) {
    count += absl::c_count_if(computation->instructions(),
                              [](const Instruction* op) { return op->Is(Opcode::kWhile); });
  }
  return count;
}

// Each try costs more than the one before.
Attempt TryToProve(const Module& before, const Module& after, const CheckOptions& options) {
  Attempt attempt;
  const auto proves = [&](Solving solving, int unroll) {
    TermTable terms(options, solving);
    SymbolicRun run(terms, {.unroll = unroll});
    attempt.failure = run.Compare(before, after);
    attempt.may_have_lost_order = run.may_have_lost_order();
    if (!attempt.failure.empty() && terms.solver_gave_up())
      attempt.failure += ", and Z3 ran out of its budget";
    absl::c_copy(terms.hints(), std::back_inserter(attempt.hints));
    return attempt.failure.empty();
  };
  if (proves(Solving::kNever, -1) || proves(Solving::kSweeping, 1) ||
      CountLoops(before) == CountLoops(after))
    return attempt;
  proves(Solving::kSweeping, 8);
  return attempt;
}

// Where a rewrite has replaced instructions, the new ones point at the source that it was about.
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

// The first instruction of `after` whose value is not that of its namesake in `before`.
std::string FirstDivergence(const Module& before, const Module& after, const Leaves& input,
                            const CheckOptions& options) {
  const Tolerance tolerance = options.may_round ? RoundingTolerance(before) : Tolerance{};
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
    if (const auto difference = FindDifference({earlier->second[0]}, value, tolerance)) {
      found =
          absl::StrCat("\nthe first value to differ is ", Describe(op), ", whose ", *difference);
    }
    earlier->second.pop_front();
  });
  return found.empty() ? FirstNewInstruction(before, after) : found;
}

// For arrays too large to run.
std::optional<std::string> FindDifferingElement(const Module& before, const Module& after,
                                                const std::vector<InputHint>& hints,
                                                uint64_t seed) {
  constexpr int kElementsPerOutput = 32;
  const Shape& result = before.entry()->root()->shape;
  Random random(seed);
  for (int leaf = 0; leaf < result.leaf_count(); ++leaf) {
    const Shape& shape = result.leaf(leaf);
    for (int i = 0; i < std::ssize(hints) + kElementsPerOutput && shape.element_count() > 0; ++i) {
      const IntList index =
          i < std::ssize(hints)
              ? hints[i].index
              : RowMajorIndex(random.Below(shape.element_count()), shape.dimensions());
      if (!absl::c_equal(index, shape.dimensions(),
                         [](int64_t at, int64_t size) { return at >= 0 && at < size; }))
        continue;
      const std::optional<Literal> expected = EvaluateOutputElement(before, leaf, index, seed);
      const std::optional<Literal> actual = EvaluateOutputElement(after, leaf, index, seed);
      if (!expected || !actual || !FindDifference({*expected}, {*actual})) continue;
      return absl::StrCat("output ", leaf, " at ", AttributeText(index), ", from ",
                          Describe(*Origin({after.entry()->root(), leaf}).instruction), ", is ",
                          ElementText(*actual, 0), ", not ", ElementText(*expected, 0),
                          "\nthat one element was evaluated, from inputs whose elements are hashes "
                          "of their indices");
    }
  }
  return std::nullopt;
}

absl::Status CheckSameSignature(const Module& before, const Module& after) {
  const auto signature = [](const Module& module) {
    const EntryLayout layout = module.entry_layout();
    return absl::StrCat(Shape::Tuple(layout.parameters).ToStringWithoutLayouts(), " -> ",
                        layout.result.ToStringWithoutLayouts());
  };
  if (signature(before) == signature(after)) return absl::OkStatus();
  return Invalid("the modules have different signatures: ", signature(before), " and ",
                 signature(after));
}

// Counts the runs that agree, until one does not.
class Replay {
 public:
  Replay(const Module& before, const Module& after, const CheckOptions& options)
      : before_(before), after_(after), options_(options) {}

  bool going() const { return !refutation && failed_ < kMaxFailedRuns; }

  void Compare(const absl::StatusOr<Leaves>& input, const absl::StatusOr<Observation>& expected,
               const absl::StatusOr<Observation>& actual) {
    if (!expected.ok() || !actual.ok()) {
      obstacle = expected.ok() ? actual.status() : expected.status();
      ++failed_;
      return;
    }
    std::optional<std::string> difference = FindDifference(*expected, *actual);
    if (difference && options_.may_round && expected->unspecified.empty()) {
      difference = FindDifferenceBeyondRounding(before_, after_, *input, *expected, *actual,
                                                options_.max_steps);
    }
    if (!difference) {
      ++agreed;
    } else if (!expected->unspecified.empty()) {
      obstacle = Invalid("the results differ, but HLO leaves them open at ", expected->unspecified);
    } else {
      refutation = {Verdict::kRefuted,
                    absl::StrCat(*difference, FirstDivergence(before_, after_, *input, options_),
                                 InputsText(*input)),
                    *input};
    }
  }

  int agreed = 0;
  absl::Status obstacle;
  std::optional<Judgement> refutation;

 private:
  const Module& before_;
  const Module& after_;
  const CheckOptions& options_;
  int failed_ = 0;
};

}  // namespace

absl::StatusOr<Judgement> CheckEquivalence(const Module& before, const Module& after,
                                           const CheckOptions& options) {
  Samples samples(before, options);
  return CheckEquivalence(before, after, options, samples);
}

absl::StatusOr<Judgement> CheckEquivalence(const Module& before, const Module& after,
                                           const CheckOptions& options, Samples& samples) {
  HLOV_RETURN_IF_ERROR(CheckSameSignature(before, after));
  const Attempt attempt = TryToProve(before, after, options);
  const bool proved = attempt.failure.empty();
  if (!proved) samples.NoteConstantsOf(after);
  Replay replay(before, after, options);
  for (int i = 0; i < (proved ? options.runs_when_proved : options.runs) && replay.going(); ++i) {
    const absl::StatusOr<Observation>& expected = samples.Observed(before, i);
    replay.Compare(samples.Input(i), expected,
                   expected.ok() ? samples.Observed(after, i) : expected);
  }
  for (auto hint = attempt.hints.rbegin();
       hint != attempt.hints.rend() && !proved && replay.going(); ++hint) {
    const absl::StatusOr<Leaves> input =
        hint->elements.empty() ? absl::StatusOr<Leaves>() : samples.InputFrom(*hint);
    if (input.ok())
      replay.Compare(input, Observe(before, *input, options.max_steps),
                     Observe(after, *input, options.max_steps));
  }
  for (int i = 0; i < kOrdersPerRun * options.runs && !proved && attempt.may_have_lost_order &&
                  !after.is_scheduled && replay.going();
       ++i) {
    const absl::StatusOr<Observation>& expected = samples.Observed(before, i / kOrdersPerRun);
    const absl::StatusOr<Leaves> input = samples.Input(i / kOrdersPerRun);
    replay.Compare(input, expected,
                   expected.ok()
                       ? Observe(InRandomOrder(after, options.seed + i), *input, options.max_steps)
                       : expected);
    if (replay.refutation)
      absl::StrAppend(&replay.refutation->reason, "\nin the random order of seed ",
                      options.seed + i);
  }
  if (replay.refutation) {
    replay.refutation->contradicts_proof = proved;
    return *replay.refutation;
  }
  if (proved) return Judgement{};
  if (replay.agreed == 0 && absl::IsResourceExhausted(replay.obstacle) && !options.may_round) {
    if (auto difference = FindDifferingElement(before, after, attempt.hints, options.seed))
      return Judgement{Verdict::kRefuted, *difference};
  }
  return WithoutProof(replay.agreed, attempt.failure, replay.obstacle);
}

std::optional<Judgement> CheckAnnotations(const Module& module, const CheckOptions& options,
                                          Samples& samples) {
  absl::flat_hash_map<const Instruction*, int64_t> claims;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (const auto claim = op->Is(Opcode::kWhile) ? AnnotatedTripCount(*op) : std::nullopt)
        claims[op] = *claim;
    }
  }
  if (claims.empty()) return std::nullopt;
  const auto attempt = [&](Solving solving) {
    TermTable terms(options, solving);
    return SymbolicRun(terms, {.prove_annotations = true}).RunAlone(module);
  };
  // Most of a module has no bearing on its counters, and sweeping all that is slow.
  std::string failure = attempt(Solving::kOnDemand);
  if (!failure.empty()) failure = attempt(Solving::kSweeping);

  int agreed = 0;
  absl::Status obstacle;
  for (int i = 0; i < (failure.empty() ? options.runs_when_proved : options.runs) &&
                  i - agreed < kMaxFailedRuns;
       ++i) {
    const absl::StatusOr<Leaves> input = samples.Input(i);
    // By condition: how often it has said yes since it last said no, and how often before that.
    absl::flat_hash_map<const Computation*, std::pair<int64_t, int64_t>> trips;
    std::string fault;
    const auto watch = [&](const Instruction& op, const Leaves& value) {
      if (claims.contains(&op) && trips[op.condition()].second != claims[&op] && fault.empty()) {
        fault = absl::StrCat(Describe(op), " is annotated with ", claims[&op], " trips, but takes ",
                             trips[op.condition()].second);
      }
      if (&op != op.parent->root() || !op.shape.Compatible(Shape::Scalar(ElementType::kPred)))
        return;
      auto& [so_far, finished] = trips[op.parent];
      value[0].Int(0) != 0 ? ++so_far : finished = std::exchange(so_far, 0);
    };
    RecordingHost host;
    obstacle = input.ok() ? Interpret(module, *input, {&host, options.max_steps, watch}).status()
                          : input.status();
    if (obstacle.ok() && !fault.empty())
      return Judgement{Verdict::kRefuted, fault + InputsText(*input), *input, failure.empty()};
    agreed += obstacle.ok() ? 1 : 0;
  }
  return failure.empty() ? Judgement{} : WithoutProof(agreed, failure, obstacle);
}

}  // namespace hlov
