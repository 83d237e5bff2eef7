#include "hlov/oracles/rounding.h"

#include <cmath>

#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/elementwise.h"
#include "hlov/oracles/interpreter.h"

namespace hlov {
namespace {

// By leaf: true if a float may have a say in it.
using Taint = std::vector<bool>;

bool Any(const Taint& taint) { return absl::c_linear_search(taint, true); }

Taint TaintOf(const Computation& computation, absl::Span<const Taint> arguments);

Taint TaintOfControl(const Instruction& op, std::vector<Taint> operands) {
  Taint result(op.shape.leaf_count());
  const auto add = [&](const Taint& more) {
    absl::c_transform(result, more, result.begin(), std::logical_or());
  };
  if (op.Is(Opcode::kWhile)) {
    for (add(operands[0]); true; operands[0] = result) {
      add(Any(TaintOf(*op.condition(), operands)) ? Taint(result.size(), true)
                                                  : TaintOf(*op.body(), operands));
      if (result == operands[0]) return result;
    }
  }
  if (!op.Is(Opcode::kConditional)) return TaintOf(*op.callee(), operands);
  add(Taint(result.size(), Any(operands[0])));
  for (size_t i = 0; i < op.callees.size(); ++i) add(TaintOf(*op.callees[i], {operands[i + 1]}));
  return result;
}

Taint TaintOf(const Computation& computation, absl::Span<const Taint> arguments) {
  std::vector<Taint> taints;
  for (const Instruction* op : computation.instructions()) {
    std::vector<Taint> operands;
    for (const Instruction* operand : op->operands) operands.push_back(taints[operand->index]);
    Taint taint;
    if (op->Is(Opcode::kParameter) && !arguments.empty()) {
      taint = arguments[op->parameter_number];
    } else if (Family(op->opcode) == OpFamily::kControl) {
      taint = TaintOfControl(*op, operands);
    } else if (Family(op->opcode) == OpFamily::kStructure) {
      for (const Taint& operand : operands) absl::c_copy(operand, std::back_inserter(taint));
      if (op->Is(Opcode::kGetTupleElement))
        taint.erase(taint.begin(),
                    taint.begin() + op->operand_shape(0).first_leaf((*op)[attr::kIndex]));
    } else {
      taint.assign(op->shape.leaf_count(),
                   absl::c_any_of(operands, Any) ||
                       absl::c_any_of(op->callees, [](const Computation* callee) {
                         return Any(TaintOf(*callee, {}));
                       }));
    }
    taint.resize(op->shape.leaf_count());
    for (int leaf = 0; leaf < std::ssize(taint); ++leaf)
      taint[leaf] = taint[leaf] || IsInexact(op->shape.leaf(leaf).type());
    taints.push_back(std::move(taint));
  }
  return taints[computation.root()->index];
}

ElementType Widest(ElementType type) {
  return IsFloat(type) ? ElementType::kF64 : IsComplex(type) ? ElementType::kC128 : type;
}

Literal Widened(const Literal& value) {
  return IsInexact(value.type()) ? Converted(value, Widest(value.type())) : value;
}

// None if the module looks at the bits of its floats.
std::optional<Module> Widened(const Module& module) {
  Module wide = module.Clone();
  wide.declared_entry_layout.reset();
  wide.input_output_aliases.clear();
  for (const auto& computation : wide.computations()) {
    for (Instruction* op : computation->instructions()) {
      op->shape = op->shape.MapLeaves(
          [](const Shape& leaf, int) { return leaf.WithType(Widest(leaf.type())); });
      for (Literal& literal : op->literals) literal = Widened(literal);
    }
  }
  return Verify(wide).ok() ? std::optional(std::move(wide)) : std::nullopt;
}

bool IsModerate(const Literal& value) {
  constexpr double kLargest = 1e6;
  for (int64_t i = 0; i < value.size() && IsInexact(value.type()); ++i) {
    if (!(std::abs(value.Complex(i)) <= kLargest)) return false;
  }
  return true;
}

// Rewrites such as log(exp(x)) to x hold only while nothing overflows or leaves its domain.
// Infinities that are only moved around, as masks are, do no harm.
bool StaysModerate(const Module& module, const Leaves& input, int64_t max_steps) {
  using enum Opcode;
  constexpr Opcode kHarmless[] = {kAdd, kConvert, kMaximum, kMinimum, kNegate, kSelect, kSubtract};
  bool moderate = absl::c_all_of(input, IsModerate);
  const auto inspect = [&](const Instruction& op, const Leaves& value) {
    if (IsElementwise(op.opcode) && !absl::c_linear_search(kHarmless, op.opcode))
      moderate &= IsModerate(value[0]);
  };
  RecordingHost host;
  return moderate && Interpret(module, input, {&host, max_steps, inspect}).ok() && moderate;
}

Leaves Moved(const Leaves& input, double amount, bool widen, Random& random) {
  Leaves moved;
  for (const Literal& original : input) {
    Literal& value = moved.emplace_back(widen ? Widened(original) : original);
    for (int64_t i = 0; i < value.size() && IsInexact(value.type()); ++i) {
      value.SetComplex(i, value.Complex(i) + amount * (std::abs(value.Complex(i)) + 0.01) *
                                                 (2 * random.Fraction() - 1));
    }
  }
  return moved;
}

// A sum that cancels has the error of its terms, so the largest element sets the scale.
bool Near(const Literal& expected, const Literal& actual, Tolerance tolerance) {
  double scale = 1;
  for (int64_t i = 0; i < expected.size() && IsInexact(expected.type()); ++i) {
    if (std::isfinite(std::abs(expected.Complex(i))))
      scale = std::max(scale, std::abs(expected.Complex(i)));
  }
  return !FindDifference({expected}, {actual}, {tolerance.relative, tolerance.absolute * scale});
}

}  // namespace

Tolerance RoundingTolerance(const Module& module) {
  int mantissa_bits = Info(ElementType::kF64).mantissa_bits;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      for (const Shape& leaf : op->shape.leaves()) {
        if (IsInexact(leaf.type()))
          mantissa_bits = std::min(mantissa_bits, Info(leaf.type()).mantissa_bits);
      }
    }
  }
  // Half of the digits.
  const double bound = std::exp2(-mantissa_bits / 2.0);
  return {bound, bound};
}

std::optional<std::string> FindDifferenceBeyondRounding(const Module& before, const Module& after,
                                                        const Leaves& input,
                                                        const Observation& expected,
                                                        const Observation& actual,
                                                        int64_t max_steps) {
  const Taint taint = TaintOf(*before.entry(), {});
  const Tolerance tolerance =
      std::max(RoundingTolerance(before), RoundingTolerance(after),
               [](Tolerance a, Tolerance b) { return a.relative < b.relative; });
  const auto describe = [&](size_t leaf) {
    Leaves only = expected.results;
    only[leaf] = actual.results[leaf];
    return FindDifference(expected.results, only, tolerance);
  };
  std::vector<size_t> suspects;
  for (size_t leaf = 0; leaf < taint.size(); ++leaf) {
    if (Near(expected.results[leaf], actual.results[leaf], tolerance)) continue;
    if (!taint[leaf]) return describe(leaf);
    suspects.push_back(leaf);
  }
  if (suspects.empty() || !StaysModerate(before, input, max_steps)) return std::nullopt;

  const std::optional<Module> wide_before = Widened(before);
  const std::optional<Module> wide_after = Widened(after);
  const bool widen = wide_before && wide_after;
  constexpr int kTries = 4;
  Random random(0);
  std::optional<Leaves> first;
  for (int i = 0; i < kTries && !suspects.empty(); ++i) {
    // A few hundred units in the last place of an f32, and a few of a bf16.
    const Leaves moved = Moved(input, tolerance.relative / 8, widen, random);
    const absl::StatusOr<Observation> original =
        Observe(widen ? *wide_before : before, moved, max_steps);
    const absl::StatusOr<Observation> changed =
        Observe(widen ? *wide_after : after, moved, max_steps);
    if (!original.ok() || !changed.ok()) return std::nullopt;
    if (!first) first = original->results;
    std::erase_if(suspects, [&](size_t leaf) {
      return Near(original->results[leaf], changed->results[leaf], tolerance) ||
             !Near((*first)[leaf], original->results[leaf],
                   {4 * tolerance.relative, 4 * tolerance.absolute});
    });
  }
  return suspects.empty() ? std::nullopt : describe(suspects[0]);
}

}  // namespace hlov
