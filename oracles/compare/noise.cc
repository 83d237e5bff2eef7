#include "hlov/oracles/compare/noise.h"

#include "hlov/core/base/random.h"
#include "hlov/core/ir/builder.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/elementwise.h"

namespace hlov {
namespace {

constexpr int kMovedRuns = 2;
// Enough to change the last two bits of most arguments.
constexpr double kRoundingsMoved = 4;
constexpr double kTimesNoise = 8;
// For results that no argument moves.
constexpr double kLeastRoundings = 16;

Leaves Moved(Leaves arguments, uint64_t seed) {
  for (Literal& array : arguments) {
    if (!IsInexact(array.type())) continue;
    const double amount = kRoundingsMoved * UnitRoundoff(array.type());
    seed = Mix(seed);
    for (int64_t i = 0; i < array.size(); ++i)
      array.SetComplex(i, array.Complex(i) * (Mix(seed + i) % 2 == 0 ? 1 + amount : 1 - amount));
  }
  return arguments;
}

bool HaveSameShapes(const Leaves& a, const Leaves& b) {
  return absl::c_equal(
      a, b, [](const Literal& x, const Literal& y) { return x.shape().Compatible(y.shape()); });
}

Shape Widened(const Shape& shape) {
  return shape.MapLeaves(
      [](const Shape& leaf, int) { return leaf.WithType(AccumulatorType(leaf.type())); });
}

Leaves Widened(Leaves arrays) {
  for (Literal& array : arrays) array = Converted(array, AccumulatorType(array.type()));
  return arrays;
}

// None if the module has no narrow float.
std::optional<Module> Widened(const Module& module) {
  Module wide = module.Clone();
  wide.declared_entry_layout.reset();
  bool changed = false;
  for (Computation* computation : wide.PostOrder()) {
    Builder builder(*computation);
    // An op that reads the bits of a narrow float, or makes one of bits, needs the type that it
    // had.
    std::vector<std::tuple<Instruction*, Shape, Shape>> reinterpreting;
    for (Instruction* op : computation->instructions()) {
      const bool is_bitcast = op->Is(Opcode::kBitcast) || op->Is(Opcode::kBitcastConvert);
      if (is_bitcast && op->shape.type() != op->operand_shape(0).type())
        reinterpreting.emplace_back(op, op->operand_shape(0), op->shape);
    }
    for (Instruction* op : computation->instructions()) {
      changed |= Widened(op->shape) != op->shape;
      op->shape = Widened(op->shape);
      op->literals = Widened(op->literals);
    }
    for (const auto& [op, from, to] : reinterpreting) {
      Instruction* narrow = builder.Op(Opcode::kConvert, from, {op->operand(0)});
      op->operands = {builder.Op(op->opcode, to, {narrow})};
      op->opcode = Opcode::kConvert;
    }
    HLOV_CHECK(computation->Sort());
  }
  return changed ? std::optional(std::move(wide)) : std::nullopt;
}

}  // namespace

absl::Status NoisyResults::Add(const Leaves& other) {
  if (other.size() != results_.size()) return Invalid("the module's effects depend on rounding");
  for (size_t leaf = 0; leaf < results_.size(); ++leaf) {
    if (results_[leaf] == other[leaf]) continue;
    if (results_[leaf].size() != other[leaf].size())
      return Invalid("the module's effects depend on rounding");
    // Integers that rounding decides, such as indices of maxima, have no size to go by.
    if (!IsInexact(results_[leaf].type())) noise_[leaf] = INFINITY;
    for (int64_t i = 0; i < results_[leaf].size(); ++i) {
      const LazyElement was = ElementOf(results_[leaf], i);
      const LazyElement is = ElementOf(other[leaf], i);
      if (was.is_finite() && is.is_finite()) {
        noise_[leaf] = std::max(noise_[leaf], Magnitude(was.number - is.number));
      } else if (!HaveSameValue(was, is)) {
        unstable_[leaf].insert(i);
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<NoisyResults> NoisyResults::Measure(const Module& module,
                                                   const ProbedModule& compiled,
                                                   const Runner& runner, const Leaves& arguments,
                                                   Leaves results) {
  NoisyResults noisy = NoisyResults().WithResults(std::move(results));
  const std::optional<Module> wide = Widened(module);
  std::optional<ProbedModule> wide_compiled;
  Leaves wide_arguments = arguments;
  if (wide) {
    HLOV_RETURN_IF_ERROR(Verify(*wide));
    HLOV_ASSIGN_OR_RETURN(wide_compiled, ProbedModule::Create(*wide, {}, runner));
    wide_arguments = Widened(arguments);
  }
  for (int run = 0; run < kMovedRuns; ++run) {
    HLOV_ASSIGN_OR_RETURN(const Leaves moved,
                          (wide ? *wide_compiled : compiled).Run(Moved(wide_arguments, run)));
    HLOV_RETURN_IF_ERROR(noisy.Add(moved));
  }
  return noisy;
}

NoisyResults NoisyResults::WithResults(Leaves results) const {
  NoisyResults moved = *this;
  moved.results_ = std::move(results);
  moved.noise_.resize(moved.results_.size());
  moved.unstable_.resize(moved.results_.size());
  return moved;
}

double NoisyResults::ToleranceAt(int leaf, int64_t i) const {
  if (unstable_[leaf].contains(i)) return INFINITY;
  const LazyElement element = ElementOf(results_[leaf], i);
  const double size = element.is_finite() ? Magnitude(element.number) : 0;
  return kTimesNoise * noise_[leaf] + kLeastRoundings * UnitRoundoff(results_[leaf].type()) * size;
}

std::optional<Difference> NoisyResults::Compare(const Leaves& actual, Strictness strictness) const {
  if (!HaveSameShapes(results_, actual)) return Difference{"the effects differ"};
  std::optional<std::pair<int, int64_t>> worst;
  double worst_ratio = 1;
  for (int leaf = 0; leaf < std::ssize(results_); ++leaf) {
    if (results_[leaf] == actual[leaf]) continue;
    for (int64_t i = 0; i < results_[leaf].size(); ++i) {
      const LazyElement was = ElementOf(results_[leaf], i);
      const LazyElement is = ElementOf(actual[leaf], i);
      if (HaveSameValue(was, is) || (!was.is_finite() && strictness != Strictness::kDrift))
        continue;
      const bool is_measurable = was.is_finite() && is.is_finite() && was.integer == is.integer;
      const double distance = is_measurable ? Magnitude(was.number - is.number) : INFINITY;
      // A NaN, from infinity over infinity or zero over zero, is no difference.
      const double ratio = distance / ToleranceAt(leaf, i);
      if (ratio > worst_ratio) {
        worst = {leaf, i};
        worst_ratio = ratio;
      }
    }
  }
  if (!worst) return std::nullopt;
  const auto [leaf, i] = *worst;
  Difference difference = DifferenceAt(absl::StrCat("output ", leaf),
                                       RowMajorIndex(i, results_[leaf].shape().dimensions()),
                                       results_[leaf].ScalarAt(i), actual[leaf].ScalarAt(i));
  difference.leaf = leaf;
  return difference;
}

}  // namespace hlov
