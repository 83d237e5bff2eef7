#pragma once

#include "hlov/core/base/random.h"
#include "hlov/core/ir/builder.h"
#include "hlov/fuzz/generate/profile.h"
#include "hlov/oracles/compare/inputs.h"

namespace hlov::generator {

// Builds one computation, and keeps a pool of the arrays that later ops may take as operands.
// Only what is offered goes into the pool, so the parts of a larger pattern stay private to it.
class RandomBuilder : public Builder {
 public:
  RandomBuilder(Module& module, absl::string_view name, Random& random, const Profile& profile,
                int depth);
  // Starts a computation that this one will call.
  RandomBuilder StartCallee(absl::string_view name) const;

  ElementType AnyType() const { return random.Choose(profile.types); }
  // A type of the profile that the op accepts, if there is one.
  std::optional<ElementType> AnyTypeFor(Opcode opcode) const;
  Shape AnyShape() const;
  Shape WithRandomLayouts(const Shape& shape) const;

  // Adds a parameter for such an argument. Its layouts are its own, so that layout assignment has
  // to reconcile the two.
  Instruction* ParameterFor(const Instruction& argument, const char* name);

  // Puts the arrays in a value into the pool, and makes its token the latest. Returns the value.
  Instruction* Offer(Instruction* value);
  // If the array is too large for the pool, offers a reduce of its last dimension.
  void OfferSummary(Instruction* array);
  // The same as Offer, after giving a random layout to an op that was just added.
  Instruction* LayOutAndOffer(Instruction* op);

  // These prefer values that nothing uses yet, so that most of the module reaches its result.
  Instruction* AnyArray();
  // Has the next call of AnyArray give this one, or the newest, so that two ops form a chain.
  void ChainTo(Instruction* array) { chained_ = array; }
  void ChainToNewest();
  // With `user`, the array also has a type which that op accepts.
  Instruction* AnyArrayOfRankAtLeast(int64_t rank, std::optional<Opcode> user = std::nullopt);
  // Three dimensions of one size, so that a wrong permutation still has the right shape.
  Instruction* AnyCube();
  Instruction* ArrayOf(const Shape& shape);
  Instruction* ScalarOf(ElementType type) { return ArrayOf(Shape::Scalar(type)); }
  Instruction* AnyConstant(const Shape& shape, ValueRange range);
  // Also for tuples and tokens.
  Instruction* ValueOf(const Shape& shape);
  // An integer scalar that is often, but not always, at most `limit`.
  Instruction* StartIndex(int64_t limit);

  // A token that nothing comes before.
  Instruction* NewToken() { return Op(Opcode::kAfterAll, {}); }
  // Turns any array into one of this shape, which keeps as much of its data as fits.
  Instruction* Coerce(Instruction* array, const Shape& shape);
  // Combines an array with some of the unused values, which would otherwise be dead.
  Instruction* MixInUnused(Instruction* array);
  // The newest first. They then count as used.
  InstructionList TakeUnused(size_t at_most);

  // Sets the root, perhaps adds control edges, and gives the finished computation.
  Computation* Finish(Instruction* root);

  // Null before the first effect.
  Instruction* latest_token() const { return latest_token_; }

  Random& random;
  const Profile& profile;
  // How many callers lie between this computation and the entry.
  const int depth;
  // Some devices may come here and others not, so a collective could wait for ever. A callee starts
  // with this set.
  bool may_diverge = depth > 0;

 private:
  Instruction* MarkUsed(Instruction* array);
  // For Coerce. Each gives an array with as many elements as `shape`.
  Instruction* Resize(Instruction* array, int64_t element_count, const Shape& shape);
  Instruction* BroadcastPart(Instruction* array, int64_t element_count, const Shape& shape);

  std::vector<Instruction*> pool_;
  // The part of the pool that no op has taken yet.
  std::vector<Instruction*> unused_;
  Instruction* chained_ = nullptr;
  Instruction* latest_token_ = nullptr;
};

}  // namespace hlov::generator
