// One computation while it is being generated: the values made so far, and ways to get more.
#pragma once

#include "hlov/core/base/random.h"
#include "hlov/core/ir/builder.h"
#include "hlov/oracles/compare/inputs.h"

namespace hlov::generator {

// What one module is made of. Drawing this anew for each gives modules that stress a few things
// hard.
struct Style {
  Style(Random& random, bool portable);

  bool portable;

  std::vector<ElementType> types;
  // A few shapes that keep coming back, so that values can fill each other's places.
  std::vector<IntList> shapes;
  IntList sizes;
  // One array in this many gets a layout other than row-major.
  int64_t odd_layouts;
  bool effects;
  bool control_edges;
  // Floats hold small whole numbers and meet no op that rounds, so fast code must be exact too.
  bool whole_numbers;
  int64_t max_elements;
  // By position in the list of array ops, and in the list of control ops.
  IntList array_weights;
  IntList control_weights;
};

// Draws a position with a chance in proportion to its weight.
int64_t ChooseWeighted(Random& random, IntSpan weights);

class Block : public Builder {
 public:
  Block(Module& module, absl::string_view name, Random& random, const Style& style, int depth);
  Block Inner(absl::string_view name) const {
    return {computation().module(), name, random, style, depth + 1};
  }

  ElementType AnyType() const { return random.Choose(style.types); }
  // A type of the module that the op accepts, if there is one.
  std::optional<ElementType> TypeFor(Opcode opcode) const;
  Shape AnyShape() const;
  Shape LaidOut(const Shape& shape) const;
  Instruction* AnyConstant(const Shape& shape, ValueRange range);

  // Makes the arrays and tokens in a value available to later instructions.
  Instruction* Offer(Instruction* value);
  // Gives a new array op a layout, and offers it.
  Instruction* Keep(Instruction* op);

  // These prefer values that nothing uses yet, so that most of the module reaches its result.
  Instruction* AnyArray();
  Instruction* Array(const Shape& shape);
  Instruction* Value(const Shape& shape);
  // An integer scalar that is often, but not always, below `limit`.
  Instruction* StartIndex(int64_t limit);
  // Turns any array into one of this shape.
  Instruction* Adapt(Instruction* array, const Shape& shape);
  // Mixes some of the unused values into an array.
  Instruction* Absorb(Instruction* array);
  // Takes the unused values out of the pool of unused ones.
  InstructionList TakeUnused(size_t at_most);

  // Sets the root, perhaps adds control edges, and gives the finished computation.
  Computation* Finish(Instruction* root);

  Random& random;
  const Style& style;
  const int depth;
  // The latest token, or null before the first effect.
  Instruction* token = nullptr;

 private:
  Instruction* Use(Instruction* array);

  std::vector<Instruction*> arrays_;
  std::vector<Instruction*> unused_;
};

// In array_ops.cc: adds one op of any kind that has no control flow.
void AddArrayOp(Block& block);
void AddElementwiseOp(Block& block);
int ArrayOpKinds();
// An update of part of `target` in place, often with data made from that same array.
Instruction* UpdateInPlace(Block& block, Instruction* target);

// In rare_ops.cc: transforms, linear algebra, batch norm and random bits; and rng and collectives.
void AddRareOp(Block& block);
void AddRareEffect(Block& block);

// In control_ops.cc: adds `count` ops, some of which are loops, branches, calls or effects.
void AddOps(Block& block, int64_t count);
void AddLoop(Block& block);
int ControlOpKinds();

}  // namespace hlov::generator
