#include "hlov/oracles/interpreter/lazy/lazy_array.h"

namespace hlov {
namespace {

// A level takes about a kilobyte of stack, and several under a sanitizer.
constexpr int kMaxDepth = 600;
// Making an array takes about as long, and as much memory, as this many elements.
constexpr int64_t kStepsPerArray = 8;
constexpr size_t kMaxRemembered = 1 << 17;
constexpr int64_t kMaxLandmarks = 256;

class GivenArray final : public LazyArray {
 public:
  GivenArray(LazyHeap& heap, const Shape& shape, std::function<LazyElement(int64_t)> element)
      : LazyArray(heap, shape, Memory::kForgets), element_(std::move(element)) {}

 private:
  LazyElement Compute(IntSpan index) override {
    return element_(RowMajorOffset(index, shape().dimensions()));
  }

  std::function<LazyElement(int64_t)> element_;
};

}  // namespace

LazyHeap::LazyHeap(Arithmetic arithmetic, int64_t max_steps)
    : arithmetic_(arithmetic), max_steps_(max_steps) {}

LazyHeap::~LazyHeap() = default;

void LazyHeap::Fail(const absl::Status& error) {
  status_.Update(error);
  failed_ = !status_.ok();
}

bool LazyHeap::Spend(int64_t steps) {
  if (steps <= max_steps_ - steps_) {
    steps_ += steps;
  } else if (!failed_) {
    Fail(OverLimit("the interpreter stopped at its limit of ", max_steps_, " steps"));
  }
  return !stopped();
}

LazyArray* LazyHeap::Keep(std::unique_ptr<LazyArray> array) {
  Spend(kStepsPerArray);
  return arrays_.emplace_back(std::move(array)).get();
}

LazyArray* LazyHeap::FromFunction(const Shape& shape, std::function<LazyElement(int64_t)> element) {
  return New<GivenArray>(shape, std::move(element));
}

LazyElement LazyHeap::Read(LazyArray& array, IntSpan index) {
  if (depth_ > 0) return array.At(index);
  postponed_.assign(1, {&array, IntList(index.begin(), index.end())});
  LazyElement element;
  while (!postponed_.empty() && !failed_) {
    const auto [next, at] = postponed_.back();
    element = next->At(at);
    if (!unwinding_) postponed_.pop_back();
    unwinding_ = false;
  }
  return element;
}

void LazyHeap::NoteLandmark(IntSpan dimensions, IntSpan index) {
  Landmark landmark{{dimensions.begin(), dimensions.end()}, {index.begin(), index.end()}};
  // The first half stays, and the second holds the latest.
  constexpr int64_t kHalf = kMaxLandmarks / 2;
  if (landmarks_seen_ < kMaxLandmarks) {
    landmarks_.push_back(std::move(landmark));
  } else {
    landmarks_[kHalf + landmarks_seen_ % kHalf] = std::move(landmark);
  }
  ++landmarks_seen_;
}

void LazyArray::AddReader(bool repeats_reads) {
  if (memory_ == Memory::kRemembersOnceShared && (has_reader_ || repeats_reads))
    memory_ = Memory::kRemembers;
  has_reader_ = true;
}

LazyElement LazyArray::At(IntSpan index) {
  if (!heap_.Spend(1)) return {};
  const auto offset = [&] { return RowMajorOffset(index, shape_.dimensions()); };
  if (memory_ == Memory::kRemembers) {
    const auto known = known_.find(offset());
    if (known != known_.end()) return known->second;
  }
  if (heap_.depth_ == kMaxDepth) {
    heap_.unwinding_ = true;
    return {};
  }
  ++heap_.depth_;
  const LazyElement element = Compute(index);
  --heap_.depth_;
  if (heap_.unwinding_ && heap_.depth_ == kMaxDepth / 2) {
    // From halfway, both this element and those that wait for it have room for their other reads.
    memory_ = Memory::kRemembers;
    heap_.postponed_.emplace_back(this, IntList(index.begin(), index.end()));
  }
  if (memory_ == Memory::kRemembers && !heap_.stopped()) {
    if (known_.size() == kMaxRemembered) known_.clear();
    known_.try_emplace(offset(), element);
  }
  return element;
}

}  // namespace hlov
