#include "hlov/oracles/compare/observation.h"

#include <cmath>

#include "hlov/core/text/literal_text.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/interpreter/interpreter.h"

namespace hlov {
namespace {

bool Close(double a, double b, Tolerance tolerance) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  if (tolerance.relative == 0 && tolerance.absolute == 0)
    return a == b && std::signbit(a) == std::signbit(b);
  return a == b || (std::isfinite(a) &&
                    std::fabs(a - b) <= tolerance.absolute + tolerance.relative * std::fabs(a));
}

bool SameElement(const Literal& a, const Literal& b, int64_t i, Tolerance tolerance) {
  if (!IsInexact(a.type())) return a.Bits(i) == b.Bits(i);
  return Close(a.Complex(i).real(), b.Complex(i).real(), tolerance) &&
         Close(a.Complex(i).imag(), b.Complex(i).imag(), tolerance);
}

}  // namespace

std::optional<std::string> FindUnorderedEffects(const Module& module) {
  const Effects effects(module);
  for (const Computation* computation : module.PostOrder()) {
    if (!effects.In(*computation)) continue;
    // For each instruction, the latest effect that it is or follows.
    std::vector<int> latest(computation->size(), -1);
    int previous = -1;
    for (const Instruction* op : computation->instructions()) {
      for (const InstructionList* inputs : {&op->operands, &op->control_predecessors}) {
        for (const Instruction* input : *inputs)
          latest[op->index] = std::max(latest[op->index], latest[input->index]);
      }
      // Nothing outside sees these.
      if (!effects.In(*op) || op->Is(Opcode::kRecv) || op->Is(Opcode::kSendDone) ||
          IsCollective(op->opcode) || IsAsync(op->opcode))
        continue;
      if (latest[op->index] != previous) {
        return absl::StrCat(computation->instructions()[previous]->name, " and ", op->name,
                            " may run in either order");
      }
      latest[op->index] = previous = op->index;
    }
  }
  return std::nullopt;
}

Leaves RecordingHost::Supply(std::string what, const Shape& shape) {
  Leaves data;
  for (const Shape& leaf : shape.leaves())
    data.push_back(RandomLiteral(leaf, ValueRange::kExactSums, random_));
  events_.push_back({std::move(what), data});
  return data;
}

absl::StatusOr<Leaves> RecordingHost::Infeed(const Shape& shape) { return Supply("infeed", shape); }

absl::StatusOr<Leaves> RecordingHost::Receive(int64_t channel, const Shape& shape) {
  return Supply(absl::StrCat("receive on channel ", channel), shape);
}

absl::Status RecordingHost::Outfeed(Leaves data) {
  events_.push_back({"outfeed", std::move(data)});
  return absl::OkStatus();
}

absl::Status RecordingHost::Send(int64_t channel, Leaves data) {
  events_.push_back({absl::StrCat("send on channel ", channel), std::move(data)});
  return absl::OkStatus();
}

absl::Status RecordingHost::CustomCall(absl::string_view target,
                                       absl::Span<const BufferView> operands,
                                       absl::Span<const BufferView> results) {
  if (target != kScrambleTarget)
    return Unsupported("no function is registered for the custom call ", target);
  if (operands.empty() || results.size() != 1 || !IsInteger(results[0].shape.type()) ||
      BitWidth(results[0].shape.type()) < 8 ||
      !absl::c_all_of(operands, [&](const BufferView& each) {
        return each.shape.Compatible(results[0].shape);
      })) {
    return Invalid(target, " takes and gives integer arrays of one shape");
  }
  const int64_t size = results[0].shape.byte_size();
  for (int64_t i = 0; i < size; ++i) {
    results[0].data[i] = operands[0].data[i] ^ static_cast<std::byte>(i % 3);
    for (const BufferView& other : operands.subspan(1))
      results[0].data[i] ^= other.data[size - 1 - i];
  }
  return absl::OkStatus();
}

absl::StatusOr<Observation> Observe(const Module& module, absl::Span<const Literal> arguments,
                                    int64_t max_steps) {
  RecordingHost host;
  HLOV_ASSIGN_OR_RETURN(Interpretation run,
                        Interpret(module, arguments, {.host = &host, .max_steps = max_steps}));
  if (!run.unspecified && std::ssize(host.events()) + run.draws > 1)
    run.unspecified = FindUnorderedEffects(module);
  return Observation{std::move(run.results), host.events(), std::move(run.unspecified), run.steps};
}

std::optional<std::string> FindDifference(absl::Span<const Literal> expected,
                                          absl::Span<const Literal> actual, Tolerance tolerance) {
  if (expected.size() != actual.size()) {
    return absl::StrCat("there are ", actual.size(), " outputs, not ", expected.size());
  }
  for (size_t leaf = 0; leaf < expected.size(); ++leaf) {
    const Shape& shape = expected[leaf].shape();
    if (!shape.Compatible(actual[leaf].shape())) {
      return absl::StrCat("output ", leaf, " is ", actual[leaf].shape().ToStringWithoutLayouts(),
                          ", not ", shape.ToStringWithoutLayouts());
    }
    for (int64_t i = 0; i < shape.element_count(); ++i) {
      if (SameElement(expected[leaf], actual[leaf], i, tolerance)) continue;
      return absl::StrCat(
          "output ", leaf,
          shape.rank() == 0 ? "" : " at " + AttributeText(RowMajorIndex(i, shape.dimensions())),
          " is ", ElementText(actual[leaf], i), ", not ", ElementText(expected[leaf], i));
    }
  }
  return std::nullopt;
}

std::optional<std::string> FindDifference(const Observation& expected, const Observation& actual,
                                          Tolerance tolerance) {
  for (size_t i = 0; i < std::max(expected.events.size(), actual.events.size()); ++i) {
    const auto what = [&](const Observation& run) {
      return i < run.events.size() ? run.events[i].what : "none";
    };
    if (what(expected) != what(actual))
      return absl::StrCat("effect ", i, " is ", what(actual), ", not ", what(expected));
    if (const auto difference =
            FindDifference(expected.events[i].data, actual.events[i].data, tolerance)) {
      return absl::StrCat("in effect ", i, " (", what(actual), "), ", *difference);
    }
  }
  return FindDifference(expected.results, actual.results, tolerance);
}

}  // namespace hlov
