// Scatters, read backward: an element is a fold over the updates that land on it.
#include "hlov/oracles/interpreter/index_maps.h"
#include "hlov/oracles/interpreter/lazy/lazy_ops.h"
#include "hlov/oracles/interpreter/lazy/reordered_product.h"

namespace hlov {
namespace {

// Looking at a window's corner is much cheaper than computing an element.
constexpr int64_t kCornersPerStep = 16;

class ScatteredArray final : public LazyArray {
 public:
  ScatteredArray(LazyHeap& heap, const Instruction& op, int leaf, LazyArrays operands,
                 Combiner& combiner)
      : LazyArray(heap, op.shape.leaf(leaf), Memory::kRemembers),
        op_(op),
        leaf_(leaf),
        count_(VariadicCount(op)),
        operands_(std::move(operands)),
        combiner_(combiner),
        windows_(op) {}

 private:
  // A window of updates that lies inside the operand.
  struct Placed {
    // Its first element, among the updates and in the operand.
    IntList update;
    IntList corner;
  };

  void PlaceWindows() {
    LazyArray& indices = *operands_[count_];
    const Shape& updates = operands_.back()->shape();
    const IntList batch_sizes = Pick(updates.dimensions(), windows_.batch);
    placed_.emplace();
    if (updates.element_count() == 0 || !heap().Spend(Product(batch_sizes))) return;
    const auto read_start = [&](IntSpan at) {
      const LazyElement start = indices.At(at);
      has_open_index_ |= start.is_open();
      return IndexValue(indices.shape().type(), start.integer);
    };
    ForEachIndex(batch_sizes, [&](const IntList& which) {
      if (heap().stopped()) return;
      const IntList update = AssembleIndex(updates.rank(), {{windows_.batch, which}});
      const auto corner = WindowedElement(windows_, read_start, update, OutOfBounds::kSkip);
      if (!corner) return;
      placed_->push_back({update, *corner});
      heap().NoteLandmark(shape().dimensions(), *corner);
    });
  }

  // The index among the updates of the one in this window that lands on `index`.
  std::optional<IntList> UpdateAt(const Placed& window, IntSpan index) const {
    for (size_t d = 0; d < index.size(); ++d) {
      const int64_t within = index[d] - window.corner[d];
      if (within < 0 || within >= windows_.window_sizes[d]) return std::nullopt;
    }
    IntList update = window.update;
    for (size_t i = 0; i < windows_.window.size(); ++i) {
      const int64_t d = windows_.operand_window[i];
      update[windows_.window[i]] = index[d] - window.corner[d];
    }
    return update;
  }

  LazyElements Folded(LazyElements folded, const std::vector<LazyElements>& updates) {
    if (updates.empty() || !IsNarrowSum(op_)) {
      for (const LazyElements& update : updates) folded = combiner_(folded, update);
      return folded;
    }
    for (int i = 0; i < count_; ++i) {
      const ElementType type = op_.shape.leaf(i).type();
      const ElementOp add(Opcode::kAdd, AccumulatorType(type), heap().arithmetic());
      for (const LazyElements& update : updates) folded[i] = add({folded[i], update[i]});
      folded[i] = Convert(folded[i], AccumulatorType(type), type, heap().arithmetic());
    }
    return folded;
  }

  // A sum that is exact in one order may round in another.
  double ErrorOfReorderedSum(const LazyElements& initial,
                             const std::vector<LazyElements>& updates) const {
    double magnitude = initial[0].is_finite() ? Magnitude(initial[0].number) : 0;
    for (const LazyElements& update : updates) {
      if (update[0].is_finite()) magnitude += Magnitude(update[0].number);
    }
    const ElementType type = AccumulatorType(shape().type());
    return magnitude > LargestFinite(ComponentType(type)) ? INFINITY
                                                          : UnitRoundoff(type) * magnitude;
  }

  // Tries the reverse order, and some of its rotations, which put other updates last.
  bool DependsOnOrder(const LazyElements& initial, std::vector<LazyElements> updates,
                      const LazyElements& folded) {
    constexpr size_t kMaxOrders = 16;
    absl::c_reverse(updates);
    for (size_t order = 0; order < std::min(updates.size(), kMaxOrders); ++order) {
      if (!absl::c_equal(folded, Folded(initial, updates), AgreesInOtherOrder)) return true;
      absl::c_rotate(updates, updates.begin() + 1);
    }
    return false;
  }

  LazyElement Compute(IntSpan index) override {
    if (!placed_) {
      PlaceWindows();
      if (heap().stopped()) placed_.reset();
    }
    if (!placed_ || !heap().Spend(std::ssize(*placed_) / kCornersPerStep)) return {};
    LazyElements initial;
    for (int i = 0; i < count_; ++i) initial.push_back(operands_[i]->At(index));
    std::vector<LazyElements> updates;
    for (const Placed& window : *placed_) {
      const std::optional<IntList> at = UpdateAt(window, index);
      if (!at) continue;
      LazyElements& update = updates.emplace_back();
      for (int i = 0; i < count_; ++i) update.push_back(operands_[count_ + 1 + i]->At(*at));
    }
    LazyElements folded = Folded(initial, updates);

    // Updates that meet may come in any order.
    const bool meet = updates.size() > 1;
    if (meet && heap().arithmetic().bounded && IsInexact(shape().type()) &&
        combiner_.only_opcode() == Opcode::kAdd)
      folded[leaf_].error += ErrorOfReorderedSum(initial, updates);
    bool open = has_open_index_;
    if (meet && heap().arithmetic().is_original)
      open |= op_[attr::kUniqueIndices] || DependsOnOrder(initial, std::move(updates), folded);
    return open ? Opened(folded[leaf_]) : folded[leaf_];
  }

  const Instruction& op_;
  int leaf_;
  int count_;
  LazyArrays operands_;
  Combiner& combiner_;
  IndexedWindows windows_;
  std::optional<std::vector<Placed>> placed_;
  bool has_open_index_ = false;
};

class SelectedAndScatteredArray final : public LazyArray {
 public:
  SelectedAndScatteredArray(LazyHeap& heap, const Instruction& op, LazyArrays operands,
                            Combiner& select, Combiner& scatter)
      : LazyArray(heap, op.shape, Memory::kRemembers),
        window_(op[attr::kWindow]),
        operands_(std::move(operands)),
        select_(select),
        scatter_(scatter) {}

 private:
  // The element that the window at `position` selects. Sets `open` if it may be another.
  std::optional<IntList> Selected(IntSpan position, bool& open) {
    std::optional<IntList> chosen;
    const IntList taps = WindowSizes(window_);
    if (!heap().Spend(Product(taps))) return chosen;
    ForEachIndex(taps, [&](const IntList& tap) {
      const std::optional<IntList> next = TapElement(window_, shape().dimensions(), position, tap);
      if (!next) return;
      if (chosen) {
        const LazyElement keeps = select_({operands_[0]->At(*chosen), operands_[0]->At(*next)})[0];
        open |= keeps.is_open();
        if (keeps.integer != 0) return;
      }
      chosen = next;
    });
    return chosen;
  }

  LazyElement Compute(IntSpan index) override {
    // The positions whose windows may reach this element form a box.
    LazyArray& source = *operands_[1];
    IntList first;
    IntList counts;
    for (size_t d = 0; d < index.size(); ++d) {
      const WindowDimension& w = window_[d];
      const int64_t padded = index[d] * w.base_dilation + w.pad_low;
      const int64_t reach = (w.size - 1) * w.window_dilation;
      first.push_back(CeilDiv(std::max<int64_t>(padded - reach, 0), w.stride));
      const int64_t last = std::min(padded / w.stride, source.shape().dimension(d) - 1);
      counts.push_back(std::max<int64_t>(last - first[d] + 1, 0));
    }
    LazyElement folded = operands_[2]->At({});
    std::vector<LazyElement> updates;
    bool open = false;
    ForEachIndex(counts, [&](IntList position) {
      absl::c_transform(position, first, position.begin(), std::plus());
      const std::optional<IntList> chosen = Selected(position, open);
      if (chosen && absl::c_equal(*chosen, index)) updates.push_back(source.At(position));
    });
    ReorderedProduct product;
    product.Add(folded);
    for (const LazyElement& update : updates) {
      folded = scatter_({folded, update})[0];
      product.Add(update);
    }
    // Updates that meet may come in any order.
    const bool meet = updates.size() > 1;
    if (meet && heap().arithmetic().bounded && IsInexact(shape().type()) &&
        scatter_.only_opcode() == Opcode::kMultiply)
      folded.error += product.Error(shape().type());
    return open ? Opened(folded) : folded;
  }

  const Window& window_;
  LazyArrays operands_;
  Combiner& select_;
  Combiner& scatter_;
};

}  // namespace

LazyArrays LazyScatter(LazyHeap& heap, const Instruction& op, const LazyArrays& operands,
                       Combiner& combiner) {
  LazyArrays leaves;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf)
    leaves.push_back(heap.New<ScatteredArray>(op, leaf, operands, combiner));
  return leaves;
}

LazyArray* LazySelectAndScatter(LazyHeap& heap, const Instruction& op, const LazyArrays& operands,
                                Combiner& select, Combiner& scatter) {
  return heap.New<SelectedAndScatteredArray>(op, operands, select, scatter);
}

}  // namespace hlov
