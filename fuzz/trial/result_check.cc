#include "hlov/fuzz/trial/result_check.h"

#include "hlov/core/ir/devices.h"
#include "hlov/oracles/compare/arguments.h"
#include "hlov/oracles/compare/lazy_comparison.h"
#include "hlov/oracles/interpreter/lazy/lazy_evaluator.h"
#include "hlov/oracles/meaning/device_unrolling.h"
#include "hlov/oracles/meaning/plain_form.h"

namespace hlov {
namespace {

constexpr int64_t kMaxSteps = 8'000'000;
// XLA's functions are less accurate than hlov's. A reducer drifts toward any slack that is missing,
// so there is plenty.
constexpr double kErrorSlackWithDrift = 64;

int64_t CountElements(const Leaves& leaves) {
  int64_t count = 0;
  for (const Literal& leaf : leaves) count += leaf.size();
  return count;
}

// Lazy arrays have one device. Of several, each output becomes one for each device.
absl::StatusOr<Module> ForOneDevice(const Module& module) {
  HLOV_ASSIGN_OR_RETURN(std::optional<Module> plain, PlainForm(module));
  if (!plain) plain = module.Clone();
  if (RunCount(*plain) == 1) return *std::move(plain);
  MakeSynchronous(*plain);
  EntryForm form{.arguments = EntryForm::Arguments::kRows,
                 .results = EntryForm::Results::kEachDevice};
  form.argument_tilings.resize(ArgumentShapes(module).leaf_count());
  HLOV_ASSIGN_OR_RETURN(Unrolled unrolled, UnrollDevices(*plain, form));
  if (unrolled.doubt) return Unsupported(*unrolled.doubt);
  return std::move(unrolled.module);
}

Leaves RowsAsLeaves(const Leaves& results, int64_t devices) {
  if (devices == 1) return results;
  Leaves rows;
  for (const Literal& result : results) {
    for (int64_t device = 0; device < devices; ++device)
      rows.push_back(RowsOfDevice({result}, device)[0]);
  }
  return rows;
}

// A sum across devices that is exact in their order may round in another. With these arguments, no
// sum counts as exact.
LazyArrays OffByARounding(const Leaves& inputs, LazyHeap& heap) {
  LazyArrays arrays;
  for (const Literal& input : inputs) {
    arrays.push_back(heap.FromFunction(input.shape(), [&input](int64_t offset) {
      LazyElement element = ElementOf(input, offset);
      if (element.is_finite())
        element.error = UnitRoundoff(input.type()) * Magnitude(element.number);
      return element;
    }));
  }
  return arrays;
}

// One part may be infinite or NaN in both, and the other rounded.
double Distance(std::complex<double> a, std::complex<double> b) {
  const auto gap = [](double x, double y) {
    return HaveSameValue({.number = x}, {.number = y}) ? 0 : x - y;
  };
  return std::hypot(gap(a.real(), b.real()), gap(a.imag(), b.imag()));
}

class ElementJudge {
 public:
  ElementJudge(LazyHeap& heap, Leeway leeway, ResultComparison& comparison)
      : heap_(heap), leeway_(leeway), comparison_(comparison) {}

  void Judge(absl::string_view what, const LazyArrays& bounds, const Leaves& expected,
             const Leaves& actual) {
    for (size_t leaf = 0; leaf < expected.size(); ++leaf) {
      for (int64_t i = 0; i < expected[leaf].size(); ++i) {
        if (comparison_.difference || heap_.stopped()) return;
        const LazyElement got = ElementOf(actual[leaf], i);
        if (HaveSameValue(ElementOf(expected[leaf], i), got)) continue;
        const IntList index = RowMajorIndex(i, expected[leaf].shape().dimensions());
        const LazyElement wanted = heap_.Read(*bounds[leaf], index);
        if (heap_.stopped()) return;
        if (wanted.is_open()) {
          --comparison_.elements.compared;
          ++comparison_.elements.excused;
        } else if (!IsCloseEnough(wanted, got, expected[leaf].type())) {
          comparison_.difference =
              DifferenceAt(absl::StrCat(what, " ", leaf), index, expected[leaf].ScalarAt(i),
                           actual[leaf].ScalarAt(i))
                  .text;
        }
      }
    }
  }

 private:
  bool IsCloseEnough(const LazyElement& wanted, const LazyElement& got, ElementType type) const {
    if (HaveSameValue(wanted, got)) return true;
    if (leeway_ == Leeway::kNone || wanted.integer != got.integer) return false;
    // XLA flushes denormals.
    const double smallest_normal = std::ldexp(2.0, -Info(type).exponent_bias);
    const bool is_flushed =
        IsInexact(type) && got.number == 0.0 && Magnitude(wanted.number) < smallest_normal;
    if (leeway_ == Leeway::kDrift && is_flushed) return true;
    const double slack = leeway_ == Leeway::kDrift ? kErrorSlackWithDrift : kErrorSlack;
    return Distance(wanted.number, got.number) <= slack * wanted.error;
  }

  LazyHeap& heap_;
  Leeway leeway_;
  ResultComparison& comparison_;
};

// The same effects on arrays of the same shapes, whatever those hold.
bool HaveSameForm(const Observation& a, const Observation& b) {
  const auto same_shapes = [](const Leaves& x, const Leaves& y) {
    return absl::c_equal(
        x, y, [](const Literal& p, const Literal& q) { return p.shape().Compatible(q.shape()); });
  };
  const auto same_event = [&](const Event& x, const Event& y) {
    return x.what == y.what && same_shapes(x.data, y.data);
  };
  return same_shapes(a.results, b.results) && absl::c_equal(a.events, b.events, same_event);
}

// An error means that there are no bounds for these elements.
absl::Status JudgeByBounds(const Module& given, const Leaves& inputs, const Observation& expected,
                           const Observation& actual, Leeway leeway, ResultComparison& comparison) {
  HLOV_ASSIGN_OR_RETURN(const Module module, ForOneDevice(given));
  const bool has_excuses = leeway == Leeway::kDrift || expected.unspecified.has_value();
  LazyHeap heap({.bounded = leeway != Leeway::kNone, .is_original = has_excuses}, kMaxSteps);
  LazyEvaluator evaluator(module, heap);
  for (const Event& event : expected.events) evaluator.supplied.push_back(event.data);
  const bool may_reorder_devices = leeway == Leeway::kDrift && RunCount(given) > 1;
  const LazyArrays arguments =
      may_reorder_devices ? OffByARounding(inputs, heap) : Arguments(inputs).AsLazyArrays(heap);
  const LazyArrays results = evaluator.Run(*module.entry(), arguments);
  HLOV_RETURN_IF_ERROR(heap.status());
  if (!HaveSameForm(expected, actual) || evaluator.events().size() != expected.events.size()) {
    comparison.difference = FindDifference(expected, actual);
    return absl::OkStatus();
  }

  ElementJudge judge(heap, leeway, comparison);
  for (size_t i = 0; i < expected.events.size(); ++i) {
    judge.Judge(absl::StrCat("in effect ", i, " (", expected.events[i].what, "), output"),
                evaluator.events()[i].data, expected.events[i].data, actual.events[i].data);
  }
  const int64_t devices = RunCount(given);
  judge.Judge(devices == 1 ? "output" : "counting each device's as one, output", results,
              RowsAsLeaves(expected.results, devices), RowsAsLeaves(actual.results, devices));
  return heap.status();
}

}  // namespace

ResultComparison CompareResults(const Module& module, const Leaves& inputs,
                                const Observation& expected, const Observation& actual,
                                Leeway leeway) {
  ResultComparison comparison{.elements = {.compared = CountElements(expected.results)}};
  for (const Event& event : expected.events)
    comparison.elements.compared += CountElements(event.data);
  std::optional<std::string> difference = FindDifference(expected, actual);
  if (!difference) return comparison;
  if (leeway == Leeway::kNone && !expected.unspecified) {
    comparison.difference = std::move(difference);
    return comparison;
  }
  const absl::Status judged = JudgeByBounds(module, inputs, expected, actual, leeway, comparison);
  if (judged.ok()) return comparison;
  if (absl::IsResourceExhausted(judged)) return {.undecided = "the interpreter's limits"};
  // Such a message names an instruction, and like reasons are to be counted together.
  if (absl::IsUnimplemented(judged))
    return {.undecided =
                "the results differ, and effects or collectives leave them without bounds"};
  return {.undecided = std::string(judged.message())};
}

}  // namespace hlov
