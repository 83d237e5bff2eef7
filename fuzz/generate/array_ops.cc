// Picks among all array ops, and generates the elementwise ones from the op table.
#include "hlov/fuzz/generate/ops.h"
#include "hlov/fuzz/trial/exactness.h"

namespace hlov::generator {
namespace {

// A repeat makes a kind likelier.
constexpr void (*kArrayOpKinds[])(RandomBuilder&) = {
    AddElementwise,
    AddElementwise,
    AddElementwise,
    AddElementwise,
    AddUpdate,
    AddUpdate,
    AddCopy,
    AddTranspose,
    AddReverse,
    AddReshapeOrBitcast,
    AddBitcastConvert,
    AddBroadcastOrIota,
    AddSlice,
    AddDynamicSlice,
    AddConcatenate,
    AddPad,
    AddReduce,
    AddReduceWindow,
    AddDot,
    AddDot,
    AddConvolution,
    AddGather,
    AddSortOrTopK,
    AddMap,
    AddChain,
    AddChain,
    AddChain,
    AddInversePair,
    AddInversePair,
    AddTwins,
    AddTwins,
};

bool IsPortable(Opcode opcode, ElementType type) {
  // Implementations disagree on large and negative exponents.
  if (opcode == Opcode::kPower) return IsFloat(type);
  // StableHLO, through which a module reaches XLA, lacks these.
  using enum Opcode;
  constexpr Opcode kLacking[] = {kAcos, kAcosh, kAsin, kAsinh, kAtanh, kCosh, kMulhi, kSinh};
  if (absl::c_linear_search(kLacking, opcode)) return false;
  if (opcode == Opcode::kAbs || opcode == Opcode::kSign) return !IsUnsigned(type);
  return true;
}

Opcode DrawElementwiseOpcode(RandomBuilder& b, ElementType type) {
  // Plain arithmetic gets extra chances, and above all subtraction, which shows swapped operands.
  std::vector<Opcode> opcodes = {Opcode::kAdd, Opcode::kAdd, Opcode::kMultiply};
  if (!IsPred(type)) opcodes.insert(opcodes.end(), 4, Opcode::kSubtract);
  // These have many paths, by their types and attributes.
  for (const Opcode opcode : {Opcode::kConvert, Opcode::kReducePrecision}) {
    if (MayGenerate(b.profile, opcode, type)) opcodes.insert(opcodes.end(), 3, opcode);
  }
  for (const OpInfo& info : kOps) {
    if (IsElementwise(info.opcode) && MayGenerate(b.profile, info.opcode, type))
      opcodes.push_back(info.opcode);
  }
  return b.random.Choose(opcodes);
}

// For a select between these two. With a comparison of them, that may be a maximum or a minimum.
Instruction* MakePredicate(RandomBuilder& b, Instruction* on_true, Instruction* on_false) {
  const Shape shape = on_true->shape.WithType(ElementType::kPred);
  if (b.random.OneIn(6)) return b.Broadcast(b.Scalar(ElementType::kPred, b.random.Below(2)), shape);
  if (IsComplex(on_true->shape.type()) || !b.random.OneIn(3)) return b.ArrayOf(shape);
  return b.Compare(b.random.Choose(kDirections), on_true, on_false);
}

InstructionList MakeElementwiseOperands(RandomBuilder& b, Opcode opcode, Instruction* first) {
  const Shape& shape = first->shape;
  const int count = Info(opcode).operand_count;
  InstructionList operands = {first};
  if (count == 2 && b.random.OneIn(IsFloat(shape.type()) ? 3 : 4)) {
    // Simplifiers look for these.
    const double special = b.random.Choose<double>({0, 1, -0.0, 0, 1, -1, 2, 4, 8, 32});
    operands.push_back(b.Broadcast(b.Scalar(shape.type(), special), shape));
    if (b.random.OneIn(3)) absl::c_reverse(operands);
  }
  while (std::ssize(operands) < count) operands.push_back(b.ArrayOf(shape));

  if (opcode == Opcode::kSelect) {
    Instruction* predicate = MakePredicate(b, first, operands[1]);
    return {predicate, first, operands[1]};
  }
  if (opcode == Opcode::kClamp && b.random.OneIn(2)) {
    Instruction* lower_bound = b.ScalarOf(shape.type());
    return {lower_bound, first, operands[1]};
  }
  return operands;
}

ElementType DrawTypeToConvertTo(RandomBuilder& b) {
  using enum ElementType;
  if (b.profile.portable || b.profile.whole_numbers || b.random.OneIn(2)) return b.AnyType();
  return b.random.Choose({kBF16, kBF16, kF16, kF32, kF64, kS8, kU16, kS64, kU64});
}

Attributes DrawElementwiseAttributes(Random& random, Opcode opcode, ElementType type) {
  Attributes attributes;
  if (opcode == Opcode::kReducePrecision) {
    attributes.Set({attr::kExponentBits, random.Between(1, 12)});
    attributes.Set({attr::kMantissaBits, random.Below(26)});
  }
  if (opcode == Opcode::kCompare) {
    const Direction direction = IsComplex(type) ? random.Choose({Direction::kEq, Direction::kNe})
                                                : random.Choose(kDirections);
    attributes.Set({attr::kDirection, direction});
    if (IsFloat(type) && random.OneIn(6))
      attributes.Set({attr::kComparisonType, ComparisonType::kTotalOrder});
  }
  return attributes;
}

}  // namespace

bool MayGenerate(const Profile& profile, Opcode opcode, ElementType type) {
  if (profile.whole_numbers && !KeepsWholeNumbers(opcode)) return false;
  if (profile.portable && !IsPortable(opcode, type)) return false;
  return Accepts(opcode, type);
}

void AddElementwise(RandomBuilder& b) {
  Instruction* first = b.AnyArray();
  const ElementType type = first->shape.type();
  const Opcode opcode = DrawElementwiseOpcode(b, type);
  const InstructionList operands = MakeElementwiseOperands(b, opcode, first);
  if (opcode == Opcode::kConvert) {
    b.LayOutAndOffer(b.Op(opcode, first->shape.WithType(DrawTypeToConvertTo(b)), operands));
    return;
  }
  // No complex type has such parts.
  if (opcode == Opcode::kComplex && IsNarrowFloat(type)) return;
  const Attributes attributes = DrawElementwiseAttributes(b.random, opcode, type);
  b.LayOutAndOffer(b.Op(opcode, operands, attributes));
}

int ArrayOpKindCount() { return std::size(kArrayOpKinds); }

void AddArrayOp(RandomBuilder& b) {
  // Libraries and reordered sums are for floats alone.
  if (IsFloat(b.profile.types[0]) && b.random.OneIn(b.profile.whole_numbers ? 4 : 7)) {
    const auto add = b.random.Choose({AddDot, AddDot, AddConvolution, AddReduce});
    add(b);
    return;
  }
  if (!b.profile.portable && !b.profile.whole_numbers && b.random.OneIn(20)) {
    AddRareOp(b);
    return;
  }
  // There are dozens of functions for each of these types, and a chain of them soon gives NaN.
  if (IsInexact(b.profile.types[0]) && b.random.OneIn(10)) {
    constexpr int kFunctions = 4;
    Instruction* argument = b.AnyArray();
    for (int i = 0; i < kFunctions; ++i) {
      b.ChainTo(argument);
      AddElementwise(b);
    }
    return;
  }
  const auto add = kArrayOpKinds[ChooseWeighted(b.random, b.profile.array_weights)];
  add(b);
  // Real programs are mostly arithmetic, whatever else they do.
  if (b.random.OneIn(4)) AddElementwise(b);
}

IntList DrawSomeDimensions(Random& random, int64_t rank) {
  IntList dimensions;
  for (int64_t d = 0; d < rank; ++d) {
    if (random.OneIn(2)) dimensions.push_back(d);
  }
  return dimensions;
}

IntList DrawPermutation(Random& random, int64_t rank) {
  IntList permutation = Sequence(rank);
  random.Shuffle(permutation);
  return permutation;
}

IntList DrawSliceSizes(Random& random, const Shape& shape) {
  IntList sizes;
  for (const int64_t size : shape.dimensions()) {
    const bool is_whole = random.OneIn(3);
    sizes.push_back(is_whole ? size : random.Between(std::min<int64_t>(size, 1), size));
  }
  return sizes;
}

}  // namespace hlov::generator
