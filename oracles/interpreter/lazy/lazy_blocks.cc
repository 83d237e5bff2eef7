// Ops whose elements cannot be had one at a time. A sort computes a row, and the others everything.
#include "hlov/core/base/random.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/interpreter/lazy/lazy_ops.h"

namespace hlov {
namespace {

// One leaf of a result whose leaves are computed together.
template <typename Block>
class LeafArray final : public LazyArray {
 public:
  LeafArray(LazyHeap& heap, const Shape& shape, int leaf, std::shared_ptr<Block> block)
      : LazyArray(heap, shape, Memory::kForgets), leaf_(leaf), block_(std::move(block)) {}

 private:
  LazyElement Compute(IntSpan index) override { return block_->At(leaf_, index); }

  int leaf_;
  std::shared_ptr<Block> block_;
};

template <typename Block>
LazyArrays LeavesOf(LazyHeap& heap, const Shape& shape, const std::shared_ptr<Block>& block) {
  LazyArrays leaves;
  for (int leaf = 0; leaf < shape.leaf_count(); ++leaf)
    leaves.push_back(heap.New<LeafArray<Block>>(shape.leaf(leaf), leaf, block));
  return leaves;
}

class SortedRows {
 public:
  SortedRows(LazyHeap& heap, const Instruction& op, LazyArrays operands, Combiner& less)
      : heap_(heap),
        op_(op),
        dimension_(op[attr::kDimensions][0]),
        operands_(std::move(operands)),
        less_(less) {}

  LazyElement At(int leaf, IntSpan index) {
    IntList start(index.begin(), index.end());
    start[dimension_] = 0;
    if (!rows_.contains(start)) {
      Row row = Sorted(start);
      if (heap_.stopped()) return {};
      rows_[start] = std::move(row);
    }
    return rows_[start][index[dimension_]][leaf];
  }

 private:
  using Row = std::vector<LazyElements>;

  LazyElement Less(const LazyElements& a, const LazyElements& b) {
    if (!heap_.Spend(1 + less_.cost() / 2)) return {};
    LazyElements pairs;
    for (size_t i = 0; i < a.size(); ++i) pairs.insert(pairs.end(), {a[i], b[i]});
    return less_(pairs)[0];
  }

  // Two neighbours that may swap are open in each leaf in which they differ.
  void OpenWhatMaySwap(Row& row) {
    const bool ties_are_open = heap_.arithmetic().is_original && !op_[attr::kIsStable];
    std::vector<bool> may_swap(row.size());
    for (size_t i = 1; i < row.size(); ++i) {
      const LazyElement in_order = Less(row[i - 1], row[i]);
      may_swap[i] = in_order.is_open() || (ties_are_open && in_order.integer == 0);
    }
    size_t first = 0;
    for (size_t end = 1; end <= row.size(); ++end) {
      if (end < row.size() && may_swap[end]) continue;
      const auto run = absl::MakeSpan(row).subspan(first, end - first);
      for (size_t leaf = 0; leaf < operands_.size(); ++leaf) {
        const auto is_alike = [&](const LazyElements& each) {
          return HaveSameValue(each[leaf], run[0][leaf]);
        };
        if (absl::c_all_of(run, is_alike)) continue;
        for (LazyElements& each : run) each[leaf] = Opened(each[leaf]);
      }
      first = end;
    }
  }

  Row Sorted(IntList index) {
    Row row;
    for (int64_t i = 0; i < op_.operand_shape(0).dimension(dimension_); ++i) {
      if (heap_.stopped()) return row;
      index[dimension_] = i;
      LazyElements& elements = row.emplace_back();
      for (LazyArray* operand : operands_) elements.push_back(operand->At(index));
    }
    // A key that is open, or NaN, could go anywhere and shift all the others.
    const auto is_wild = [&](const LazyElements& elements) {
      const auto is_unordered = [](const LazyElement& each) {
        return each.is_open() || each.is_nan();
      };
      return absl::c_any_of(elements, is_unordered) && Less(elements, elements).is_open();
    };
    const bool has_wild_key = absl::c_any_of(row, is_wild);
    absl::c_stable_sort(
        row, [&](const LazyElements& a, const LazyElements& b) { return Less(a, b).integer != 0; });
    OpenWhatMaySwap(row);
    for (LazyElements& elements : row) {
      if (has_wild_key) absl::c_transform(elements, elements.begin(), Opened);
    }
    return row;
  }

  LazyHeap& heap_;
  const Instruction& op_;
  int64_t dimension_;
  LazyArrays operands_;
  Combiner& less_;
  absl::flat_hash_map<IntList, Row> rows_;
};

// Runs the op in the reference interpreter. For its errors, it is run again on operands that are
// moved by theirs, which also shows how well conditioned it is.
class WholeResult {
 public:
  WholeResult(LazyHeap& heap, const Instruction& op, LazyArrays operands)
      : heap_(heap), op_(op), operands_(std::move(operands)) {}

  LazyElement At(int leaf, IntSpan index) {
    if (results_.empty()) Compute();
    if (heap_.stopped()) return {};
    const Literal& result = results_[leaf];
    LazyElement element = ElementOf(result, RowMajorOffset(index, result.shape().dimensions()));
    element.error = errors_[leaf];
    return element;
  }

 private:
  // Operands are moved by at least this many roundings, which stand for those inside the op.
  static constexpr double kRoundingsInside = 8;
  static constexpr int kMovedRuns = 2;

  Leaves Evaluate(const Leaves& operands) {
    RecordingHost host;
    Evaluator evaluator({.host = &host});
    Leaves results = evaluator.Evaluate(op_, operands);
    heap_.Fail(evaluator.status());
    open_ |= evaluator.unspecified().has_value();
    return results;
  }

  // The operands, each element moved at random by up to `scale` times what it is unsure of.
  Leaves Operands(double scale, Random& random) {
    const bool reinterprets = op_.Is(Opcode::kBitcast) || op_.Is(Opcode::kBitcastConvert);
    const bool computes = !reinterprets && !op_.Is(Opcode::kTopK) && !op_.Is(Opcode::kCustomCall);
    Leaves literals;
    for (LazyArray* operand : operands_) {
      const Shape& shape = operand->shape();
      if (!heap_.Spend(shape.element_count())) return literals;
      Literal& literal = literals.emplace_back(shape);
      for (int64_t i = 0; i < literal.size() && shape.is_array() && !heap_.stopped(); ++i) {
        LazyElement element = operand->At(RowMajorIndex(i, shape.dimensions()));
        open_ |= element.is_open();
        if (heap_.arithmetic().bounded && IsInexact(shape.type()) && !element.is_open()) {
          // Rounding in another order may give a zero the other sign.
          open_ |= !element.is_finite() || (reinterprets && element.number == 0.0);
          const double own = kRoundingsInside * UnitRoundoff(shape.type());
          const double doubt =
              kErrorSlack * element.error + (computes ? own * Magnitude(element.number) : 0);
          element.number += scale * doubt * (2 * random.Fraction() - 1);
          rounds_ |= doubt > 0;
        }
        SetElement(literal, i, element);
      }
    }
    return literals;
  }

  void WidenErrors(const Leaves& results, const Leaves& moved) {
    for (size_t leaf = 0; leaf < results.size(); ++leaf) {
      const ElementType type = results[leaf].type();
      for (int64_t i = 0; i < results[leaf].size(); ++i) {
        const LazyElement element = ElementOf(results[leaf], i);
        const LazyElement other = ElementOf(moved[leaf], i);
        double error = INFINITY;
        if (element.integer == other.integer && element.is_finite() && other.is_finite()) {
          error = Magnitude(element.number - other.number) +
                  kRoundingsInside * UnitRoundoff(type) * Magnitude(element.number);
        }
        errors_[leaf] = std::max(errors_[leaf], error);
      }
    }
  }

  void Compute() {
    if (!heap_.Spend(StepsOf(op_))) return;
    Random random(0);
    const Leaves operands = Operands(/*scale=*/0, random);
    if (heap_.stopped()) return;
    Leaves results = Evaluate(operands);
    errors_.assign(results.size(), 0);
    for (int run = 0; run < kMovedRuns && rounds_ && !open_; ++run) {
      const Leaves moved = Operands(/*scale=*/1, random);
      if (heap_.stopped()) return;
      WidenErrors(results, Evaluate(moved));
    }
    if (open_) absl::c_fill(errors_, INFINITY);
    results_ = std::move(results);
  }

  LazyHeap& heap_;
  const Instruction& op_;
  LazyArrays operands_;
  Leaves results_;
  // One for each leaf, since every element may depend on every operand.
  std::vector<double> errors_;
  bool open_ = false;
  bool rounds_ = false;
};

}  // namespace

LazyArrays LazySort(LazyHeap& heap, const Instruction& op, const LazyArrays& operands,
                    Combiner& less) {
  return LeavesOf(heap, op.shape, std::make_shared<SortedRows>(heap, op, operands, less));
}

LazyArrays LazyWhole(LazyHeap& heap, const Instruction& op, const LazyArrays& operands) {
  return LeavesOf(heap, op.shape, std::make_shared<WholeResult>(heap, op, operands));
}

}  // namespace hlov
