#include "hlov/oracles/compare/lazy_comparison.h"

#include <numeric>

#include "hlov/core/base/random.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/lazy/lazy_evaluator.h"

namespace hlov {
namespace {

constexpr double kRoundingsOfDrift = 16;

// In f64, a right rewrite differs only by the rounding of the constants that it folded.
bool AreFarApart(const LazyElement& a, const LazyElement& b) {
  constexpr double kRelative = 0.02;
  constexpr double kAbsolute = 1e-4;
  return Magnitude(a.number - b.number) > kRelative * Magnitude(a.number) + kAbsolute;
}

// Chooses the elements of one array to compare.
class ElementPicker {
 public:
  ElementPicker(const Shape& shape, const ComparisonOptions& options)
      : dimensions_(shape.dimensions()),
        count_(shape.is_array() ? shape.element_count() : 0),
        is_whole_(count_ <= options.max_elements),
        left_(std::min(count_, options.max_elements)),
        random_(options.seed) {
    // A stride near the golden section spreads any prefix of the walk over the array.
    constexpr double kGoldenSection = 0.618;
    stride_ = static_cast<int64_t>(kGoldenSection * static_cast<double>(count_));
    while (count_ > 0 && std::gcd(stride_, count_) != 1) ++stride_;
    if (count_ == 0) return;
    offset_ = random_.Below(count_);
    if (!is_whole_) first_.push_back(RowMajorIndex(options.seed % 2 * (count_ - 1), dimensions_));
    const auto is_inside = [](int64_t at, int64_t size) { return at >= 0 && at < size; };
    for (const IntList& index : options.indices) {
      if (absl::c_equal(index, dimensions_, is_inside)) first_.push_back(index);
    }
  }

  std::optional<IntList> Next(absl::Span<const std::vector<Landmark>* const> landmarks) {
    if (!first_.empty()) {
      IntList index = std::move(first_.back());
      first_.pop_back();
      return index;
    }
    if (left_ == 0) return std::nullopt;
    --left_;
    offset_ = (offset_ + stride_) % count_;
    IntList index = RowMajorIndex(offset_, dimensions_);
    if (is_whole_ || random_.OneIn(3)) return index;
    const std::vector<Landmark>& choices = *random_.Choose(landmarks);
    if (!choices.empty() && !random_.OneIn(3)) {
      MoveToward(choices[random_.Below(std::ssize(choices))], index);
      return index;
    }
    for (size_t d = 0; d < index.size(); ++d)
      index[d] = random_.Choose<int64_t>({0, dimensions_[d] - 1, index[d]});
    return index;
  }

 private:
  // The landmark is in another array, so its dimensions are matched by place or by size.
  void MoveToward(const Landmark& landmark, IntList& index) {
    const bool is_beside = random_.OneIn(2);
    for (size_t d = 0; d < index.size(); ++d) {
      auto source = static_cast<size_t>(PositionOf(landmark.dimensions, dimensions_[d]));
      const bool has_place = landmark.index.size() == index.size();
      if (has_place && (landmark.dimensions[d] == dimensions_[d] || source == index.size()))
        source = d;
      if (source == landmark.index.size()) continue;
      const int64_t shift = is_beside ? random_.Between(-1, 1) : 0;
      index[d] = std::clamp<int64_t>(landmark.index[source] + shift, 0, dimensions_[d] - 1);
    }
  }

  IntList dimensions_;
  int64_t count_;
  bool is_whole_;
  int64_t left_;
  int64_t stride_ = 1;
  int64_t offset_ = 0;
  std::vector<IntList> first_;
  Random random_;
};

struct Side {
  Side(const Module& module, bool is_original, const ComparisonOptions& options)
      : heap({options.strictness == Strictness::kRounding, is_original}, options.max_steps),
        evaluator(module, heap) {}

  LazyHeap heap;
  LazyEvaluator evaluator;
  LazyArrays results;
};

class Comparer {
 public:
  Comparer(const Module& before, const Module& after, const ComparisonOptions& options)
      : options_(options),
        before_(before),
        after_(after),
        expected_(before, /*is_original=*/true, options),
        actual_(after, /*is_original=*/false, options) {}

  LazyComparison Run(const Arguments& arguments) {
    result_.covered.resize(before_.entry()->root()->shape.leaf_count());
    expected_.results =
        expected_.evaluator.Run(*before_.entry(), arguments.AsLazyArrays(expected_.heap));
    if (running()) {
      actual_.results =
          actual_.evaluator.Run(*after_.entry(), arguments.AsLazyArrays(actual_.heap));
      NoteEndlessLoop();
    }
    if (running()) PairEffects();
    if (running()) PairResults();
    CompareElements();

    result_.steps = steps();
    result_.obstacle.Update(expected_.heap.status());
    result_.obstacle.Update(actual_.heap.status());
    for (const Side* side : {&expected_, &actual_}) {
      const Instruction* unknown = side->evaluator.unknown_op();
      if (unknown) result_.blind_spot.Update(CannotCompute(*unknown));
    }
    if (result_.difference && expected_.evaluator.events().size() > 1) {
      if (const std::optional<std::string> unordered = FindUnorderedEffects(before_)) {
        result_ = {
            .covered = result_.covered,
            .obstacle = Invalid("the results differ, but HLO leaves them open at ", *unordered)};
      }
    }
    if (result_.compared == 0) result_.obstacle.Update(result_.blind_spot);
    if (result_.compared == 0)
      result_.obstacle.Update(
          Invalid("no element had one right value: HLO leaves them open, or they "
                  "depend on a NaN, an overflow or a rounding"));
    return std::move(result_);
  }

 private:
  struct Pair {
    std::string name;
    std::optional<int> leaf;
    LazyArray* expected;
    LazyArray* actual;
    ElementPicker picker;
  };

  bool running() const {
    return !expected_.heap.stopped() && !actual_.heap.stopped() && !result_.difference &&
           result_.obstacle.ok();
  }
  int64_t steps() const { return expected_.heap.steps() + actual_.heap.steps(); }

  void NoteEndlessLoop() {
    // A loop that is only longer than the original's is no sign of one that does not end.
    constexpr int64_t kTimesLonger = 16;
    if (absl::IsResourceExhausted(actual_.heap.status()) &&
        expected_.heap.steps() < options_.max_steps / kTimesLonger) {
      result_.endless_loop = actual_.evaluator.unfinished_loop();
    }
  }

  void AddPair(std::string name, std::optional<int> leaf, LazyArray* expected, LazyArray* actual) {
    const Shape& shape = expected->shape();
    if (!shape.Compatible(actual->shape())) {
      result_.difference = {absl::StrCat(name, " is ", actual->shape().ToStringWithoutLayouts(),
                                         ", not ", shape.ToStringWithoutLayouts())};
    } else if (shape.byte_size() > 0) {
      pairs_.push_back({std::move(name), leaf, expected, actual, ElementPicker(shape, options_)});
    } else if (leaf) {
      result_.covered[*leaf] = true;
      ++result_.compared;
    }
  }

  void PairEffects() {
    const std::vector<LazyEvent>& expected = expected_.evaluator.events();
    const std::vector<LazyEvent>& actual = actual_.evaluator.events();
    const LazyEvent none{"none"};
    for (size_t i = 0; i < std::max(expected.size(), actual.size()) && running(); ++i) {
      const LazyEvent& was = i < expected.size() ? expected[i] : none;
      const LazyEvent& is = i < actual.size() ? actual[i] : none;
      if (was.what != is.what || was.data.size() != is.data.size()) {
        const std::string text = absl::StrCat("effect ", i, " is ", is.what, ", not ", was.what);
        // A pass may know what a custom call does, and rightly rewrite it.
        if (was.is_custom_call || is.is_custom_call) {
          result_.obstacle = Unsupported(text, ", and hlov does not know what that does");
        } else {
          result_.difference = {text};
        }
        return;
      }
      for (size_t leaf = 0; leaf < was.data.size(); ++leaf) {
        AddPair(absl::StrCat("in effect ", i, " (", is.what, "), output ", leaf), std::nullopt,
                was.data[leaf], is.data[leaf]);
      }
    }
  }

  void PairResults() {
    for (int leaf = 0; leaf < std::ssize(expected_.results); ++leaf)
      AddPair(absl::StrCat("output ", leaf), leaf, expected_.results[leaf], actual_.results[leaf]);
  }

  // None if the element has no right value.
  std::optional<bool> Agree(ElementType type, const LazyElement& expected,
                            const LazyElement& actual) const {
    if (expected.is_open()) return std::nullopt;
    if (actual.is_open() && actual_.evaluator.unknown_op()) return std::nullopt;
    if (options_.strictness == Strictness::kRounding) {
      if (actual.is_open()) return std::nullopt;
      // A rounding step may turn a NaN into something else. An infinity that is not open was asked
      // for, as in a mask.
      if (expected.is_nan() && !HaveSameValue(expected, actual)) return std::nullopt;
      return AreWithinRounding(expected, actual);
    }
    if (HaveSameValue(expected, actual)) return true;
    if (options_.strictness == Strictness::kFiniteness)
      return expected.is_finite() && actual.is_finite();
    if (options_.strictness == Strictness::kBits || !IsInexact(type)) return false;
    const double allowed = kRoundingsOfDrift * UnitRoundoff(type) * Magnitude(expected.number);
    return expected.is_finite() && Magnitude(expected.number - actual.number) <= allowed;
  }

  void CompareElement(Pair& pair, const IntList& index) {
    const LazyElement expected = expected_.heap.Read(*pair.expected, index);
    const LazyElement actual = actual_.heap.Read(*pair.actual, index);
    const ElementType type = pair.expected->shape().type();
    const std::optional<bool> agree = Agree(type, expected, actual);
    if (!running()) return;
    if (!agree) {
      // The step may overflow, but then nothing says that it is right.
      const bool is_lost =
          expected.is_finite() && !expected.is_open() && AreFarApart(expected, actual);
      result_.vague += is_lost && options_.strictness == Strictness::kRounding ? 1 : 0;
      return;
    }
    if (*agree && options_.strictness == Strictness::kRounding && AreFarApart(expected, actual)) {
      ++result_.vague;
      return;
    }
    if (*agree) {
      ++result_.compared;
      if (pair.leaf) result_.covered[*pair.leaf] = true;
      return;
    }
    result_.difference =
        DifferenceAt(pair.name, index, ScalarOf(type, expected), ScalarOf(type, actual));
  }

  // Takes the arrays in turn, so that none goes without when the steps run out.
  void CompareElements() {
    const std::vector<Landmark>* landmarks[] = {&expected_.heap.landmarks(),
                                                &actual_.heap.landmarks()};
    // What the first round computes is often shared, and makes further elements cheap.
    int64_t last_step = std::numeric_limits<int64_t>::max();
    for (bool more = true; more && running() && steps() < last_step;) {
      more = false;
      for (Pair& pair : pairs_) {
        const std::optional<IntList> index = pair.picker.Next(landmarks);
        if (!index || !running()) continue;
        more = true;
        CompareElement(pair, *index);
      }
      last_step = std::min(last_step, steps() + options_.enough_steps);
    }
  }

  const ComparisonOptions& options_;
  const Module& before_;
  const Module& after_;
  Side expected_;
  Side actual_;
  std::vector<Pair> pairs_;
  LazyComparison result_;
};

}  // namespace

Difference DifferenceAt(absl::string_view name, const IntList& index, const Literal& expected,
                        const Literal& actual) {
  Difference difference{
      .expected = ElementText(expected, 0), .actual = ElementText(actual, 0), .index = index};
  difference.text = absl::StrCat(name, index.empty() ? "" : " at " + AttributeText(index), " is ",
                                 difference.actual, ", not ", difference.expected);
  return difference;
}

bool IsOpenResult(const Module& module, const Arguments& arguments, int leaf, IntSpan index,
                  int64_t max_steps) {
  LazyHeap heap({}, max_steps);
  LazyEvaluator evaluator(module, heap);
  const LazyArrays results = evaluator.Run(*module.entry(), arguments.AsLazyArrays(heap));
  return leaf < std::ssize(results) && heap.Read(*results[leaf], index).is_open() &&
         !heap.stopped();
}

LazyComparison CompareLazily(const Module& before, const Module& after, const Arguments& arguments,
                             const ComparisonOptions& options) {
  return Comparer(before, after, options).Run(arguments);
}

}  // namespace hlov
