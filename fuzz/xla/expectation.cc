#include "hlov/fuzz/xla/expectation.h"

#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/dynamic_sizes.h"
#include "hlov/fuzz/trial/compiler_runner.h"
#include "hlov/oracles/compare/noise.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/interpreter/lazy/lazy_evaluator.h"
#include "hlov/oracles/meaning/plain_form.h"

namespace hlov {
namespace {

// Past this, compiling is quicker.
constexpr int64_t kMaxSteps = 4'000'000;
// XLA's code sums in other orders and approximates functions, which no step of a dump does. A
// reducer drifts toward any slack that is missing, so there is plenty.
constexpr double kTimesError = 64;
constexpr double kTimesNoise = 16;

Literal ToleranceArray(const Literal& result) {
  return Literal(result.shape().WithType(ElementType::kF64));
}

absl::StatusOr<Expectation> FromErrorBounds(const Module& module, const Leaves& arguments) {
  LazyHeap heap({.bounded = true}, kMaxSteps);
  // Charged at once, so that a large module is turned away before any work is done.
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) heap.Spend(StepsOf(*op));
  }
  LazyEvaluator evaluator(module, heap);
  Expectation expectation;
  for (LazyArray* array : evaluator.Run(*module.entry(), Arguments(arguments).AsLazyArrays(heap))) {
    HLOV_RETURN_IF_ERROR(heap.status());
    Literal& result = expectation.results.emplace_back(array->shape());
    Literal& tolerance = expectation.tolerances.emplace_back(ToleranceArray(result));
    if (!result.shape().is_array()) continue;
    for (int64_t i = 0; i < result.size(); ++i) {
      if (heap.stopped()) break;
      const LazyElement element = heap.Read(*array, RowMajorIndex(i, result.shape().dimensions()));
      SetElement(result, i, element);
      tolerance.SetReal(i, element.is_finite() ? kTimesError * element.error : INFINITY);
    }
  }
  HLOV_RETURN_IF_ERROR(heap.status());
  if (evaluator.unknown_op()) return CannotCompute(*evaluator.unknown_op());
  return expectation;
}

absl::StatusOr<Expectation> FromMeasuredNoise(const Module& module, const Leaves& arguments) {
  HLOV_ASSIGN_OR_RETURN(const ProbedModule probed,
                        ProbedModule::Create(module, {}, CompilerRunner()));
  HLOV_ASSIGN_OR_RETURN(Leaves results, probed.Run(arguments));
  HLOV_ASSIGN_OR_RETURN(
      const NoisyResults noisy,
      NoisyResults::Measure(module, probed, CompilerRunner(), arguments, results));
  Expectation expectation{.results = std::move(results)};
  for (int leaf = 0; leaf < std::ssize(expectation.results); ++leaf) {
    const Literal& result = expectation.results[leaf];
    Literal& tolerance = expectation.tolerances.emplace_back(ToleranceArray(result));
    // The error of a long sum is not noise, so half of the digits are allowed for it.
    const double relative = std::sqrt(UnitRoundoff(result.type()));
    if (!result.shape().is_array()) continue;
    for (int64_t i = 0; i < result.size(); ++i) {
      const LazyElement element = ElementOf(result, i);
      const double allowed =
          kTimesNoise * noisy.ToleranceAt(leaf, i) + relative * Magnitude(element.number);
      tolerance.SetReal(i, element.is_finite() ? allowed : INFINITY);
    }
  }
  return expectation;
}

}  // namespace

absl::StatusOr<Expectation> ExpectationFor(const Module& given, const Leaves& arguments) {
  HLOV_ASSIGN_OR_RETURN(const std::optional<Module> plain, PlainForm(given));
  const Module& module = plain ? *plain : given;
  // Lazy arrays have one device and static sizes.
  if (RunCount(module) > 1 || HasDynamicSizes(module)) return FromMeasuredNoise(module, arguments);
  absl::StatusOr<Expectation> bounded = FromErrorBounds(module, arguments);
  if (absl::IsResourceExhausted(bounded.status())) return FromMeasuredNoise(module, arguments);
  return bounded;
}

bool HasRightValues(const Expectation& expected) {
  for (const Literal& tolerance : expected.tolerances) {
    for (int64_t i = 0; i < tolerance.size(); ++i) {
      if (tolerance.Real(i) != INFINITY) return true;
    }
  }
  return false;
}

std::optional<std::string> FindMismatch(const Expectation& expected, const Leaves& actual) {
  for (size_t leaf = 0; leaf < expected.results.size(); ++leaf) {
    const Literal& result = expected.results[leaf];
    if (!result.shape().is_array()) continue;
    for (int64_t i = 0; i < result.size(); ++i) {
      const LazyElement wanted = ElementOf(result, i);
      const LazyElement got = ElementOf(actual[leaf], i);
      const double tolerance = expected.tolerances[leaf].Real(i);
      const bool is_close =
          wanted.integer == got.integer && Magnitude(wanted.number - got.number) <= tolerance;
      if (is_close || tolerance == INFINITY) continue;
      return DifferenceAt(absl::StrCat("output ", leaf),
                          RowMajorIndex(i, result.shape().dimensions()), result.ScalarAt(i),
                          actual[leaf].ScalarAt(i))
          .text;
    }
  }
  return std::nullopt;
}

}  // namespace hlov
