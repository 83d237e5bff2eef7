// Arrays whose elements are computed when they are asked for, so that the cost of a run follows the
// elements that are looked at and not the sizes of the arrays.
#pragma once

#include <memory>
#include <vector>

#include "hlov/core/ir/module.h"
#include "hlov/oracles/interpreter/lazy/element_ops.h"

namespace hlov {

class LazyArray;
using LazyArrays = absl::InlinedVector<LazyArray*, 2>;

// An element at which an op changes its source, such as the corner of an update.
struct Landmark {
  IntList dimensions;
  IntList index;
};

// Owns the arrays of one run, and counts its work.
class LazyHeap {
 public:
  LazyHeap(Arithmetic arithmetic, int64_t max_steps);
  ~LazyHeap();

  Arithmetic arithmetic() const { return arithmetic_; }
  // After an error, elements mean nothing.
  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& error);
  // True while elements are placeholders, which must not be remembered.
  bool stopped() const { return failed_ || unwinding_; }

  // Counts work against the limit. False if the caller should give up.
  bool Spend(int64_t steps);
  int64_t steps() const { return steps_; }

  template <typename Array, typename... Arguments>
  LazyArray* New(Arguments&&... arguments) {
    return Keep(std::make_unique<Array>(*this, std::forward<Arguments>(arguments)...));
  }
  // An array whose element at a row-major offset is `element(offset)`.
  LazyArray* FromFunction(const Shape& shape, std::function<LazyElement(int64_t)> element);

  // The way to read an array from outside. It takes little stack, however long the chain of arrays.
  LazyElement Read(LazyArray& array, IntSpan index);

  void NoteLandmark(IntSpan dimensions, IntSpan index);
  const std::vector<Landmark>& landmarks() const { return landmarks_; }

 private:
  friend class LazyArray;
  LazyArray* Keep(std::unique_ptr<LazyArray> array);

  Arithmetic arithmetic_;
  int64_t max_steps_;
  int64_t steps_ = 0;
  absl::Status status_;
  bool failed_ = false;
  std::vector<std::unique_ptr<LazyArray>> arrays_;
  std::vector<Landmark> landmarks_;
  int64_t landmarks_seen_ = 0;

  int depth_ = 0;
  // The stack has grown too deep, and is being given up down to Read, which then starts afresh from
  // the last of the postponed elements.
  bool unwinding_ = false;
  std::vector<std::pair<LazyArray*, IntList>> postponed_;
};

class LazyArray {
 public:
  enum class Memory : uint8_t { kForgets, kRemembersOnceShared, kRemembers };

  LazyArray(LazyHeap& heap, Shape shape, Memory memory)
      : heap_(heap), shape_(std::move(shape)), memory_(memory) {}
  virtual ~LazyArray() = default;

  const Shape& shape() const { return shape_; }
  // For one array to read another. Others go through LazyHeap::Read.
  LazyElement At(IntSpan index);

  // Says that another array will read it, which may be at one index more than once.
  void AddReader(bool repeats_reads);

  // Made of constants alone, so a compiler may have folded it with any rounding.
  bool is_closed = false;

 protected:
  LazyHeap& heap() const { return heap_; }

 private:
  virtual LazyElement Compute(IntSpan index) = 0;

  LazyHeap& heap_;
  Shape shape_;
  Memory memory_;
  bool has_reader_ = false;
  // By row-major offset.
  absl::flat_hash_map<int64_t, LazyElement> known_;
};

}  // namespace hlov
