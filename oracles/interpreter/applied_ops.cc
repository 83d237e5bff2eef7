#include "hlov/oracles/interpreter/applied_ops.h"

#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/oracles/interpreter/index_maps.h"

namespace hlov {
namespace {

using Arrays = absl::Span<const Literal>;

Leaves ElementsAt(Arrays arrays, IntSpan index) {
  Leaves elements;
  for (const Literal& array : arrays) {
    elements.push_back(array.ScalarAt(RowMajorOffset(index, array.shape().dimensions())));
  }
  return elements;
}

void SetElements(Leaves& arrays, IntSpan index, Arrays elements) {
  for (size_t i = 0; i < arrays.size(); ++i) {
    arrays[i].CopyElement(RowMajorOffset(index, arrays[i].shape().dimensions()), elements[i], 0);
  }
}

Leaves Zeros(const Shape& shape) { return {shape.leaves().begin(), shape.leaves().end()}; }

Leaves Combine(Applier& applier, const Computation& combiner, Leaves left, Arrays right) {
  left.insert(left.end(), right.begin(), right.end());
  return applier.Apply(combiner, left);
}

// An implementation may use the initial value any number of times.
void NoteIfNoIdentity(const Instruction& op, const Computation& combiner, Arrays initial,
                      Arrays sample, Applier& applier) {
  const Leaves once = Combine(applier, combiner, {initial.begin(), initial.end()}, sample);
  if (Combine(applier, combiner, once, initial) != once ||
      Combine(applier, combiner, {initial.begin(), initial.end()}, initial) != initial) {
    applier.NoteUnspecified(op, "its initial value is no identity");
  }
}

Leaves Reduce(const Instruction& op, Arrays operands, Applier& applier) {
  const Arrays inputs = operands.first(VariadicCount(op));
  const Arrays initial = operands.subspan(inputs.size());
  const Shape& input = inputs[0].shape();
  if (input.element_count() > 0) {
    NoteIfNoIdentity(op, *op.callee(), initial, ElementsAt(inputs, IntList(input.rank())), applier);
  }
  const bool windowed = op.Is(Opcode::kReduceWindow);
  const IntList kept = OtherDimensions(input.rank(), op[attr::kDimensions]);
  const IntList reduced = OtherDimensions(input.rank(), kept);
  const IntList steps =
      windowed ? WindowSizes(op[attr::kWindow]) : Pick(input.dimensions(), reduced);
  Leaves results = Zeros(op.shape);
  ForEachIndex(op.shape.leaf(0).dimensions(), [&](const IntList& index) {
    Leaves folded(initial.begin(), initial.end());
    ForEachIndex(steps, [&](const IntList& step) {
      const std::optional<IntList> element =
          windowed ? TapElement(op[attr::kWindow], input.dimensions(), index, step)
                   : Merge(input.rank(), {{kept, index}, {reduced, step}});
      if (element) folded = Combine(applier, *op.callee(), folded, ElementsAt(inputs, *element));
    });
    SetElements(results, index, folded);
  });
  return results;
}

Leaves Scatter(const Instruction& op, Arrays operands, Applier& applier) {
  const int count = VariadicCount(op);
  const IndexedWindows windows(op);
  const Arrays updates = operands.subspan(count + 1);
  const IntList& sizes = updates[0].shape().dimensions();
  Leaves results(operands.begin(), operands.begin() + count);
  // For each element that has been updated: its value before the last update, and that update.
  absl::flat_hash_map<IntList, std::pair<Leaves, Leaves>> history;
  ForEachIndex(Pick(sizes, windows.batch), [&](const IntList& which) {
    ForEachIndex(Pick(sizes, windows.window), [&](const IntList& within) {
      const IntList index =
          Merge(std::ssize(sizes), {{windows.batch, which}, {windows.window, within}});
      const std::optional<IntList> target =
          WindowedElement(windows, operands[count], index, /*clamp=*/false);
      if (!target) return;
      const Leaves old = ElementsAt(results, *target);
      const Leaves update = ElementsAt(updates, index);
      const Leaves combined = Combine(applier, *op.callee(), old, update);
      if (const auto earlier = history.find(*target); earlier != history.end()) {
        const auto& [older, first] = earlier->second;
        if (op[attr::kUniqueIndices] ||
            Combine(applier, *op.callee(), Combine(applier, *op.callee(), older, update), first) !=
                combined) {
          applier.NoteUnspecified(op, "two updates meet at one element");
        }
      }
      history[*target] = {old, update};
      SetElements(results, *target, combined);
    });
  });
  return results;
}

Leaves SelectAndScatter(const Instruction& op, Arrays operands, Applier& applier) {
  const Window& window = op[attr::kWindow];
  const Arrays input = operands.subspan(0, 1);
  const Arrays source = operands.subspan(1, 1);
  Leaves result = Zeros(op.shape);
  ForEachIndex(op.shape.dimensions(),
               [&](const IntList& index) { SetElements(result, index, {operands[2]}); });
  ForEachIndex(source[0].shape().dimensions(), [&](const IntList& position) {
    std::optional<IntList> chosen;
    ForEachIndex(WindowSizes(window), [&](const IntList& tap) {
      const std::optional<IntList> next = TapElement(window, op.shape.dimensions(), position, tap);
      if (next && (!chosen || Combine(applier, *op.callees[0], ElementsAt(input, *chosen),
                                      ElementsAt(input, *next))[0]
                                      .Int(0) == 0)) {
        chosen = next;
      }
    });
    if (!chosen) return;
    SetElements(result, *chosen,
                Combine(applier, *op.callees[1], ElementsAt(result, *chosen),
                        ElementsAt(source, position)));
  });
  return result;
}

Leaves Sort(const Instruction& op, Arrays operands, Applier& applier) {
  const int64_t dimension = op[attr::kDimensions][0];
  IntList rows = operands[0].shape().dimensions();
  const int64_t length = std::exchange(rows[dimension], 1);
  const auto less = [&](const Leaves& a, const Leaves& b) {
    Leaves pairs;
    for (size_t i = 0; i < a.size(); ++i) pairs.insert(pairs.end(), {a[i], b[i]});
    return applier.Apply(*op.callee(), pairs)[0].Int(0) != 0;
  };
  Leaves results = Zeros(op.shape);
  ForEachIndex(rows, [&](IntList index) {
    std::vector<Leaves> row;
    for (int64_t& i = index[dimension]; i < length; ++i) row.push_back(ElementsAt(operands, index));
    absl::c_stable_sort(row, less);
    for (int64_t& i = index[dimension] = 0; i < length; ++i) {
      SetElements(results, index, row[i]);
      if (i > 0 && row[i - 1] != row[i] && !op[attr::kIsStable] && !less(row[i - 1], row[i])) {
        applier.NoteUnspecified(op, "it is not stable and has ties");
      }
    }
  });
  return results;
}

// Stands in for a reducer that adds, in whatever type its arguments have.
class Adder final : public Applier {
 public:
  explicit Adder(Applier& outer) : outer_(outer) {}

  Leaves Apply(const Computation& computation, Arrays scalars) override {
    // The real reducer is run for its share of the steps.
    Leaves zeros;
    for (const Instruction* parameter : computation.parameters())
      zeros.emplace_back(parameter->shape);
    outer_.Apply(computation, zeros);
    const size_t count = scalars.size() / 2;
    Leaves sums;
    for (size_t i = 0; i < count; ++i)
      sums.push_back(ScalarOp(Opcode::kAdd, scalars[i], scalars[count + i]));
    return sums;
  }
  void NoteUnspecified(const Instruction& op, absl::string_view what) override {
    outer_.NoteUnspecified(op, what);
  }

 private:
  Applier& outer_;
};

Leaves NarrowSum(const Instruction& op, Arrays operands, Applier& applier) {
  std::vector<Shape> wide_shapes;
  for (const Shape& leaf : op.shape.leaves())
    wide_shapes.push_back(leaf.WithType(AccumulatorType(leaf.type())));
  Instruction wide = op;
  wide.shape = Shape::Tuple(wide_shapes);
  Leaves wide_operands;
  for (const Literal& operand : operands)
    wide_operands.push_back(Converted(operand, AccumulatorType(operand.type())));
  Adder adder(applier);
  const Leaves sums = op.Is(Opcode::kScatter) ? Scatter(wide, wide_operands, adder)
                                              : Reduce(wide, wide_operands, adder);
  Leaves results;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf)
    results.push_back(Converted(sums[leaf], op.shape.leaf(leaf).type()));
  return results;
}

}  // namespace

Leaves EvaluateApplied(const Instruction& op, absl::Span<const Literal> operands,
                       Applier& applier) {
  if (IsNarrowSum(op)) return NarrowSum(op, operands, applier);
  switch (op.opcode) {
    case Opcode::kReduce:
    case Opcode::kReduceWindow: return Reduce(op, operands, applier);
    case Opcode::kScatter: return Scatter(op, operands, applier);
    case Opcode::kSelectAndScatter: return SelectAndScatter(op, operands, applier);
    case Opcode::kSort: return Sort(op, operands, applier);
    case Opcode::kMap: {
      Leaves result = Zeros(op.shape);
      ForEachIndex(op.shape.dimensions(), [&](const IntList& index) {
        SetElements(result, index, applier.Apply(*op.callee(), ElementsAt(operands, index)));
      });
      return result;
    }
    default: HLOV_UNREACHABLE();
  }
}

Leaves EvaluateTopK(const Shape& result, const Literal& operand, bool largest) {
  const int64_t length = operand.shape().dimensions().back();
  const int64_t k = result.leaf(0).dimensions().back();
  const auto key = [&](int64_t i) -> __int128 {
    if (IsFloat(operand.type())) return TotalOrderKey(operand, i);
    return IsSigned(operand.type()) ? __int128{operand.Int(i)} : __int128{operand.Bits(i)};
  };
  Leaves results = Zeros(result);
  for (int64_t row = 0; row * k < results[0].size(); ++row) {
    const int64_t first = row * length;
    IntList order = Sequence(length);
    absl::c_stable_sort(order, [&](int64_t a, int64_t b) {
      return largest ? key(first + a) > key(first + b) : key(first + a) < key(first + b);
    });
    for (int64_t i = 0; i < k; ++i) {
      results[0].CopyElement(row * k + i, operand, first + order[i]);
      results[1].SetInt(row * k + i, order[i]);
    }
  }
  return results;
}

}  // namespace hlov
