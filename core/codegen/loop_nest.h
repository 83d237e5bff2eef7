// The loops of one kernel, while its code is being written.
//
// Each open loop is a scope. The branch into a loop is added only when the loop is finished, so
// code can still be put ahead of it: whatever does not depend on a loop is emitted outside of it.
// One scope of a nest may run several iterations at once, as the lanes of vectors.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <deque>
#include <optional>

#include "hlov/core/ir/index.h"
#include "hlov/core/kernel/affine.h"

namespace llvm {
class BasicBlock;
class IRBuilderBase;
class Type;
}  // namespace llvm

namespace hlov::codegen {

using Coordinates = absl::InlinedVector<Affine, 4>;

// A pred, or a vector of them, and the scope in which it is known. Null means true.
struct Guard {
  llvm::Value* value = nullptr;
  int depth = 0;
  // Where it is false, even an element that is in bounds may not be read.
  bool forbids_reads = false;
};

struct GuardedIndex {
  int depth() const;
  // Other coordinates under the same guard, which is dropped unless one needs it or it forbids
  // reads.
  GuardedIndex With(Coordinates others) const;

  Coordinates coordinates;
  // The lanes in which the guarded coordinates are in bounds.
  Guard guard;
};

// How to run over the elements of an array.
struct LoopOrder {
  // Outermost first.
  IntList dimensions;
  // For the innermost dimension.
  int lanes = 1;
  // Straight-line code with constant coordinates.
  bool unroll = false;
};

class LoopNest {
 public:
  // Starts where the builder stands, and leaves it standing after the code.
  explicit LoopNest(llvm::IRBuilderBase& builder);

  llvm::IRBuilderBase& builder() const { return builder_; }
  int depth() const { return static_cast<int>(scopes_.size()) - 1; }
  // A number that no other scope of this nest has.
  int scope_id(int depth) const { return scopes_[depth].id; }
  int lanes() const { return scopes_.back().lanes; }
  // The lanes that are in use, or null if all are.
  llvm::Value* mask() const { return scopes_.back().mask; }

  // From now on, an element that Restrict finds to be unneeded is not read. Otherwise a neighbour
  // may be read and dropped, which is quicker, but a race if another thread writes that one.
  void ForbidUnneededReads() { forbids_unneeded_reads_ = true; }

  // From now on, full groups of lanes get code of their own, with no mask.
  void SeparateTails() { separates_tails_ = true; }

  // Emits code at the end of an enclosing scope, ahead of the loops that are open inside it.
  void At(int depth, absl::FunctionRef<void()> emit);
  void If(llvm::Value* condition, absl::FunctionRef<void()> emit);
  // Runs over [begin, end), which must not be empty, and whose values are below `limit`.
  void For(llvm::Value* begin, llvm::Value* end, int64_t limit,
           absl::FunctionRef<void(const Affine&)> emit);
  // Runs the `block`th group of `lanes` coordinates of a dimension of `size`.
  void InLanes(const Affine& block, int lanes, int64_t size,
               absl::FunctionRef<void(const Affine&)> emit);
  // Runs over the dimensions in `order`, filling in those coordinates.
  void ForEach(IntSpan sizes, const LoopOrder& order, Coordinates coordinates,
               absl::FunctionRef<void(const Coordinates&)> emit);

  // A variable of the function. LLVM turns these into registers.
  llvm::Value* NewVariable(llvm::Type* type);

  // An i64 or a vector of them that lies in [0, max] and is known at `depth`.
  Affine Opaque(llvm::Value* value, int64_t max, int depth);
  llvm::Value* ValueOf(const Affine& sum);
  Affine Divide(const Affine& sum, int64_t divisor);
  // Both orders list dimensions from minor to major.
  Affine Linearize(const Coordinates& coordinates, IntSpan sizes, IntSpan order);
  Coordinates Delinearize(Affine offset, IntSpan sizes, IntSpan order);

  // Turns a coordinate that may be outside [0, size) into one that is safe to read at, and narrows
  // `inside` to where it was not outside. Lanes that are get masked off through `guard`.
  // None if it is always outside.
  std::optional<Affine> Restrict(const Affine& coordinate, int64_t size, Guard& guard,
                                 llvm::Value*& inside);

  // Makes a scalar as wide as `like` is.
  llvm::Value* Widen(llvm::Value* value, llvm::Value* like);
  // Null operands are true.
  llvm::Value* And(llvm::Value* a, llvm::Value* b);

 private:
  struct Scope {
    int id;
    // Where the scope's code ends so far, while an inner scope is being written.
    llvm::BasicBlock* end;
    int lanes;
    llvm::Value* mask;
    // By (sum, operation): the results of divisions and bounds checks, so that equal indices match.
    absl::flat_hash_map<std::pair<Affine, int64_t>, Affine> atoms;
    absl::flat_hash_map<std::pair<Affine, int64_t>, llvm::Value*> bounds_checks;
  };

  llvm::BasicBlock* NewBlock();
  // Writes an inner scope that starts in `first`. Returns the block that is to branch there.
  llvm::BasicBlock* Enter(llvm::BasicBlock* first, absl::FunctionRef<void()> emit);
  // Evaluates `make` once for each key, in the outermost scope that can.
  Affine Derived(const Affine& sum, int64_t key, int64_t max,
                 absl::FunctionRef<llvm::Value*(llvm::Value*)> make);
  void InLanesIf(llvm::Value* condition, const Affine& block, int lanes, int64_t size, bool masked,
                 absl::FunctionRef<void(const Affine&)> emit);
  llvm::Value* LaneNumbers(llvm::Type* type);

  llvm::IRBuilderBase& builder_;
  std::vector<Scope> scopes_;
  std::deque<Atom> atoms_;
  int scopes_made_ = 1;
  bool forbids_unneeded_reads_ = false;
  bool separates_tails_ = false;
};

}  // namespace hlov::codegen
