#include "hlov/oracles/interpreter/applied_ops.h"

#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/oracles/interpreter/index_maps.h"
#include "hlov/oracles/interpreter/leaves.h"

namespace hlov {
namespace {

// One scalar from each array.
Leaves ElementsAt(LeafSpan arrays, IntSpan index) {
  Leaves elements;
  for (const Literal& array : arrays) {
    elements.push_back(array.ScalarAt(RowMajorOffset(index, array.shape().dimensions())));
  }
  return elements;
}

void SetElements(Leaves& arrays, IntSpan index, LeafSpan elements) {
  for (size_t i = 0; i < arrays.size(); ++i) {
    arrays[i].CopyElement(RowMajorOffset(index, arrays[i].shape().dimensions()), elements[i], 0);
  }
}

Leaves Combine(Applier& applier, const Computation& combiner, Leaves left, LeafSpan right) {
  left.insert(left.end(), right.begin(), right.end());
  return applier.Apply(combiner, left);
}

// An implementation may fold the initial value in any number of times, so it has to be an identity.
// This tries it on itself and on one sample.
bool ActsAsIdentity(LeafSpan initial, LeafSpan sample, const Computation& reducer,
                    Applier& applier) {
  const Leaves once = Combine(applier, reducer, CopyLeaves(initial), sample);
  const Leaves twice = Combine(applier, reducer, once, initial);
  if (twice != once) return false;
  return Combine(applier, reducer, CopyLeaves(initial), initial) == initial;
}

Leaves Reduce(const Instruction& op, LeafSpan operands, Applier& applier) {
  const Computation& reducer = *op.callee();
  const LeafSpan inputs = operands.first(VariadicCount(op));
  const LeafSpan initial = operands.subspan(inputs.size());
  const Shape& input = inputs[0].shape();
  if (input.element_count() > 0) {
    NoteIfNoIdentity(op, initial, ElementsAt(inputs, IntList(input.rank(), 0)), applier);
  }

  // A step is a tap of the window, or an index into the reduced dimensions.
  const bool is_windowed = op.Is(Opcode::kReduceWindow);
  const IntList kept = OtherDimensions(input.rank(), op[attr::kDimensions]);
  const IntList reduced = OtherDimensions(input.rank(), kept);
  const IntList step_sizes =
      is_windowed ? WindowSizes(op[attr::kWindow]) : Pick(input.dimensions(), reduced);
  const auto input_index = [&](IntSpan index, IntSpan step) -> std::optional<IntList> {
    if (is_windowed) return TapElement(op[attr::kWindow], input.dimensions(), index, step);
    return AssembleIndex(input.rank(), {{kept, index}, {reduced, step}});
  };

  Leaves results = ZeroLeaves(op.shape);
  ForEachIndex(op.shape.leaf(0).dimensions(), [&](const IntList& index) {
    Leaves folded = CopyLeaves(initial);
    ForEachIndex(step_sizes, [&](const IntList& step) {
      const std::optional<IntList> element = input_index(index, step);
      if (!element) return;
      folded = Combine(applier, reducer, std::move(folded), ElementsAt(inputs, *element));
    });
    SetElements(results, index, folded);
  });
  return results;
}

Leaves Scatter(const Instruction& op, LeafSpan operands, Applier& applier) {
  const Computation& combiner = *op.callee();
  const int count = VariadicCount(op);
  const IndexedWindows windows(op);
  const Literal& indices = operands[count];
  const LeafSpan updates = operands.subspan(count + 1);
  const IntList& sizes = updates[0].shape().dimensions();
  Leaves results = CopyLeaves(operands.first(count));

  // Updates that meet may come in any order, so each is also tried ahead of the one before it.
  struct LastUpdate {
    Leaves value_before;
    Leaves update;
  };
  absl::flat_hash_map<IntList, LastUpdate> last_updates;
  const auto depends_on_order = [&](const LastUpdate& last, const Leaves& update,
                                    const Leaves& in_order) {
    const Leaves update_first = Combine(applier, combiner, last.value_before, update);
    return Combine(applier, combiner, update_first, last.update) != in_order;
  };

  const auto apply_update = [&](const IntList& index) {
    const std::optional<IntList> target =
        WindowedElement(windows, indices, index, OutOfBounds::kSkip);
    if (!target) return;
    const Leaves old = ElementsAt(results, *target);
    const Leaves update = ElementsAt(updates, index);
    const Leaves combined = Combine(applier, combiner, old, update);
    const auto last = last_updates.find(*target);
    if (last != last_updates.end() &&
        (op[attr::kUniqueIndices] || depends_on_order(last->second, update, combined))) {
      applier.NoteUnspecified(op, "two updates meet at one element");
    }
    last_updates[*target] = {.value_before = old, .update = update};
    SetElements(results, *target, combined);
  };
  ForEachIndex(Pick(sizes, windows.batch), [&](const IntList& which_window) {
    ForEachIndex(Pick(sizes, windows.window), [&](const IntList& within_window) {
      apply_update(AssembleIndex(std::ssize(sizes),
                                 {{windows.batch, which_window}, {windows.window, within_window}}));
    });
  });
  return results;
}

// Stands in for a reducer that adds, in whatever type its arguments have.
class Adder final : public Applier {
 public:
  explicit Adder(Applier& outer) : outer_(outer) {}

  Leaves Apply(const Computation& computation, LeafSpan scalars) override {
    // The real reducer runs too, on zeros, so that its steps count against the limit.
    Leaves zeros;
    for (const Instruction* parameter : computation.parameters()) {
      zeros.emplace_back(parameter->shape);
    }
    outer_.Apply(computation, zeros);

    const size_t count = scalars.size() / 2;
    Leaves sums;
    for (size_t i = 0; i < count; ++i) {
      sums.push_back(ScalarOp(Opcode::kAdd, scalars[i], scalars[count + i]));
    }
    return sums;
  }
  void NoteUnspecified(const Instruction& op, absl::string_view what) override {
    outer_.NoteUnspecified(op, what);
  }

 private:
  Applier& outer_;
};

using Fold = Leaves (*)(const Instruction& op, LeafSpan operands, Applier& applier);

// Runs a sum of narrow floats in f32, and rounds once at the end.
Leaves FoldInAccumulatorType(Fold fold, const Instruction& op, LeafSpan operands,
                             Applier& applier) {
  std::vector<Shape> wide_shapes;
  for (const Shape& leaf : op.shape.leaves()) {
    wide_shapes.push_back(leaf.WithType(AccumulatorType(leaf.type())));
  }
  Instruction wide_op = op;
  wide_op.shape = Shape::Tuple(wide_shapes);
  Leaves wide_operands;
  for (const Literal& operand : operands) {
    wide_operands.push_back(Converted(operand, AccumulatorType(operand.type())));
  }

  Adder adder(applier);
  const Leaves sums = fold(wide_op, wide_operands, adder);
  Leaves results;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    results.push_back(Converted(sums[leaf], op.shape.leaf(leaf).type()));
  }
  return results;
}

// The element of the operand that a select-and-scatter picks from the window at `position`. None if
// the window covers only padding.
std::optional<IntList> SelectInWindow(const Instruction& op, LeafSpan operand, IntSpan position,
                                      Applier& applier) {
  const Window& window = op[attr::kWindow];
  const Computation& select = *op.callees[0];
  std::optional<IntList> chosen;
  ForEachIndex(WindowSizes(window), [&](const IntList& tap) {
    const std::optional<IntList> next = TapElement(window, op.shape.dimensions(), position, tap);
    if (!next) return;
    if (chosen) {
      const Leaves keeps_chosen =
          Combine(applier, select, ElementsAt(operand, *chosen), ElementsAt(operand, *next));
      if (keeps_chosen[0].Int(0) != 0) return;
    }
    chosen = next;
  });
  return chosen;
}

}  // namespace

void NoteIfNoIdentity(const Instruction& reduction, LeafSpan initial, LeafSpan sample,
                      Applier& applier) {
  if (!ActsAsIdentity(initial, sample, *reduction.callee(), applier))
    applier.NoteUnspecified(reduction, "its initial value is no identity");
}

Leaves EvaluateMap(const Instruction& op, LeafSpan operands, Applier& applier) {
  Leaves result = ZeroLeaves(op.shape);
  ForEachIndex(op.shape.dimensions(), [&](const IntList& index) {
    SetElements(result, index, applier.Apply(*op.callee(), ElementsAt(operands, index)));
  });
  return result;
}

Leaves EvaluateReduction(const Instruction& op, LeafSpan operands, Applier& applier) {
  if (IsNarrowSum(op)) return FoldInAccumulatorType(Reduce, op, operands, applier);
  return Reduce(op, operands, applier);
}

Leaves EvaluateScatter(const Instruction& op, LeafSpan operands, Applier& applier) {
  if (IsNarrowSum(op)) return FoldInAccumulatorType(Scatter, op, operands, applier);
  return Scatter(op, operands, applier);
}

Leaves EvaluateSelectAndScatter(const Instruction& op, LeafSpan operands, Applier& applier) {
  const Computation& scatter = *op.callees[1];
  const LeafSpan operand = operands.subspan(0, 1);
  const LeafSpan source = operands.subspan(1, 1);
  const LeafSpan initial = operands.subspan(2, 1);
  Leaves result = ZeroLeaves(op.shape);
  ForEachIndex(op.shape.dimensions(),
               [&](const IntList& index) { SetElements(result, index, initial); });
  ForEachIndex(source[0].shape().dimensions(), [&](const IntList& position) {
    const std::optional<IntList> chosen = SelectInWindow(op, operand, position, applier);
    if (!chosen) return;
    const Leaves combined =
        Combine(applier, scatter, ElementsAt(result, *chosen), ElementsAt(source, position));
    SetElements(result, *chosen, combined);
  });
  return result;
}

Leaves EvaluateSort(const Instruction& op, LeafSpan operands, Applier& applier) {
  // The comparator takes the two elements of each operand side by side.
  const auto less = [&](const Leaves& a, const Leaves& b) {
    Leaves arguments;
    for (size_t i = 0; i < a.size(); ++i) arguments.insert(arguments.end(), {a[i], b[i]});
    return applier.Apply(*op.callee(), arguments)[0].Int(0) != 0;
  };
  const int64_t dimension = op[attr::kDimensions][0];
  const int64_t length = operands[0].shape().dimension(dimension);
  IntList row_starts = operands[0].shape().dimensions();
  row_starts[dimension] = 1;

  Leaves results = ZeroLeaves(op.shape);
  ForEachIndex(row_starts, [&](IntList index) {
    std::vector<Leaves> row;
    for (int64_t i = 0; i < length; ++i) {
      index[dimension] = i;
      row.push_back(ElementsAt(operands, index));
    }
    absl::c_stable_sort(row, less);
    for (int64_t i = 0; i < length; ++i) {
      index[dimension] = i;
      SetElements(results, index, row[i]);
    }

    if (op[attr::kIsStable]) return;
    for (int64_t i = 1; i < length; ++i) {
      const bool is_visible_tie = row[i - 1] != row[i] && !less(row[i - 1], row[i]);
      if (is_visible_tie) applier.NoteUnspecified(op, "it is not stable and has ties");
    }
  });
  return results;
}

Leaves EvaluateTopK(const Shape& result, const Literal& operand, bool largest) {
  const int64_t length = operand.shape().dimensions().back();
  const int64_t k = result.leaf(0).dimensions().back();
  const auto key = [&](int64_t i) -> Int128 {
    if (IsFloat(operand.type())) return TotalOrderKey(operand, i);
    return IntegerAt(operand, i);
  };
  Leaves results = ZeroLeaves(result);
  Literal& values = results[0];
  Literal& indices = results[1];
  const int64_t rows = k == 0 ? 0 : values.size() / k;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first = row * length;
    IntList order = Sequence(length);
    absl::c_stable_sort(order, [&](int64_t a, int64_t b) {
      return largest ? key(first + a) > key(first + b) : key(first + a) < key(first + b);
    });
    for (int64_t i = 0; i < k; ++i) {
      values.CopyElement(row * k + i, operand, first + order[i]);
      indices.SetInt(row * k + i, order[i]);
    }
  }
  return results;
}

}  // namespace hlov
